/*
 * A translation is a list of operations: one that begins it, and for each frame one that describes
 * the frame and then one for each of its values. Most translations are short, since an operation
 * can stand for those at the same place in an earlier translation, the "basis".
 */
#include "hosts/v8/translation.h"

#include <string.h>

#include "hosts/v8/function.h"
#include "hosts/v8/stream.h"

#define MOST_OPERATIONS 100000

/* One release's operations, by their codes. */
static const struct dialect {
    uint16_t since;
    const char *operands; /* how many each has, as a digit */
    /*
     * B begins a translation, I is an interpreted frame, C is a frame that continues a builtin, L
     * is a value among the literals, and M matches the basis.
     */
    const char *roles;
} dialects[] = {
    {1306, "643321343331003311101111111111111111101111121",
     /**/ "IICC..........BB......................L.....M"},
    {1204, "5333213432103311111111111111111101111121",
     /**/ "IICC........BB...................L.....M"},
    {1103, "103311313111112111111115333401111121",
     /**/ "..BB...................IICC..L.....M"},
    {1002, "2103113131111111115334111112",
     /**/ "...B..............ICC.L....."},
};

struct operation {
    char role;
    int32_t operands[3]; /* the first ones, where they are signed */
    uint32_t unsigned_first;
};

struct reader {
    const struct dialect *dialect;
    uint32_t code_count;
    bool has_basis; /* the release has such; before it, codes were written like operands */
    struct v8_stream own, basis;
    uint32_t to_match; /* operations that are still to come from the basis */
    uint32_t behind;   /* those of our own that the basis has not yet passed over */
};

static int32_t with_sign(uint32_t bits)
{
    return bits & 1 ? -(int32_t)(bits >> 1) : (int32_t)(bits >> 1);
}

static struct operation read_operation(const struct reader *reader, struct v8_stream *stream)
{
    uint32_t code = v8_stream_byte(stream) >> !reader->has_basis;
    /* A code past the last is a match, with its length. */
    if (code >= reader->code_count)
        return (struct operation){'M', .unsigned_first = code - reader->code_count};
    struct operation operation = {.role = reader->dialect->roles[code]};
    for (int i = 0; i < reader->dialect->operands[code] - '0'; i++) {
        uint32_t bits = (uint32_t)v8_stream_number(stream);
        if (i == 0)
            operation.unsigned_first = bits;
        if (i < (int)ARRAY_LENGTH(operation.operands))
            operation.operands[i] = with_sign(bits);
    }
    return operation;
}

static struct operation next_operation(struct reader *reader)
{
    if (!reader->to_match) {
        struct operation operation = read_operation(reader, &reader->own);
        if (operation.role != 'M') {
            reader->behind++;
            return operation;
        }
        reader->to_match = operation.unsigned_first;
        for (; reader->behind; reader->behind--)
            read_operation(reader, &reader->basis);
    }
    reader->to_match--;
    struct operation operation = read_operation(reader, &reader->basis);
    reader->own.failed |= reader->basis.failed;
    return operation;
}

/* Returns how many frames of functions there are. */
static int32_t begin(struct reader *reader, const struct v8_heap *heap, struct v8_array bytes,
                     uint32_t start)
{
    reader->dialect = dialects;
    while (reader->dialect->since > heap->build->version)
        reader->dialect++;
    reader->code_count = (uint32_t)strlen(reader->dialect->roles);
    reader->has_basis = reader->dialect->roles[reader->code_count - 1] == 'M';
    reader->to_match = 0;
    reader->behind = 1;
    v8_stream_begin(&reader->own, heap, bytes, start);
    struct operation first = read_operation(reader, &reader->own);
    v8_stream_begin(&reader->basis, heap, bytes, start - first.unsigned_first);
    return first.role == 'B' ? first.operands[reader->has_basis ? 2 : 1] : 0;
}

/*
 * Maglev gives such a frame its caller's SharedFunctionInfo, so we go by the frame's first value,
 * which is the function. One that is no builtin is of the API, and has a physical frame.
 */
static void add_builtin(struct reader *reader, const struct v8_deopt *deopt, struct v8_nest *nest)
{
    const struct v8_heap *heap = reader->own.heap;
    struct operation value = next_operation(reader);
    uintptr_t shared =
        value.role == 'L' ? swvi_v8_literal_function(heap, deopt, value.operands[0]) : 0;
    if (shared && swvi_v8_name_as_builtin(heap, shared))
        v8_nest_add(nest, shared, 0);
}

bool swvi_v8_read_translation(const struct v8_heap *heap, const struct v8_deopt *deopt,
                              int32_t exit, struct v8_nest *nest)
{
    struct reader reader;
    v8_nest_clear(nest);
    int32_t left = begin(&reader, heap, swvi_v8_bytes(heap, v8_element(heap, deopt->data, 0)),
                         swvi_v8_translation_of(heap, deopt, exit));
    for (int i = 0; left > 0 && i < MOST_OPERATIONS; i++) {
        struct operation operation = next_operation(&reader);
        if (reader.own.failed || operation.role == 'B' || operation.role == 'M')
            return false;
        left -= operation.role == 'I' || operation.role == 'C';
        if (operation.role == 'C')
            add_builtin(&reader, deopt, nest);
        if (operation.role != 'I')
            continue;
        uintptr_t shared = swvi_v8_literal_function(heap, deopt, operation.operands[1]);
        if (!shared)
            return false;
        v8_nest_add(nest, shared, operation.operands[0]);
    }
    return !left && nest->count && nest->shared[0] == deopt->shared;
}

void swvi_v8_find_positions(const struct v8_heap *heap, struct v8_nest *nest)
{
    for (uint32_t i = 0; i < nest->count; i++)
        nest->positions[i] = swvi_v8_bytecode_position(
            heap, swvi_v8_bytecode_of(heap, nest->shared[i]), nest->positions[i]);
}
