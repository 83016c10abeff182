/* The words for a captured stack, which swv_stack_print and crash reports share. Signal-safe. */
#ifndef SWV_WEAVE_PRINT_H
#define SWV_WEAVE_PRINT_H

#include <limits.h>

#include <stackweave/vm.h>

#include "base/line.h"

/* Enough for any frame's line, even if every byte of its names must be escaped. */
#define SWVI_FRAME_LINE_SIZE (4 * (SWV_MAX_NAME + SWV_MAX_SOURCE + NAME_MAX) + 512)

#define SWVI_NOTE_VM_TRIMMED "[a VM was between frames: its innermost are left out]"
#define SWVI_NOTE_VM_LOST "[a VM's records could not be read: its frames may be missing]"

/*
 * Adds where a frame is, and marks for all that is special or uncertain about it. With `with_pc`,
 * that comes after a column for the pc of a physical frame.
 */
void swvi_line_frame(struct swvi_line *line, const swv_frame *frame, bool with_pc);

/* Adds "[truncated: why]". */
void swvi_line_truncated(struct swvi_line *line, const swv_stack *stack);

#endif
