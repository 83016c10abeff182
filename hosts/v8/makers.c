#include "hosts/v8/makers.h"

#include <string.h>

#include "hosts/v8/function.h"

/* The only release that runs Maglev unasked and keeps no positions for it. */
#define KNOWN_VERSION 1306

/* What is looked at around a jump, and the least code after it that fills a new object. */
#define BEFORE_JUMP 7
#define AFTER_JUMP 17
#define FILLING_BYTES 32
#define FURTHEST_LOOK 384
#define JUMP_BYTES 6

enum {
    WIDE = 0,
    JUMP_LOOP = 146
};

/*
 * What Maglev can make of each of that release's bytecodes, by opcode. To box a number or a
 * character, or to make room for a property, is not counted as allocating.
 */
enum {
    NOTHING = '-', /* it only moves a value or a constant */
    ONWARD = 'r',  /* nothing either: a return or a plain jump */
    PLAIN = '.',
    BRANCH = 'j',
    CALLING = 'c',
    ALLOCATING = 'a',   /* or calling */
    LOOPING = 'l',      /* the same, since the loop's body may be there twice */
    CONSTRUCTING = 'n', /* the same, and it allocates before it calls */
    THROWING = 't'
};

static const char kinds[] = "aaaaaaaaaaa---------......--.........c..ccaaaaaaaaa..cc..cccccca...cc."
                            ".........cc............caa.naaaaaaaaaaaaaannnccccccccaaaaa.aaaaaaaaaaa"
                            "aaaaaalrrjjjjjjjjjjjjjjjjjjjjjjjaaa..ttr....aaaaaaa----------------";

/*
 * `lea r10, [top + size]`, `cmp r10, [r13 + limit]`, `jnc`, and then the map is stored. A boxed
 * number takes 16 bytes. It and an array of properties have their maps loaded into r10, and the
 * string of one character has r10 cleared.
 */
static bool allocates_object(const uint8_t *jump)
{
    return memcmp(jump - 4, "\x4d\x3b\x55\x58\x0f\x83", 6) == 0 && jump[-5] != 16 &&
           memcmp(jump + 14, "\x4d\x8b\x95", 3) != 0 && memcmp(jump + 14, "\x45\x33\xd2", 3) != 0;
}

/* `sub dword [cell + budget], cost`, `jl`, with a cost of one byte or of four. */
static bool is_out_of_budget(const uint8_t *jump)
{
    const uint8_t *sub = jump[-4] == 0x83 ? jump - 4 : jump - 7;
    return jump[0] == 0x0f && jump[1] == 0x8c && (sub == jump - 4 || sub[0] == 0x81) &&
           (sub[1] & 0xf8) == 0x68 && sub[2] == 0x13;
}

/* `cmp byte [r13 + request], 0`, `jnz`, which ends each round of an inlined loop. */
static bool is_interrupted(const uint8_t *jump)
{
    return memcmp(jump - 5, "\x41\x80\x7d\xb1\x00\x0f\x85", 7) == 0;
}

/* Reads the bytes for jumps at an offset and at `count` places before it. */
static bool read_jumps(const struct v8_heap *heap, const struct v8_code *code, uint32_t offset,
                       uint32_t count, uint8_t *bytes)
{
    return heap->build->version == KNOWN_VERSION && code->tier == V8_TIER_MAGLEV &&
           v8_read(heap, bytes, code->start + offset - count - BEFORE_JUMP,
                   BEFORE_JUMP + count + AFTER_JUMP);
}

/* Whether there is such a jump between two offsets that are no further apart than we look. */
static NOINLINE bool has_jump(const struct v8_heap *heap, const struct v8_code *code,
                              uint32_t first, uint32_t last, bool (*is_such)(const uint8_t *jump))
{
    uint8_t bytes[BEFORE_JUMP + FURTHEST_LOOK + AFTER_JUMP];
    if (last - first > FURTHEST_LOOK || !read_jumps(heap, code, last, last - first, bytes))
        return false;
    for (uint32_t i = 0; i <= last - first; i++)
        if (is_such(bytes + BEFORE_JUMP + i))
            return true;
    return false;
}

bool swvi_v8_has_allocated(const struct v8_heap *heap, const struct v8_code *code, uint32_t since,
                           uint32_t offset)
{
    return since <= offset &&
           has_jump(heap, code, offset - since > FURTHEST_LOOK ? offset - FURTHEST_LOOK : since,
                    offset, allocates_object);
}

