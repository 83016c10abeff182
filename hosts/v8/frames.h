/*
 * Reporting the JavaScript functions that one physical frame is running. Signal-safe.
 *
 * These return 0, an error of swv_walk_emit, or -ENOENT if the heap does not hold what the frame
 * says. The caller then marks the stack. A `function` is the tagged
 * JSFunction, from the frame's slot or from the register that holds it before there is a frame.
 */
#ifndef SWV_HOSTS_V8_FRAMES_H
#define SWV_HOSTS_V8_FRAMES_H

#include "hosts/v8/code.h"

/*
 * Inserts the function that the interpreter runs in frame `index`. `bytecode` is the tagged
 * BytecodeArray, and `offset` counts from that tagged address, as the interpreter's register does
 * and the Smi in the frame. With a `bytecode` of 0 the function has not begun, and is at the line
 * that defines it.
 */
int swvi_v8_emit_interpreted(const struct v8_heap *heap, int index, uintptr_t function,
                             uintptr_t bytecode, uintptr_t offset);

/*
 * Names frame `index`, whose code is in V8's heap, and inserts the calls that are inlined at `pc`.
 * That is a return address unless `is_exact`. `function` may be 0 for optimised code, which mostly
 * knows its own. Returns -ENOEXEC if the code has no tier.
 */
int swvi_v8_emit_code(const struct v8_heap *heap, int index, uintptr_t pc, bool is_exact,
                      uintptr_t function);

/* Has the weaver fetch what it remembers of all frames that may be calling from such code. */
void swvi_v8_foresee_code(swv_walk *walk);

#endif
