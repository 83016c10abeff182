#include "hosts/v8/positions.h"

#include "hosts/v8/stream.h"

/* The first bytecodes are prefixes, by turns for operands of two bytes and of four. */
#define PREFIXES 4

/* An entry has the distance from the last one's offset, above its flags, and from its position. */
bool swvi_v8_find_entry(const struct v8_heap *heap, struct v8_array table, int32_t offset,
                        struct v8_entry *entry)
{
    const unsigned flag_bits = heap->build->version >= 1401 ? 2 : 1;
    struct v8_stream stream;
    v8_stream_begin(&stream, heap, table, 0);
    uint64_t position = 0;
    int64_t at = V8_FUNCTION_ENTRY;
    entry->is_last = true;
    while (v8_stream_has_more(&stream)) {
        int64_t next = at + (uint32_t)(v8_stream_number(&stream) >> flag_bits);
        if (next > offset) {
            entry->is_last = false;
            break;
        }
        at = next;
        uint64_t zigzag = v8_stream_number(&stream);
        position += zigzag >> 1 ^ -(zigzag & 1);
    }
    entry->position = v8_unpack_position(position);
    entry->offset = (int32_t)at;
    return table.length && !stream.failed;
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

static void skip_bytecode(struct v8_stream *bytecodes)
{
    unsigned opcode = v8_stream_byte(bytecodes), scale = 0;
    if (opcode < PREFIXES) {
        scale = 1 + opcode % 2;
        opcode = v8_stream_byte(bytecodes);
    }
    uint8_t size = bytecodes->heap->build->bytecode_sizes[scale][opcode];
    bytecodes->failed |= !size;
    bytecodes->at += size - 1U;
}

/* Sparkplug's table has the length of the prologue's code, and then that of each bytecode's. */
static NOINLINE bool find_bytecode_offset(const struct v8_heap *heap, const struct v8_code *code,
                                          uintptr_t bytecode, uint32_t offset, int32_t *found)
{
    const struct v8_offsets *at = &heap->build->at;
    struct v8_stream lengths, bytecodes;
    v8_stream_begin(&lengths, heap,
                    swvi_v8_bytes(heap, v8_word(heap, code->object + at->code_positions)), 0);
    uint32_t size = (uint32_t)v8_smi(v8_word(heap, bytecode + V8_ARRAY_LENGTH));
    v8_stream_begin(&bytecodes, heap, (struct v8_array){bytecode + at->bytecode_data, size}, 0);
    *found = V8_FUNCTION_ENTRY;
    for (uint64_t end = v8_stream_number(&lengths);
         end <= offset && v8_stream_has_more(&lengths) && !bytecodes.failed;
         end += v8_stream_number(&lengths)) {
        *found = (int32_t)bytecodes.at;
        skip_bytecode(&bytecodes);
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
