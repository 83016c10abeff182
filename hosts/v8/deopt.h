/*
 * What optimised code keeps for the deoptimiser. Signal-safe.
 *
 * The code ends with a row of "exits", each a short call of the deoptimiser. A check that fails
 * jumps to an eager exit. A call is made to return to its lazy exit if the code is invalidated
 * meanwhile. Each exit has a "translation", which lists the interpreter's frames at that point.
 */
#ifndef SWV_HOSTS_V8_DEOPT_H
#define SWV_HOSTS_V8_DEOPT_H

#include "hosts/v8/nest.h"

#define V8_EXIT_BYTES 4
#define V8_NO_EXIT (-1)

struct v8_deopt {
    struct v8_array data, literals;
    struct v8_array inlinings; /* with their count as the length */
    uintptr_t shared;          /* of the function that was compiled */
    uint32_t exits_start;      /* as an offset in the code */
    uint32_t eager_exits, exits;
};

/* Returns false if there is none, as for code without exits. */
bool swvi_v8_read_deopt(const struct v8_heap *heap, const struct v8_code *code,
                        struct v8_deopt *deopt);

/* Reads what proves that a live Code is still the same compilation, for a memo. */
void swvi_v8_prove_compilation(const struct v8_heap *heap, const struct v8_code *code);

/* The SharedFunctionInfo that is among the literals, or whose JSFunction is; else 0. */
uintptr_t swvi_v8_literal_function(const struct v8_heap *heap, const struct v8_deopt *deopt,
                                   int32_t index);

/* A call that was inlined. */
struct v8_inlining {
    struct v8_position call;
    uintptr_t callee;
};

bool swvi_v8_read_inlining(const struct v8_heap *heap, const struct v8_deopt *deopt, int32_t index,
                           struct v8_inlining *inlining);

/* The exit that holds an offset in the code. */
static inline int32_t v8_exit_at(const struct v8_deopt *deopt, uint32_t offset)
{
    uint32_t exit = (offset - deopt->exits_start) / V8_EXIT_BYTES;
    return exit < deopt->exits ? (int32_t)exit : V8_NO_EXIT;
}

/* A call that has a lazy exit. */
struct v8_call {
    uint32_t offset; /* of its return address */
    int32_t exit;
};

/*
 * The last such call that returns at or before an offset, and the first after it. Where there is
 * none, V8_NO_EXIT stands at the start of the code, or at its end.
 */
void swvi_v8_calls_around(const struct v8_heap *heap, const struct v8_code *code,
                          const struct v8_deopt *deopt, uint32_t offset, struct v8_call *before,
                          struct v8_call *after);

/* Where an exit's translation begins among the bytes of all, which are data's first element. */
uint32_t swvi_v8_translation_of(const struct v8_heap *heap, const struct v8_deopt *deopt,
                                int32_t exit);

#endif
