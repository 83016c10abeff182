/*
 * Whether a stopped thread may be made to call pthread_create. That takes locks of the allocator,
 * the loader and libc, so the thread must hold none of them: not where it stands, and not in any
 * caller, nor in code that a signal has interrupted.
 */
#ifndef SWV_CLI_ATTACH_SAFE_POINT_H
#define SWV_CLI_ATTACH_SAFE_POINT_H

#include "cli/attach/landmarks.h"
#include "cli/attach/tracee.h"

enum swvi_hazard {
    HAZARD_NONE,
    HAZARD_LIBC,
    HAZARD_ALLOCATOR,
    HAZARD_LOADER,
    HAZARD_HANDLER,
    HAZARD_UNKNOWN_STACK,
    HAZARD_NO_ROOM,
    HAZARD_FRAGILE_CALL,
    HAZARD_NO_STOP,
    HAZARD_NO_RIGHTS,
    HAZARD_KINDS
};

/* Walks the thread's whole stack. */
enum swvi_hazard swvi_find_hazard(struct swvi_space *space, const struct swvi_landmarks *landmarks,
                                  const struct swvi_tracee *tracee);

/* What follows "its threads were", such as "in a signal handler". */
const char *swvi_hazard_text(enum swvi_hazard hazard);

#endif
