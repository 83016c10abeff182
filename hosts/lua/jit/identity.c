/* Strings go in by their text, since their addresses and hashes differ from state to state. */
#include "hosts/lua/jit/identity.h"

#include "hosts/lua/identity.h"
#include "hosts/lua/jit/bytecode.h"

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

static const struct lj_reader *reader_of(const struct swvi_digest *digest)
{
    return ((const struct pass *)digest)->reader;
}

/* Accounts for a read of an object's header, as swvi_digest_read does for its own reads. */
static bool count_read(struct swvi_digest *digest, size_t size, bool succeeded)
{
    digest->work += size + 32;
    digest->failed |= !succeeded;
    return !digest->failed;
}

static void add_string(struct swvi_digest *digest, uintptr_t at)
{
    const struct lj_reader *reader = reader_of(digest);
    struct lj_string string;
    if (count_read(digest, sizeof string, lj_read_string_header(reader, at, &string)))
        swvi_digest_memory(digest, lj_text_of(reader, at), string.length);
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
    const struct lj_reader *reader = reader_of(digest);
    struct lj_table table;
    if (!count_read(digest, sizeof table, lj_read_table(reader, at, &table)))
        return;
    uint64_t value, before = digest->hash, sum = 0;
    struct lj_node node;
    for (size_t i = 0; table.node_mask < MAX_TEMPLATE && i <= table.node_mask; i++) {
        if (!count_read(digest, sizeof node,
                        lj_read_nodes(reader, &node, table.nodes + i * sizeof node, 1)) ||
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
            lj_value(reader, value) != NIL) {
            swvi_digest_number(digest, i);
            add_value(digest, lj_value(reader, value));
        }
    }
}

/* The only constants of the FFI are 64-bit integers and complex numbers. */
static void add_cdata(struct swvi_digest *digest, uintptr_t at)
{
    /* Its C type follows its type, and its value the next multiple of eight. */
    size_t type_at = LJ_OFFSET(reader_of(digest), string, type) + 1;
    uint16_t type;
    if (!swvi_digest_read(digest, &type, at + type_at, sizeof type))
        return;
    swvi_digest_number(digest, type);
    swvi_digest_memory(digest, at + ((type_at + 7) & ~(size_t)7),
                       type == CTYPE_INT64 || type == CTYPE_UINT64 ? 8 : 16);
}

/* Most objects are strings, so each is first read as one. */
static void add_object(struct pass *pass, uintptr_t at)
{
    struct lj_string string;
    bool is_string = lj_read_string_header(pass->reader, at, &string);
    uint8_t type = is_string ? LJ_STRING : lj_type_of(pass->reader, at);
    if (!count_read(&pass->digest, sizeof string, type))
        return;
    if (is_string)
        swvi_digest_memory(&pass->digest, lj_text_of(pass->reader, at), string.length);
    else if (type == LJ_TABLE)
        add_template(&pass->digest, at);
    else if (type == LJ_CDATA)
        add_cdata(&pass->digest, at);
    else if (type == LJ_PROTO && pass->nested)
        swvi_nested_add(pass->nested, at);
}

/* Objects lie under the prototype's `constants`, the first of them highest. */
static void add_objects(struct pass *pass, const struct lj_proto *proto)
{
    uintptr_t batch[8] = {0}, end = proto->constants;
    size_t size = lj_reference_size(pass->reader);
    for (size_t count, left = proto->constant_count; left; left -= count) {
        count = left < ARRAY_LENGTH(batch) ? left : ARRAY_LENGTH(batch);
        end -= count * size;
        if (!swvi_digest_read(&pass->digest, batch, end, count * size))
            return;
        /* Narrow references are spread out in place, from the last. */
        for (size_t i = count; lj_is_narrow(pass->reader) && i--;)
            batch[i] = (uint32_t)(batch[i / 2] >> i % 2 * 32);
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
    swvi_digest_filtered(digest, at + lj_proto_size(pass->reader) + LJ_INSTRUCTION,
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
        if (count_read(&pass->digest, sizeof proto, lj_read_proto_header(pass->reader, at, &proto)))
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
    add_prototype(&pass, lj_proto_at(reader, function), proto);
    if (pass.nested)
        add_nested(&pass);
    swvi_identity_give(frame, swvi_digest_result(&pass.digest), lj_proto_at(reader, function),
                       is_main);
    if (chunk->is_digested && proto->lines && proto->line_count)
        frame->instance = 0;
}
