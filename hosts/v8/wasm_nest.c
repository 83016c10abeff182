/*
 * A WasmCode has a table of positions and a list of inlined calls, as optimised JavaScript has. But
 * only calls and instructions that may trap have positions. Elsewhere all that is known is which
 * functions have been inlined somewhere in the code.
 */
#include "hosts/v8/wasm_nest.h"

#include <string.h>

/* From a call's position to its end. A call further from any, such as to a barrier, has none. */
#define LONGEST_CALL 128

#define MOST_INLININGS 256

/* These stand around the size of the instructions. */
struct stored_tables {
    uintptr_t start; /* of the list of instructions that may trap, and then of these three */
    uint32_t instructions, relocations, positions, inlinings;
};

struct tables {
    struct v8_array positions, inlinings;
    uint32_t inlining_size;
};

struct inlining {
    int32_t callee;
    struct v8_position call;
};

static bool read_tables(const struct v8_scene *scene, uintptr_t code, struct tables *tables)
{
    const struct v8_wasm_code *at = &scene->machine->wasm_code;
    struct stored_tables stored;
    uint32_t traps;
    *tables = (struct tables){0};
    if (!at->inlinings_size)
        return true;
    if (!v8_read(&scene->heap, &stored, code + at->size - sizeof stored.start, sizeof stored) ||
        !v8_read(&scene->heap, &traps, code + at->index - sizeof traps, sizeof traps))
        return false;
    uintptr_t positions = stored.start + traps + stored.relocations;
    /* Since V8 12, a byte between the callee and the position says whether it is a tail call. */
    uint32_t size = sizeof(int32_t) + (scene->heap.build->version >= 1204) + sizeof(uint64_t);
    *tables = (struct tables){.positions = {positions, stored.positions},
                              .inlinings = {positions + stored.positions, stored.inlinings / size},
                              .inlining_size = size};
    return stored.inlinings % size == 0;
}

static bool read_inlining(const struct v8_heap *heap, const struct tables *tables, uint32_t index,
                          struct inlining *inlining)
{
    uint8_t bytes[16];
    uint64_t call;
    const size_t size = tables->inlining_size;
    if (index >= tables->inlinings.length ||
        !v8_read(heap, bytes, tables->inlinings.data + index * size, size))
        return false;
    memcpy(&inlining->callee, bytes, sizeof inlining->callee);
    memcpy(&call, bytes + size - sizeof call, sizeof call);
    inlining->call = v8_unpack_position(call);
    return inlining->callee >= 0;
}

static bool inlines_only(const struct v8_heap *heap, const struct tables *tables, int32_t function)
{
    struct inlining inlining;
    for (uint32_t i = 0; i < tables->inlinings.length; i++)
        if (i == MOST_INLININGS || !read_inlining(heap, tables, i, &inlining) ||
            inlining.callee != function)
            return false;
    return true;
}

bool swvi_v8_find_wasm_nest(const struct v8_scene *scene, uintptr_t code, int32_t function,
                            uint32_t offset, bool is_calling, struct v8_wasm_nest *nest)
{
    const struct v8_heap *heap = &scene->heap;
    struct tables tables;
    struct v8_entry entry;
    *nest = (struct v8_wasm_nest){.count = 1, .functions = {function}};
    if (!read_tables(scene, code, &tables))
        return false;
    if (!tables.inlinings.length)
        return true;
    if (!is_calling || !swvi_v8_find_entry(heap, tables.positions, (int32_t)offset, &entry) ||
        offset - (uint32_t)entry.offset > LONGEST_CALL) {
        nest->is_approximate = true;
        nest->is_trimmed = !inlines_only(heap, &tables, function);
        return true;
    }
    struct inlining inlining = {.call = entry.position};
    for (; inlining.call.inlining != V8_NOT_INLINED; nest->count++) {
        if (nest->count == V8_DEEPEST_NEST ||
            !read_inlining(heap, &tables, (uint32_t)inlining.call.inlining, &inlining))
            return false;
        nest->functions[nest->count - 1] = inlining.callee;
        nest->functions[nest->count] = function;
    }
    return true;
}
