/* What a frame shows: its function's name and file, and the line that it is running. Signal-safe.
 */
#ifndef SWV_HOSTS_PYTHON_FUNCTION_H
#define SWV_HOSTS_PYTHON_FUNCTION_H

#include "hosts/python/frame.h"

/*
 * False for the interpreter's own frames. From 3.13 it puts one under a class's __init__, and that
 * one's is the only code object in the module.
 */
static inline bool swvi_python_runs_function(const struct reader *reader,
                                             const struct python_frame *frame)
{
    const struct python_build *build = reader->build;
    bool is_static = frame->code - reader->bias - build->start < build->end - build->start;
    return frame->owner < OWNED_BY_LOOP && !(is_static && build->minor >= 13);
}

/* A trace of the JIT seldom says which instruction it is at, so the frame may have an earlier one.
 */
enum manner {
    RUN_BY_LOOP,
    RUN_BY_TRACE,
    RUN_BY_TRACE_EXACTLY
};

/* Returns as swv_walk_emit does; -EFAULT also if the frame or its code is not sound. */
int swvi_python_emit_frame(const struct reader *reader, const struct python_frame *frame, int index,
                           enum manner manner);

#endif
