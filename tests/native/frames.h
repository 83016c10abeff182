/* Helpers for tests of the native walk. */
#ifndef SWV_TESTS_NATIVE_FRAMES_H
#define SWV_TESTS_NATIVE_FRAMES_H

#include <signal.h>
#include <string.h>
#include <ucontext.h>

#include <stackweave/stackweave.h>

#include "tests/support/test.h"

#define MAX_FRAMES 256

struct frames {
    int count;
    uint32_t stack_flags; /* only from capture_frames */
    swv_native_frame at[MAX_FRAMES];
};

static inline int end_of(const struct frames *frames)
{
    return frames->at[frames->count - 1].end;
}

/* The index of the first frame at pc, or -1. */
static inline int index_of(const struct frames *frames, const void *pc)
{
    for (int i = 0; i < frames->count; i++)
        if (frames->at[i].pc == (uintptr_t)pc)
            return i;
    return -1;
}

/* The physical frames of a capture, in the form that swv_unwind gives. */
static inline void capture_frames(const void *context, swv_capture_options options,
                                  struct frames *frames)
{
    char buffer[SWV_CAPTURE_BYTES(MAX_FRAMES / 4)];
    const swv_stack *stack;
    options.size = sizeof options;
    options.flags |= SWV_CAPTURE_NATIVE_ONLY;
    frames->count = swv_capture(context, &options, buffer, sizeof buffer, &stack);
    if (frames->count <= 0)
        return;
    swv_native_frame *to = frames->at;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame)); to++)
        *to = (swv_native_frame){.pc = frame->pc,
                                 .cfa = frame->cfa,
                                 .flags = frame->flags & ~(uint32_t)SWV_FRAME_PHYSICAL,
                                 .trust = frame->trust};
    to[-1].end = stack->end;
    frames->stack_flags = stack->flags;
}

static inline bool same_frames(const struct frames *a, const struct frames *b)
{
    return a->count == b->count && !memcmp(a->at, b->at, (size_t)a->count * sizeof *a->at);
}

/* Walks by every path that there is, and returns whether all gave the same frames. */
static inline bool walk_every_way(const void *context, struct frames *frames)
{
    struct frames other;
    capture_frames(context, (swv_capture_options){.flags = SWV_CAPTURE_UNCACHED}, frames);
    for (int warm = 0; warm < 2; warm++) {
        other.count = swv_unwind(context, other.at, MAX_FRAMES);
        if (!same_frames(frames, &other))
            return false;
        capture_frames(context, (swv_capture_options){0}, &other);
        if (!same_frames(frames, &other))
            return false;
    }
    return true;
}

static inline void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    assert_int_equal(sigaction(signal, &action, NULL), 0);
}

#endif