/* The jump back comes straight after the other. */
bool swvi_v8_will_loop(const struct v8_heap *heap, const struct v8_code *code, uint32_t offset,
                       uint32_t until)
{
    uint32_t first = offset - JUMP_BYTES;
    return first < until &&
           has_jump(heap, code, first,
                    until - first > FURTHEST_LOOK ? first + FURTHEST_LOOK : until, is_interrupted);
}

enum v8_purpose swvi_v8_purpose_at(const struct v8_heap *heap, const struct v8_code *code,
                                   uint32_t offset, bool is_call, struct v8_branch way_in)
{
    uint8_t bytes[BEFORE_JUMP + AFTER_JUMP];
    if (!way_in.to && is_call)
        return V8_FOR_A_CALL;
    if (!way_in.to)
        return swvi_v8_has_allocated(heap, code,
                                     offset < FILLING_BYTES ? 0 : offset - FILLING_BYTES, offset)
                   ? V8_FOR_AN_OBJECT
                   : V8_FOR_ANYTHING;
    return !read_jumps(heap, code, way_in.from - 1, 0, bytes) ? V8_FOR_ANYTHING
           : allocates_object(bytes + BEFORE_JUMP)            ? V8_FOR_AN_OBJECT
           : is_out_of_budget(bytes + BEFORE_JUMP)            ? V8_FOR_THE_BUDGET
                                                              : V8_FOR_ANYTHING;
}

static bool can_make(char kind, enum v8_purpose purpose)
{
    if (purpose == V8_FOR_ANYTHING)
        return kind != NOTHING && kind != ONWARD;
    if (purpose == V8_FOR_A_LOOP)
        return kind == LOOPING;
    return kind == ALLOCATING || kind == LOOPING || kind == CONSTRUCTING ||
           (kind == CALLING && purpose == V8_FOR_A_CALL);
}

/*
 * What leads straight to a `throw` is passed over. Either it was compiled as a jump to an exit, or
 * the throw has an exit of its own, and the span would have ended there.
 */
NOINLINE int32_t swvi_v8_find_maker(const struct v8_heap *heap, const struct v8_span *span,
                                    enum v8_purpose purpose)
{
    uintptr_t bytecode = swvi_v8_bytecode_of(heap, span->shared);
    if (!bytecode || heap->build->version != KNOWN_VERSION || span->last < span->first)
        return V8_UNKNOWN_MAKER;
    struct v8_stream stream;
    swvi_v8_begin_bytecodes(&stream, heap, bytecode);
    stream.at = span->first < 0 ? 0 : (uint32_t)span->first;
    int32_t maker = V8_NO_MAKER;
    while (v8_stream_has_more(&stream) && (int32_t)stream.at <= span->last) {
        int32_t at = (int32_t)stream.at;
        unsigned opcode = swvi_v8_next_bytecode(&stream);
        if (opcode >= sizeof kinds - 1)
            return V8_UNKNOWN_MAKER;
        char kind = kinds[opcode];
        if (at == span->first && span->first_has_called)
            continue;
        if (at == span->last && span->last_will_call && kind != CONSTRUCTING)
            kind = PLAIN;
        if (kind == THROWING && purpose != V8_FOR_A_LOOP)
            maker = V8_NO_MAKER;
        else if (maker == V8_NO_MAKER && can_make(kind, purpose))
            maker = at;
        if (maker != V8_NO_MAKER && (kind == BRANCH || kind == ONWARD))
            break;
    }
    return stream.failed ? V8_UNKNOWN_MAKER : maker;
}

/* The end of a loop has the distance back to its start, after any prefix that widens it. */
NOINLINE struct v8_range swvi_v8_loop_of(const struct v8_heap *heap, const struct v8_span *span)
{
    uintptr_t bytecode = swvi_v8_bytecode_of(heap, span->shared);
    if (!bytecode || heap->build->version != KNOWN_VERSION || span->last >= span->first)
        return V8_WHOLE_RANGE;
    struct v8_stream stream;
    swvi_v8_begin_bytecodes(&stream, heap, bytecode);
    for (stream.at = (uint32_t)span->first; v8_stream_has_more(&stream);) {
        uint32_t at = stream.at;
        uint8_t bytes[4];
        if (swvi_v8_next_bytecode(&stream) != JUMP_LOOP ||
            !v8_read(heap, bytes, stream.bytes.data + at, sizeof bytes))
            continue;
        if (bytes[0] != JUMP_LOOP && bytes[0] != WIDE)
            break;
        int32_t start =
            (int32_t)at - (bytes[0] == WIDE ? (bytes[2] | bytes[3] << 8) - 1 : bytes[1]);
        if (start <= span->last)
            return (struct v8_range){start, (int32_t)at};
    }
    return V8_WHOLE_RANGE;
}
