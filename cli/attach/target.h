/* A running process that we want to enter, and why we cannot. */
#ifndef SWV_CLI_ATTACH_TARGET_H
#define SWV_CLI_ATTACH_TARGET_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/clock.h"

/* How long a safe point is sought in the process that the user has named. */
#define USUAL_PATIENCE_NS (5 * NS_PER_SECOND)

/* Set the first two fields and zero the rest. */
struct swvi_target {
    pid_t pid;
    uint64_t patience_ns;
    char name[16];
    char why[768];     /* the cause of a failure and what to do, as a clause */
    bool may_pass;     /* a later attempt may succeed */
    uint64_t pause_ns; /* the longest that one of its threads was held */
};

/* Parses the user's word, and checks the process. Returns 0, or an exit status after saying why. */
int swvi_target_choose(struct swvi_target *target, const char *option, const char *word);

/* Finds the obstacles that show without a stop. Like all that fill in `why`, it then gives false.
 */
bool swvi_target_check(struct swvi_target *target);

bool swvi_target_fail(struct swvi_target *target, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* For a debugger's call that the kernel has refused. */
bool swvi_target_deny(struct swvi_target *target);

/* Says why it failed, and returns an exit status. */
int swvi_target_complain(const struct swvi_target *target);

/* What a profile says of its command. The caller frees it; it may be NULL. */
char *swvi_target_command_line(const struct swvi_target *target, bool full);

/* A new socket in its network namespace, for messages; or -1. It never blocks. */
int swvi_target_socket(struct swvi_target *target);

#endif
