/* The signal frame by which a thread gets back to where it was, with no help from us. */
#ifndef SWV_CLI_ATTACH_X86_64_FRAME_H
#define SWV_CLI_ATTACH_X86_64_FRAME_H

#include "cli/attach/tracee.h"

/* Writes it under `top`, from `resumed`, `mask` and `vectors`. Sets `frame` and `scratch`. */
bool swvi_frame_write(struct swvi_tracee *tracee, uintptr_t top);

/* `resumed`, but just before the call that the kernel would take up again, if there is one. */
struct user_regs_struct swvi_wound_back(const struct swvi_tracee *tracee);

void swvi_context_from(const struct user_regs_struct *regs, ucontext_t *context);

#endif
