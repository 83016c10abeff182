/* For a VM's own tests: checks registered layouts against the real stack at every instruction. */
#ifndef STACKWEAVE_VERIFY_H
#define STACKWEAVE_VERIFY_H

#include <stackweave/code.h>

SWV_BEGIN_DECLS

typedef struct swv_verify_report {
    size_t size;
    uint64_t checked; /* instructions of registered code that agreed */

    /* The first disagreement. */
    const void *code_start;
    swv_layout_row expected; /* a row that is right there; its code_offset says where */
    uint32_t reg;            /* what was wrong: SWV_REG_SP for the CFA, or a caller's register */
    char message[508];       /* all of this in words */
} swv_verify_report;

/*
 * Runs call(user) one instruction at a time. Wherever that is in registered code, the CFA, return
 * address and callee-saved registers that its layout gives must be those that the frame was called
 * with. After a disagreement the call finishes at full speed. Rows that end the walk are accepted.
 *
 * It takes SIGTRAP meanwhile. The call must return, and must not block SIGTRAP or start a thread.
 * report may be NULL. Returns 0, -EPROTO (a disagreement), -ENOENT (no registered code ran),
 * -EBUSY (another check is running), -EOVERFLOW (over 65,536 nested calls), -ENOMEM, -EINVAL, or
 * -ENOSYS (not x86-64).
 */
SWV_API int swv_code_verify(void (*call)(void *user), void *user, swv_verify_report *report);

SWV_END_DECLS

#endif
