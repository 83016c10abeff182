/* Recording allocations, and adding up what was recorded. */
#ifndef SWV_TESTS_RUNTIME_ALLOC_BYTES_H
#define SWV_TESTS_RUNTIME_ALLOC_BYTES_H

#include <stdlib.h>

#include "tests/support/profiles.h"

#define SEEDED "env STACKWEAVE_ALLOC_SEED=1 "
#define RECORD_BYTES SEEDED STACKWEAVE_COMMAND " record --alloc -o out.swv "

/* The number that a command prints. Unlike run_expecting, it leaves out.swv in place. */
static inline long number_from(struct run run)
{
    if (run.status)
        fail_msg("it exited with %d:\n%s", run.status, run.err);
    long number = strtol(run.out, NULL, 10);
    run_free(&run);
    return number;
}

/* The bytes of out.swv, or its live ones, in stacks that match an extended regular expression. */
static inline long bytes_in(const char *options, const char *pattern)
{
    return number_from(run_command(WATCHDOG_SECONDS,
                                   STACKWEAVE_COMMAND
                                   " export out.swv -f folded %s >bytes.folded && "
                                   "grep -E '%s' bytes.folded | "
                                   "awk '{ sum += $NF } END { printf \"%%.0f\", sum }'",
                                   options, pattern));
}

#define allocated(pattern) bytes_in("", pattern)
#define live(pattern) bytes_in("--live", pattern)

static inline void assert_leak_ranks_first(const char *options)
{
    struct run run = run_command(
        WATCHDOG_SECONDS,
        STACKWEAVE_COMMAND " report out.swv --live %s | grep -m1 -A1 '^Self live bytes'", options);
    assert_contains(run.out, "  leak ");
    run_free(&run);
}

#endif
