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

/* For a frame that nothing describes: the call-site check, the frame pointer, then scanning. */
int swvi_guess_caller(struct swvi_cursor *cursor, struct swvi_step *step);

/*
 * Whether address is on the stack, or in a module but outside its code. Call it inside the
 * registry's guard.
 */
bool swvi_is_data(struct swvi_cursor *cursor, uintptr_t address);

/* Copies code, or a slot that code jumps through, from an address that may be garbage. */
bool swvi_read_code(struct swvi_cursor *cursor, void *to, uintptr_t from, size_t length);

/* Copies the code around an address that may be garbage. False if none of it can be read. */
bool swvi_view_code(struct swvi_cursor *cursor, uintptr_t pc, uint8_t *buffer, size_t size,
                    struct swvi_code_view *view);

/* How much of such a buffer lies before pc. */
#define VIEW_BEFORE 8

#endif
