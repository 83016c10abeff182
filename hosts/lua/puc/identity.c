/* Strings go in by their text, since their addresses and hashes differ from state to state. */
#include "hosts/lua/puc/identity.h"

#include "hosts/lua/identity.h"

#define TAG_BOOLEAN 1
#define TAG_NUMBER 3
#define LOCAL_SIZE 16
#define BATCH_BYTES 64
#define STRING_WORK 56 /* what reading a string costs, in bytes of a digest */

struct pass {
    struct swvi_digest digest;
    const struct reader *reader;
    struct swvi_nested *nested; /* NULL if the function is placed */
};

/* A stripped function's variables have no names. */
static void add_string(struct pass *pass, uintptr_t at)
{
    struct string string;
    pass->digest.work += STRING_WORK;
    if (at && swvi_puc_string(pass->reader, at, false, &string))
        swvi_digest_memory(&pass->digest, string.text, string.length);
    else if (at)
        pass->digest.failed = true;
}

/* A value's bytes are left unset where its tag says all. */
static void add_constant(struct pass *pass, const uint8_t *value)
{
    unsigned tag = value[TAG_OFFSET] & TAG_MASK;
    swvi_digest_number(&pass->digest, tag);
    if (is_string_tag(tag))
        add_string(pass, word_at(value, 0));
    else if ((tag & 0xf) == TAG_NUMBER)
        swvi_digest_number(&pass->digest, word_at(value, 0));
    else if (tag == TAG_BOOLEAN && pass->reader->layout->version < 504)
        swvi_digest_number(&pass->digest, int_at(value, 0));
}

/* From 5.2, two bytes after the name say which variable of the enclosing function this is. */
static void add_upvalue(struct pass *pass, const uint8_t *upvalue)
{
    if (pass->reader->layout->proto.upvalue_size > sizeof(uintptr_t))
        swvi_digest_number(&pass->digest, int_at(upvalue, sizeof(uintptr_t)) & 0xffff);
    add_string(pass, word_at(upvalue, 0));
}

static void add_local(struct pass *pass, const uint8_t *local)
{
    add_string(pass, word_at(local, 0));
}

static void note_child(struct pass *pass, const uint8_t *child)
{
    swvi_nested_add(pass->nested, word_at(child, 0));
}

/* Each element of an array begins with what may be a pointer, which is fetched ahead of its use. */
static ALWAYS_INLINE void add_each(struct pass *pass, uintptr_t array, size_t count, size_t size,
                                   void (*add)(struct pass *, const uint8_t *))
{
    uint8_t batch[BATCH_BYTES];
    swvi_digest_number(&pass->digest, count);
    for (size_t at = 0, end = count * size; at < end; at += sizeof batch) {
        size_t length = end - at < sizeof batch ? end - at : sizeof batch;
        if (!swvi_digest_read(&pass->digest, batch, array + at, length))
            return;
        for (size_t i = 0; i < length; i += size)
            __builtin_prefetch((const void *)word_at(batch, i));
        for (size_t i = 0; i < length; i += size) {
            if (!swvi_identity_goes_on(&pass->digest))
                return;
            add(pass, batch + i);
        }
    }
}

static void add_lines(struct pass *pass, const uint8_t *proto)
{
    const __typeof__(pass->reader->layout->proto) *fields = &pass->reader->layout->proto;
    struct swvi_digest *digest = &pass->digest;
    swvi_digest_number(digest, (uint64_t)int_at(proto, fields->first_line) << 32 |
                                   int_at(proto, fields->last_line));
    swvi_digest_memory(digest, word_at(proto, fields->lines),
                       (size_t)int_at(proto, fields->line_count) *
                           (fields->absolute_lines ? 1 : 4));
    if (fields->absolute_lines)
        swvi_digest_memory(digest, word_at(proto, fields->absolute_lines),
                           (size_t)int_at(proto, fields->absolute_count) * 8);
}

static void add_prototype(struct pass *pass, const uint8_t *proto)
{
    const __typeof__(pass->reader->layout->proto) *fields = &pass->reader->layout->proto;
    __builtin_prefetch((const void *)word_at(proto, fields->constants));
    swvi_digest_number(&pass->digest, proto[fields->parameter_count]);
    swvi_digest_memory(&pass->digest, word_at(proto, fields->code),
                       (size_t)int_at(proto, fields->code_count) * 4);
    add_lines(pass, proto);
    add_each(pass, word_at(proto, fields->constants), int_at(proto, fields->constant_count),
             SLOT_SIZE, add_constant);
    add_each(pass, word_at(proto, fields->upvalues), int_at(proto, fields->upvalue_count),
             fields->upvalue_size, add_upvalue);
    if (!pass->nested)
        return;
    add_each(pass, word_at(proto, fields->locals), int_at(proto, fields->local_count), LOCAL_SIZE,
             add_local);
    add_each(pass, word_at(proto, fields->children), int_at(proto, fields->child_count),
             sizeof(uintptr_t), note_child);
}

static void add_nested(struct pass *pass)
{
    struct proto proto;
    for (uintptr_t at;
         swvi_identity_goes_on(&pass->digest) && (at = swvi_nested_take(pass->nested));) {
        pass->digest.work += pass->reader->layout->proto.size;
        if (swvi_puc_constant_proto(pass->reader, at, &proto))
            add_prototype(pass, proto.bytes);
        else
            pass->digest.failed = true;
    }
}

static bool is_placed(const struct reader *reader, const struct proto *proto,
                      enum swvi_chunk_kind kind)
{
    const __typeof__(reader->layout->proto) *fields = &reader->layout->proto;
    uint32_t first = int_at(proto->bytes, fields->first_line);
    return kind == SWVI_CHUNK_FILE && (!first || first != int_at(proto->bytes, fields->last_line));
}

void swvi_puc_identify(const struct reader *reader, const struct proto *proto,
                       uint64_t chunk_digest, enum swvi_chunk_kind kind, swv_vm_frame *frame)
{
    struct swvi_nested nested;
    nested.taken = nested.added = 0;
    struct pass pass = {{.walk = reader->walk, .read = swv_walk_read, .failed = !chunk_digest},
                        reader,
                        is_placed(reader, proto, kind) ? NULL : &nested};
    swvi_digest_number(&pass.digest, chunk_digest);
    add_prototype(&pass, proto->bytes);
    if (pass.nested)
        add_nested(&pass);
    swvi_identity_give(frame, swvi_digest_result(&pass.digest), proto->at, frame->first_line == 0);
}
