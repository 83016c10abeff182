/* A stack of any depth in a few lines: repeats collapsed, and both ends kept. Signal-safe. */
#ifndef SWV_RUNTIME_CRASH_OUTLINE_H
#define SWV_RUNTIME_CRASH_OUTLINE_H

#include <stackweave/capture.h>

#define OUTLINE_HEAD 160
#define OUTLINE_TAIL 96

/* A frame; or if that is NULL, further rounds of the `period` frames before `index`. */
struct swvi_outline_entry {
    const swv_frame *frame;
    uint32_t index;
    uint32_t period, rounds;
};

struct swvi_outline {
    size_t count; /* entries made, of which the first and the last are kept */
    struct swvi_outline_entry entries[OUTLINE_HEAD + OUTLINE_TAIL];
};

void swvi_outline_make(struct swvi_outline *outline, const swv_stack *stack);

/* The entry at *position or the first kept after it, or NULL. Begin with 0. */
const struct swvi_outline_entry *swvi_outline_next(const struct swvi_outline *outline,
                                                   size_t *position);

#endif
