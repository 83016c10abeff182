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

/* The JIT's traces say which instruction they are at only before they call something. */
enum manner {
    RUN_BY_LOOP,
    RUN_BY_TRACE,
    CALLING_FROM_TRACE
};

/* Returns as swv_walk_emit does; -EFAULT also if the frame or its code is not sound. */
int swvi_python_emit_frame(const struct reader *reader, const struct python_frame *frame, int index,
                           enum manner manner);

#endif
