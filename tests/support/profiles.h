/* Running the hosts, and reading what was recorded of them. */
#ifndef SWV_TESTS_SUPPORT_PROFILES_H
#define SWV_TESTS_SUPPORT_PROFILES_H

#include "tests/support/test.h"

#define WATCHDOG_SECONDS 120
#define RECORD STACKWEAVE_COMMAND " record -F 1000 -o out.swv -o out.folded "
#define PLAIN_HOST TEST_BIN_DIR "/plain_host "
#define EMBEDDING_HOST TEST_BIN_DIR "/embedding_host "

/* Runs a command that must exit with this status, and returns the number that it printed. */
long run_expecting(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/*
 * Samples a scenario of the test host, by the embedded profiler or under `record`. Returns the CPU
 * time that the host reports, in milliseconds.
 */
long sample_scenario(bool embedded, const char *scenario, int hz);

/* The periods in out.folded whose stacks match an extended regular expression. */
long weight_of(const char *pattern);

/* The CPU time that the host noted under this name, in milliseconds. */
long noted_cpu(const char *name);

/* Whether the report of out.swv, with these options, holds the text. */
bool report_holds(const char *options, const char *text);

#define assert_near(value, expected, percent)                    \
    assert_in_range(value, (expected) * (100 - (percent)) / 100, \
                    (expected) * (100 + (percent)) / 100)
#define assert_at_least(value, least) assert_in_range(value, least, INT32_MAX)

#endif
