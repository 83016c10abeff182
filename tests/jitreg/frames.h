/* A woven stack as text, to compare with what a test was built to give. */
#ifndef SWV_TESTS_JITREG_FRAMES_H
#define SWV_TESTS_JITREG_FRAMES_H

#include <stdio.h>

#include <stackweave/capture.h>

/* The frames that are not native, innermost first: "name(source:first_line):line[ji] ...". */
static inline const char *vm_frames(const swv_stack *stack)
{
    static char text[4096];
    size_t used = 0;
    text[0] = '\0';
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame)) && used < 2048;)
        if (frame->kind != SWV_KIND_NATIVE)
            used += (size_t)snprintf(text + used, sizeof text - used, "%s%s(%s:%d):%d%s",
                                     used ? " " : "", frame->name ? frame->name : "?",
                                     frame->source ? frame->source : "?", frame->first_line,
                                     frame->line,
                                     frame->flags & SWV_FRAME_INLINED ? "[i]"
                                     : frame->kind == SWV_KIND_JIT    ? "[j]"
                                                                      : "");
    return text;
}

#endif
