/* The ways of finding the caller of code that has no unwind data. guess.c tries them in turn. */
#ifndef SWV_NATIVE_GUESS_H
#define SWV_NATIVE_GUESS_H

#include "native/call_site.h"

struct swvi_guess {
    struct swvi_regs caller;
    uint8_t trust;
    bool is_rough; /* the caller's sp was not seen to be restored, and may be higher */
};

static inline bool swvi_sp_is_rough(const struct swvi_cursor *cursor)
{
    return cursor->index && cursor->index == cursor->rough_index;
}

/* By the way to the frame's return. NO if that is certain, and leads to no return address. */
enum swvi_verdict swvi_caller_by_return(struct swvi_cursor *cursor, struct swvi_guess *guess);

/* By the way from the entry of a function that some return address on the stack has called. */
bool swvi_caller_by_entry(struct swvi_cursor *cursor, struct swvi_guess *guess);

/* By the frame record at fp, if it is the frame's own. */
bool swvi_caller_by_record(struct swvi_cursor *cursor, enum swvi_shape shape,
                           struct swvi_guess *guess);

#endif
