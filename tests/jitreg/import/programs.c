/* Short runs of real JITs, which bench/foreign/ measures at length. */
#include <stdio.h>
#include <string.h>

#include "tests/support/profiles.h"

#define WORKLOADS SOURCE_DIR "/bench/foreign/"
#define LACKS_A_PROGRAM 77

static void record(const char *workload)
{
    struct run run = run_command(WATCHDOG_SECONDS,
                                 "rm -f out.folded; SCALE=1 STACKWEAVE=" STACKWEAVE_COMMAND
                                 " OUTPUT=$PWD/out " WORKLOADS "%s",
                                 workload);
    int status = run.status;
    if (status && status != LACKS_A_PROGRAM)
        fail_msg("%s exited with %d:\n%s", workload, status, run.err);
    run_free(&run);
    if (status)
        skip_because("a program that this workload needs is not installed");
}

static void lli(void **state)
{
    record(*state);
    long generated = weight_of("_\\[j\\]");
    assert_at_least(generated, 50);
    assert_int_equal(weight_of("^_start;.*;main_\\[j\\]"), generated);
    assert_int_equal(weight_of("generated@"), 0);
    assert_at_least(weight_of(";main_\\[j\\];count_words_\\[j\\];tsearch;by_score_\\[j\\];"
                              "score_\\[j\\];mix_\\[i\\]$"),
                    generated / 4);
    assert_true(report_holds("--lines", "words.c:13"));
}

/* Its JIT and libgcc come with a plugin, and the code of each query is freed at its end. */
static void postgresql(void **state)
{
    (void)state;
    record("postgresql");
    long generated = weight_of("_\\[j\\]");
    assert_at_least(generated, 20);
    assert_int_equal(weight_of("^_start;.*;PostgresMain;.*;evalexpr_[0-9_]+\\[j\\]"), generated);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(lli, "lli orc"),
                                       cmocka_unit_test_prestate(lli, "lli mcjit"),
                                       cmocka_unit_test(postgresql)};
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
