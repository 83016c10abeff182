/* From an offset in bytecode or in machine code to a position in the script's text. Signal-safe. */
#ifndef SWV_HOSTS_V8_POSITIONS_H
#define SWV_HOSTS_V8_POSITIONS_H

#include "hosts/v8/code.h"
#include "hosts/v8/stream.h"

#define V8_NO_POSITION (-1)
#define V8_AT_DEFINITION (-2) /* as a position: where the function is defined */
#define V8_NOT_INLINED (-1)

/* As an offset in bytecode: the function has been called, and has not begun. */
#define V8_FUNCTION_ENTRY (-1)

struct v8_position {
    int32_t position;
    int32_t inlining; /* the inlined call that it is in, by its index in the code's list of them */
};

/* A position as V8 packs it into a word. */
static inline struct v8_position v8_unpack_position(uint64_t bits)
{
    return (struct v8_position){bits & 1 ? V8_NO_POSITION : (int32_t)(bits >> 1 & 0x3fffffff) - 1,
                                (int32_t)(bits >> 31 & 0xffff) - 1};
}

/* The last entry of a table that is at or before some offset. */
struct v8_entry {
    struct v8_position position; /* none, and not inlined, if there is no such entry */
    int32_t offset;
    bool is_last; /* of the whole table */
};

/* Returns false if the table is empty, or cannot be read. */
bool swvi_v8_find_entry(const struct v8_heap *heap, struct v8_array table, int32_t offset,
                        struct v8_entry *entry);

/* With both its ends. */
struct v8_range {
    int32_t first, last;
};

static inline bool v8_range_holds(struct v8_range range, int64_t number)
{
    return range.first <= number && number <= range.last;
}

#define V8_WHOLE_RANGE ((struct v8_range){INT32_MIN, INT32_MAX})

/* The range of the positions that the bytecodes at these offsets have, or may have. */
struct v8_range swvi_v8_positions_among(const struct v8_heap *heap, uintptr_t bytecode,
                                        struct v8_range offsets);

/* Whether one of them may be the call that has this position. */
bool swvi_v8_may_call_at(const struct v8_heap *heap, uintptr_t bytecode, struct v8_range offsets,
                         int32_t position);

/* `bytecode` may be 0. Returns V8_NO_POSITION if it is not known. */
int32_t swvi_v8_bytecode_position(const struct v8_heap *heap, uintptr_t bytecode, int32_t offset);

/* The same for the byte at an offset in Sparkplug's code, which was made from that bytecode. */
int32_t swvi_v8_baseline_position(const struct v8_heap *heap, const struct v8_code *code,
                                  uintptr_t bytecode, uint32_t offset);

void swvi_v8_begin_bytecodes(struct v8_stream *bytecodes, const struct v8_heap *heap,
                             uintptr_t bytecode);

/* Passes over one bytecode, and returns its opcode. */
unsigned swvi_v8_next_bytecode(struct v8_stream *bytecodes);

#endif
