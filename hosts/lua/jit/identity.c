/* Strings go in by their text, since their addresses and hashes differ from state to state. */
#include "hosts/lua/jit/identity.h"

#include "hosts/lua/identity.h"
#include "hosts/lua/jit/bytecode.h"

#define TYPE_CDATA 10
#define CTYPE_INT64 11
#define CTYPE_UINT64 12
#define NIL UINT64_MAX
#define MAX_TEMPLATE 64 /* the most entries that are read of each part of a table */

struct pass {
    struct swvi_digest digest; /* first, since it leads back here */
    const struct lj_reader *reader;
    uintptr_t global;
    struct swvi_nested *nested; /* NULL if the function is placed */
};

/* As swvi_digest_read, for the start of an object. */
static bool read_object(struct swvi_digest *digest, void *to, uintptr_t at, size_t size)
{
    digest->work += size + 32;
    digest->failed =
        digest->failed || !lj_read_object(((struct pass *)digest)->reader, to, at, size);
    return !digest->failed;
}

static void add_string(struct swvi_digest *digest, uintptr_t at)
{
    struct lj_string string;
    if (read_object(digest, &string, at, sizeof string))
        swvi_digest_memory(digest, at + sizeof string, string.length);
}

static void add_value(struct swvi_digest *digest, uint64_t value)
{
    if (lj_object(value, LJ_STRING))
        add_string(digest, lj_object(value, LJ_STRING));
    else
        swvi_digest_number(digest, value);
}

/*
 * The constant part of a table constructor. Its nodes are in another order in each state, so their
 * digests are summed. A key whose value is not constant has nil, or the table itself.
 */
static NOINLINE void add_template(struct swvi_digest *digest, uintptr_t at)
{
    struct lj_table table;
    if (!read_object(digest, &table, at, sizeof table))
        return;
    uint64_t value, before = digest->hash, sum = 0;
    struct lj_node node;
    for (size_t i = 0; table.node_mask < MAX_TEMPLATE && i <= table.node_mask; i++) {
        if (!swvi_digest_read(digest, &node, table.nodes + i * sizeof node, sizeof node) ||
            node.value == NIL || lj_object(node.value, LJ_TABLE))
            continue;
        digest->hash = 0;
        add_value(digest, node.key);
        add_value(digest, node.value);
        sum += digest->hash;
    }
    digest->hash = swvi_hash(before, sum);
    for (size_t i = 0; i < table.array_size && i < MAX_TEMPLATE; i++) {
        if (swvi_digest_read(digest, &value, table.array + i * sizeof value, sizeof value) &&
            value != NIL) {
            swvi_digest_number(digest, i);
            add_value(digest, value);
        }
    }
}

/* The only constants of the FFI are 64-bit integers and complex numbers. */
static void add_cdata(struct swvi_digest *digest, uintptr_t at, unsigned type)
{
    swvi_digest_number(digest, type);
    swvi_digest_memory(digest, at + 16, type == CTYPE_INT64 || type == CTYPE_UINT64 ? 8 : 16);
}

static void add_object(struct pass *pass, uintptr_t at)
{
    /* All objects begin alike, and none is shorter than a string's header. */
    struct lj_string object;
    if (!read_object(&pass->digest, &object, at, sizeof object))
        return;
    if (object.type == LJ_STRING)
        swvi_digest_memory(&pass->digest, at + sizeof object, object.length);
    else if (object.type == LJ_TABLE)
        add_template(&pass->digest, at);
    else if (object.type == TYPE_CDATA)
        add_cdata(&pass->digest, at, object.unused1[0] | (unsigned)object.unused1[1] << 8);
    else if (object.type == LJ_PROTO && pass->nested)
        swvi_nested_add(pass->nested, at);
}

/* Objects lie under the prototype's `constants`, the first of them highest. */
static void add_objects(struct pass *pass, const struct lj_proto *proto)
{
    uintptr_t batch[16], end = proto->constants;
    for (size_t count, left = proto->constant_count; left; left -= count) {
        count = left < ARRAY_LENGTH(batch) ? left : ARRAY_LENGTH(batch);
        end -= count * sizeof *batch;
        if (!swvi_digest_read(&pass->digest, batch, end, count * sizeof *batch))
            return;
        for (size_t i = 0; i < count; i++)
            __builtin_prefetch((const void *)batch[i]);
        for (size_t i = count; i--;) {
            if (!swvi_identity_goes_on(&pass->digest))
                return;
            add_object(pass, batch[i]);
        }
    }
}

static void unpatch(void *user, void *piece, size_t length)
{
    const struct pass *pass = user;
    swvi_lj_unpatch(pass->reader, pass->global, piece, length / LJ_INSTRUCTION);
}

/* The lines, the upvalues' names and the locals' names fill the end of the prototype's block. */
static void add_prototype(struct pass *pass, uintptr_t at, const struct lj_proto *proto)
{
    struct swvi_digest *digest = &pass->digest;
    swvi_digest_number(digest, (uint64_t)(uint32_t)proto->first_line << 32 | proto->line_count);
    swvi_digest_number(digest, (uint64_t)proto->constant_count << 32 |
                                   (unsigned)proto->parameter_count << 8 |
                                   (proto->flags & LJ_PROTO_VARARG));
    swvi_digest_filtered(digest, at + sizeof *proto + LJ_INSTRUCTION,
                         (proto->code_length - 1) * LJ_INSTRUCTION, unpatch, pass);
    swvi_digest_memory(digest, proto->constants, proto->number_count * sizeof(double));
    swvi_digest_memory(digest, proto->upvalue_list, proto->upvalue_count * sizeof(uint16_t));
    uintptr_t end = pass->nested ? at + proto->size : proto->local_names;
    if (proto->lines)
        swvi_digest_memory(digest, proto->lines, end - proto->lines);
    add_objects(pass, proto);
}

static void add_nested(struct pass *pass)
{
    struct lj_proto proto;
    for (uintptr_t at;
         swvi_identity_goes_on(&pass->digest) && (at = swvi_nested_take(pass->nested));)
        if (read_object(&pass->digest, &proto, at, sizeof proto))
            add_prototype(pass, at, &proto);
}

NOINLINE void swvi_lj_identify(const struct lj_reader *reader, uintptr_t global,
                               const struct lj_function *function, const struct lj_chunk *chunk,
                               swv_vm_frame *frame)
{
    const struct lj_proto *proto = &function->proto;
    bool is_main = proto->lines && proto->first_line == 0;
    bool is_placed = chunk->kind == SWVI_CHUNK_FILE && (is_main || proto->line_count);
    struct swvi_nested nested;
    nested.taken = nested.added = 0;
    struct pass pass = {{.walk = reader->walk,
                         .read = reader->unsure ? swv_walk_read_wild : swv_walk_read,
                         .failed = !chunk->digest},
                        reader,
                        global,
                        is_placed ? NULL : &nested};
    swvi_digest_number(&pass.digest, chunk->digest);
    add_prototype(&pass, lj_proto_at(function), proto);
    if (pass.nested)
        add_nested(&pass);
    swvi_identity_give(frame, swvi_digest_result(&pass.digest), lj_proto_at(function), is_main);
    if (chunk->is_digested && proto->lines && proto->line_count)
        frame->instance = 0;
}
