/* Following a rule from a frame to its caller. Each returns as swvi_cursor_step does. */
#ifndef SWV_NATIVE_APPLY_H
#define SWV_NATIVE_APPLY_H

#include "native/cursor.h"

/* The result when a source has no rule for the frame, so that the next one is tried. */
#define DECLINED (-100)

int swvi_apply_packed(struct swvi_cursor *cursor, const struct swvi_packed_rule *packed,
                      struct swvi_step *step);
int swvi_apply_rule(struct swvi_cursor *cursor, const struct swvi_rule *rule, uint8_t trust,
                    struct swvi_step *step);

/* Makes the cursor the caller, whose registers were found by other means. */
int swvi_apply_regs(struct swvi_cursor *cursor, const struct swvi_regs *caller, uint8_t trust);

/* For a frame that nothing describes: see guess.h. */
int swvi_guess_caller(struct swvi_cursor *cursor, struct swvi_step *step);

#endif
