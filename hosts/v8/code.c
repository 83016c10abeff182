/*
 * Instructions follow the header of their object, and begin at a multiple of 32 bytes. So we search
 * back from the pc for a header, and prove it by its type and by the Code that refers back to it.
 * A function's own field for its code would not do: it changes while the old code still runs.
 */
#include "hosts/v8/code.h"

#include <stdatomic.h>
#include <string.h>

#include "base/util.h"

#define CODE_ALIGNMENT 32
#define MOST_CODE_BYTES (8 << 20)
#define SEARCH_BYTES 512

/*
 * A search reads all the code up to the pc, so its result is kept as a hint for the pc's cache
 * line. A hint has the distance back to the start, under a hash of the line's address and of some
 * of its instructions. The header is proved anew each time. That of dead code does not pass for
 * long: free memory is filled from its start, so the header goes before the instructions do.
 */
#define HINTS 4096
#define HINT_LINE 64
#define DISTANCE_BITS 24

static _Atomic uint64_t hints[HINTS];

/* Whether these could be the first two words of a header: its map or new address, and a pointer. */
static bool may_be_header(const uintptr_t words[2])
{
    return v8_is_pointer(words[0] | 1) && v8_is_pointer(words[1]);
}

/* Whether instructions begin at `start`. */
static bool read_code(const struct v8_heap *heap, uintptr_t start, struct v8_code *code)
{
    const struct v8_build *build = heap->build;
    const struct v8_offsets *at = &build->at;
    uintptr_t holder = v8_as(heap, start - at->code_header + 1, build->types.instructions);
    uintptr_t object = holder;
    if (at->code_start) {
        object = v8_field(heap, holder, sizeof(uintptr_t), build->types.code);
        uintptr_t told = object ? v8_word(heap, object + at->code_start) : 0;
        /* While the instructions move, their Code and the stack may each have either address. */
        if (told != start &&
            v8_as(heap, told - at->code_header + 1, build->types.instructions) != holder)
            return false;
    }
    uint8_t flags;
    if (!object || !v8_read(heap, &flags, object + at->code_flags, sizeof flags) ||
        !v8_read(heap, &code->size, object + at->code_size, sizeof code->size))
        return false;
    code->start = start;
    code->object = object;
    code->kind = flags & V8_CODE_KIND_MASK;
    unsigned tier = V8_TIER_SPARKPLUG + (unsigned)code->kind - build->baseline_kind;
    code->tier = (uint8_t)(tier <= V8_TIER_TURBOFAN ? tier : V8_TIER_NONE);
    return true;
}

/* Finds the nearest code that begins at or before the pc. Unreadable memory ends the search. */
static NOINLINE bool search(const struct v8_heap *heap, uintptr_t pc, struct v8_code *code)
{
    uintptr_t words[SEARCH_BYTES / sizeof(uintptr_t)];
    const size_t header_size = heap->build->at.code_header;
    uintptr_t header = (pc & -(uintptr_t)CODE_ALIGNMENT) - header_size;
    while (pc - header < MOST_CODE_BYTES) {
        uintptr_t block = header & -(uintptr_t)SEARCH_BYTES;
        if (!v8_read(heap, words, block, header - block + 2 * sizeof *words))
            return false;
        for (; header - block < SEARCH_BYTES; header -= CODE_ALIGNMENT)
            if (may_be_header(&words[(header - block) / sizeof *words]) &&
                read_code(heap, header + header_size, code))
                return true;
    }
    return false;
}

bool swvi_v8_find_code(const struct v8_heap *heap, uintptr_t pc, struct v8_code *code)
{
    uintptr_t line = pc & -(uintptr_t)HINT_LINE, instructions;
    _Atomic uint64_t *place = &hints[swvi_hash(0, line) % HINTS];
    uint64_t hint = atomic_load_explicit(place, memory_order_relaxed);
    if (!v8_read(heap, &instructions, line, sizeof instructions))
        return false;
    uint64_t check = swvi_hash(line, instructions) << DISTANCE_BITS;
    if (!((hint ^ check) >> DISTANCE_BITS) &&
        read_code(heap, line + HINT_LINE - (hint ^ check), code) && pc - code->start < code->size)
        return true;
    if (!search(heap, pc, code) || pc - code->start >= code->size)
        return false;
    atomic_store_explicit(place, check | (line + HINT_LINE - code->start), memory_order_relaxed);
    return true;
}

/* The proof is that of a hint: the header, and some instructions at the pc. */
void swvi_v8_prove_place(const struct v8_heap *heap, const struct v8_code *code, uintptr_t pc)
{
    uintptr_t words[2];
    v8_read(heap, words, code->start - heap->build->at.code_header, sizeof words);
    v8_read(heap, words, pc & -sizeof words, sizeof words);
}
