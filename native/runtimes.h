/* Code of other runtimes that breaks the rules of calls, and is known by its instructions. */
#ifndef SWV_NATIVE_RUNTIMES_H
#define SWV_NATIVE_RUNTIMES_H

#include "native/guess.h"

/* How much of the code after a return address swvi_is_planted_return needs. */
#define PLANTED_VIEW 16

#ifdef __x86_64__

/* Whether pc is a return address that a runtime, the kernel or a fiber library has planted. */
bool swvi_is_planted_return(struct swvi_code_view code);

/*
 * For a frame that is in a call, and that nothing describes. Returns false if its code is not
 * known. Otherwise *end is why the walk ends there, or SWV_END_NONE with the caller.
 */
bool swvi_caller_by_runtime(struct swvi_cursor *cursor, struct swvi_guess *guess, int *end);

/* Whether the prologue of the frame's function is in reach, and puts fp this far above sp. */
bool swvi_prologue_makes(struct swvi_cursor *cursor, uintptr_t height);

/* Whether the frame is making a call, and has under fp what the nearest prologue of V8's pushes. */
bool swvi_is_tagged_frame(struct swvi_cursor *cursor, uintptr_t fp);

#else

static inline bool swvi_is_tagged_frame(struct swvi_cursor *cursor, uintptr_t fp)
{
    (void)cursor, (void)fp;
    return false;
}

static inline bool swvi_prologue_makes(struct swvi_cursor *cursor, uintptr_t height)
{
    (void)cursor, (void)height;
    return false;
}

static inline bool swvi_is_planted_return(struct swvi_code_view code)
{
    (void)code;
    return false;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): as above */
static inline bool swvi_caller_by_runtime(struct swvi_cursor *cursor, struct swvi_guess *guess,
                                          int *end)
{
    (void)cursor, (void)guess, (void)end;
    return false;
}

#endif

#endif
