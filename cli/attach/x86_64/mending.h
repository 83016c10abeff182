/* Making good what a stop does to a thread's system call. */
#ifndef SWV_CLI_ATTACH_X86_64_MENDING_H
#define SWV_CLI_ATTACH_X86_64_MENDING_H

#include "cli/attach/tracee.h"

/* The kernel's own results, by which it knows how to take a call up again. */
enum {
    RESTART_BY_FLAG = -512,
    RESTART_UNLESS_HANDLED = -514,
    RESTART_WHERE_IT_WAS = -516
};

#define CALL_INSTRUCTION_BYTES 2

static inline bool swvi_is_restarting(const struct user_regs_struct *regs)
{
    long result = (long)regs->rax;
    return (long)regs->orig_rax >= 0 && result <= RESTART_BY_FLAG && result >= RESTART_WHERE_IT_WAS;
}

void swvi_arguments_of(const struct user_regs_struct *regs, uintptr_t arguments[6]);

/* Sets `resumed` from `found`. */
void swvi_mend_call(struct swvi_tracee *tracee, const struct swvi_glimpse *glimpse);

/* Leaves a timeout in `resumed` as much time as is left of it now. */
void swvi_mend_timeout(struct swvi_tracee *tracee);

/* `found`, as the host's code would see it if no call had ever been mended. */
struct user_regs_struct swvi_unmended(const struct swvi_tracee *tracee);

#endif
