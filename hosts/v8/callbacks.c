#include "hosts/v8/callbacks.h"

#include <string.h>

#include "base/util.h"
#include "hosts/v8/function.h"
#include "hosts/v8/text.h"
#include "hosts/v8/translation.h"

/* From the last, since a loop's check for interrupts is compiled at the end of the code. */
#define MOST_EXITS 256

#define WORD_BYTES 10

/*
 * To read all the translations takes long, so it is done only for a call that is written like one
 * of the builtins that V8 inlines with their callbacks. A call's position is that of the callee's
 * name.
 */
static NOINLINE bool may_call_builtin(const struct v8_heap *heap, uintptr_t shared,
                                      int32_t position)
{
    static const char words[][WORD_BYTES] = {".every",    ".filter",  ".find", ".forEach",
                                             ".map",      ".reduce",  ".some", ".sort",
                                             "ArrayProt", "new Promi"};
    uintptr_t script = swvi_v8_script_of(heap, shared);
    char text[1 + WORD_BYTES] = {0};
    if (!script || position < 1 ||
        swvi_v8_text_from(heap, v8_word(heap, script + V8_SCRIPT_SOURCE), (uint32_t)position - 1,
                          text, sizeof text) < 0)
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        if (strncmp(text + (*words[i] != '.'), words[i], strlen(words[i])) == 0)
            return true;
    return false;
}

/* The builtin that the translation at some exit has at this depth, under the same calls; or 0. */
static NOINLINE uintptr_t find_builtin(const struct v8_heap *heap, const struct v8_deopt *deopt,
                                       const struct v8_nest *nest, uint32_t depth)
{
    struct v8_nest other;
    for (uint32_t i = 0; i < deopt->exits && i < MOST_EXITS; i++) {
        if (!swvi_v8_read_translation(heap, deopt, (int32_t)(deopt->exits - 1 - i), &other) ||
            other.count <= depth ||
            memcmp(other.shared, nest->shared, depth * sizeof *other.shared) != 0 ||
            !swvi_v8_name_as_builtin(heap, other.shared[depth]))
            continue;
        swvi_v8_find_positions(heap, &other);
        if (memcmp(other.positions, nest->positions, depth * sizeof *other.positions) == 0)
            return other.shared[depth];
    }
    return 0;
}

void swvi_v8_restore_builtins(const struct v8_heap *heap, const struct v8_deopt *deopt,
                              struct v8_nest *nest)
{
    for (uint32_t depth = 1; depth < nest->count && nest->count < V8_DEEPEST_NEST; depth++) {
        if (!may_call_builtin(heap, nest->shared[depth - 1], nest->positions[depth - 1]))
            continue;
        uintptr_t builtin = find_builtin(heap, deopt, nest, depth);
        if (!builtin)
            continue;
        for (uint32_t i = nest->count++; i > depth; i--) {
            nest->shared[i] = nest->shared[i - 1];
            nest->positions[i] = nest->positions[i - 1];
        }
        nest->approximate += nest->approximate >> depth << depth; /* those bits move up too */
        nest->shared[depth] = builtin;
        nest->positions[depth] = V8_NO_POSITION;
    }
}
