/*
 * The code that CPython generates: the traces of its JIT, and the trampoline that `-X perf` puts
 * before each call of the loop. Each architecture has its own generated.c. Signal-safe.
 */
#ifndef SWV_HOSTS_PYTHON_GENERATED_H
#define SWV_HOSTS_PYTHON_GENERATED_H

#include "hosts/python/reader.h"

/* As a layout callback. A trace and the shim that enters it count as one frame. */
bool swvi_python_layout(const struct reader *reader, int index, swv_layout_row *row);

/* Whether a frame at this pc is a trampoline's. */
bool swvi_python_is_trampoline(const struct reader *reader, uintptr_t pc);

/* Whether physical frame `index` is a trace's. The next is then its loop's. */
static inline bool swvi_python_is_trace(const struct reader *reader, int index)
{
    const swv_frame *frame = swv_walk_frame(reader->walk, index);
    return frame && !frame->module && reader->build->minor >= 13 &&
           swv_walk_role(reader->walk, index + 1) == ROLE_LOOP &&
           swv_walk_frame(reader->walk, index + 1)->trust == SWV_TRUST_REGISTERED;
}

#endif
