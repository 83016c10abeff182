/* Recording a stock program, and weighing its folded stacks. */
#ifndef SWV_TESTS_HOSTS_LUA_JIT_SHARES_H
#define SWV_TESTS_HOSTS_LUA_JIT_SHARES_H

#include <stdlib.h>
#include <string.h>

#include "tests/support/test.h"

#define HERE SOURCE_DIR "/tests/hosts/lua/jit/"

/* The percentage of the weight that is on lines with both texts, in this order. */
static inline double share(const char *folded, const char *outer, const char *inner)
{
    double total = 0, matching = 0;
    char *copy = strdup(folded), *rest = copy;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        double weight = strtod(strrchr(line, ' '), NULL);
        const char *found = strstr(line, outer);
        total += weight;
        matching += found && strstr(found, inner) ? weight : 0;
    }
    free(copy);
    assert_true(total > 0);
    return 100 * matching / total;
}

static inline struct run record(const char *command)
{
    if (SANITIZED)
        skip_because("a sanitized agent cannot be preloaded into a stock program");
    struct run run =
        run_command(120, EMULATOR " " STACKWEAVE_COMMAND " record -o out.folded -- %s", command);
    if (run.status != 0)
        fail_msg("status %d: %s", run.status, run.err);
    return run;
}

#endif
