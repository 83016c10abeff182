#include "hosts/v8/positions.h"

/* The first bytecodes are prefixes, by turns for operands of two bytes and of four. */
#define PREFIXES 4

/* The flag of an entry that is not that of a statement, before V8 14. */
#define OF_EXPRESSION 1

/* An entry has the distance from the last one's offset, above its flags, and from its position. */
static uint32_t distance_in(const struct v8_heap *heap, uint64_t number)
{
    return (uint32_t)(number >> (heap->build->version >= 1401 ? 2 : 1));
}

static uint64_t step_in_position(struct v8_stream *table)
{
    uint64_t zigzag = v8_stream_number(table);
    return zigzag >> 1 ^ -(zigzag & 1);
}

bool swvi_v8_find_entry(const struct v8_heap *heap, struct v8_array table, int32_t offset,
                        struct v8_entry *entry)
{
    struct v8_stream stream;
    v8_stream_begin(&stream, heap, table, 0);
    uint64_t position = 0;
    int64_t at = V8_FUNCTION_ENTRY;
    entry->is_last = true;
    while (v8_stream_has_more(&stream)) {
        int64_t next = at + distance_in(heap, v8_stream_number(&stream));
        if (next > offset) {
            entry->is_last = false;
            break;
        }
        at = next;
        position += step_in_position(&stream);
    }
    entry->position = v8_unpack_position(position);
    entry->offset = (int32_t)at;
    return table.length && !stream.failed;
}

static void begin_table(struct v8_stream *table, const struct v8_heap *heap, uintptr_t bytecode)
{
    uintptr_t word = bytecode ? v8_word(heap, bytecode + heap->build->at.bytecode_positions) : 0;
    v8_stream_begin(table, heap, swvi_v8_bytes(heap, word), 0);
}

NOINLINE struct v8_range swvi_v8_positions_among(const struct v8_heap *heap, uintptr_t bytecode,
                                                 struct v8_range offsets)
{
    struct v8_stream table;
    begin_table(&table, heap, bytecode);
    struct v8_range found = {INT32_MAX, INT32_MIN};
    uint64_t bits = 0;
    for (int64_t at = V8_FUNCTION_ENTRY; v8_stream_has_more(&table) && at <= offsets.last;) {
        at += distance_in(heap, v8_stream_number(&table));
        bits += step_in_position(&table);
        int32_t position = v8_unpack_position(bits).position;
        if (!v8_range_holds(offsets, at))
            continue;
        found.first = position < found.first ? position : found.first;
        found.last = position > found.last ? position : found.last;
    }
    return table.failed || !table.bytes.length ? V8_WHOLE_RANGE : found;
}

/* A statement that is a call has that position twice: where it begins, and at the call itself. */
NOINLINE bool swvi_v8_may_call_at(const struct v8_heap *heap, uintptr_t bytecode,
                                  struct v8_range offsets, int32_t position)
{
    struct v8_stream table;
    begin_table(&table, heap, bytecode);
    uint64_t bits = 0;
    bool is_among = false;
    for (int64_t at = V8_FUNCTION_ENTRY; v8_stream_has_more(&table);) {
        uint64_t number = v8_stream_number(&table);
        at += distance_in(heap, number);
        bits += step_in_position(&table);
        if (v8_unpack_position(bits).position != position)
            continue;
        is_among = v8_range_holds(offsets, at);
        if (is_among && number & OF_EXPRESSION)
            return true;
    }
    return is_among || table.failed || !table.bytes.length;
}

int32_t swvi_v8_bytecode_position(const struct v8_heap *heap, uintptr_t bytecode, int32_t offset)
{
    if (!bytecode)
        return V8_NO_POSITION;
    uintptr_t table = v8_word(heap, bytecode + heap->build->at.bytecode_positions);
    struct v8_entry entry;
    return swvi_v8_find_entry(heap, swvi_v8_bytes(heap, table), offset, &entry)
               ? entry.position.position
               : V8_NO_POSITION;
}

void swvi_v8_begin_bytecodes(struct v8_stream *bytecodes, const struct v8_heap *heap,
                             uintptr_t bytecode)
{
    uint32_t size = (uint32_t)v8_smi(v8_word(heap, bytecode + V8_ARRAY_LENGTH));
    v8_stream_begin(bytecodes, heap,
                    (struct v8_array){bytecode + heap->build->at.bytecode_data, size}, 0);
}

unsigned swvi_v8_next_bytecode(struct v8_stream *bytecodes)
{
    unsigned opcode = v8_stream_byte(bytecodes), scale = 0;
    if (opcode < PREFIXES) {
        scale = 1 + opcode % 2;
        opcode = v8_stream_byte(bytecodes);
    }
    uint8_t size = bytecodes->heap->build->bytecode_sizes[scale][opcode];
    bytecodes->failed |= !size;
    bytecodes->at += size - 1U;
    return opcode;
}

/* Sparkplug's table has the length of the prologue's code, and then that of each bytecode's. */
static NOINLINE bool find_bytecode_offset(const struct v8_heap *heap, const struct v8_code *code,
                                          uintptr_t bytecode, uint32_t offset, int32_t *found)
{
    const struct v8_offsets *at = &heap->build->at;
    struct v8_stream lengths, bytecodes;
    v8_stream_begin(&lengths, heap,
                    swvi_v8_bytes(heap, v8_word(heap, code->object + at->code_positions)), 0);
    swvi_v8_begin_bytecodes(&bytecodes, heap, bytecode);
    *found = V8_FUNCTION_ENTRY;
    for (uint64_t end = v8_stream_number(&lengths);
         end <= offset && v8_stream_has_more(&lengths) && !bytecodes.failed;
         end += v8_stream_number(&lengths)) {
        *found = (int32_t)bytecodes.at;
        swvi_v8_next_bytecode(&bytecodes);
    }
    return !lengths.failed && !bytecodes.failed;
}

int32_t swvi_v8_baseline_position(const struct v8_heap *heap, const struct v8_code *code,
                                  uintptr_t bytecode, uint32_t offset)
{
    int32_t found;
    return find_bytecode_offset(heap, code, bytecode, offset, &found)
               ? swvi_v8_bytecode_position(heap, bytecode, found)
               : V8_NO_POSITION;
}
