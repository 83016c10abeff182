/*
 * `record --alloc` on a C program. The runs are seeded, and each bound is also either certain or
 * over six standard deviations wide.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/runtime/alloc/bytes.h"
#include "tests/runtime/alloc/host.h"

#define HOST TEST_BIN_DIR "/alloc_host "
#define FINELY RECORD_BYTES "--alloc-interval 64k -- "

static void check_family(const char *allocator)
{
    static const char *const sites[] = {"by_malloc",         "by_calloc",   "by_realloc[ ;]",
                                        "by_reallocarray",   "by_memalign", "by_aligned_alloc",
                                        "by_posix_memalign", "by_strdup",   "by_dlsym",
                                        "by_aligned_new",    "by_new",      "freed_through_pointer",
                                        "in_large_blocks"};
    if (run_expecting(0, "LD_PRELOAD=%s " HOST "where 2>&1 | grep -c ERROR; true", allocator))
        skip_because("that allocator is not installed");
    run_expecting(0, FINELY "env LD_PRELOAD=%s " HOST "family", allocator);
    for (size_t i = 0; i < ARRAY_LENGTH(sites); i++) {
        long bytes = allocated(sites[i]);
        if (labs(bytes - (long)SHARE) > 2 * (long)INTERVAL)
            fail_msg("%s has %ld bytes", sites[i], bytes);
    }
    assert_int_equal(allocated(";in_large_blocks "), SHARE);
    assert_int_equal(allocated(";by_new "), allocated("by_new"));
    assert_int_equal(live("by_|freed_|in_large"), 0);
    long leaked = live(";main;family;leak ");
    assert_near(leaked, LEAK, 2);
    assert_leak_ranks_first("");
}

static void counts_the_family_of_glibc(void **state)
{
    (void)state;
    check_family("");
}

static void counts_the_family_of_jemalloc(void **state)
{
    (void)state;
    check_family("libjemalloc.so.2");
}

static void counts_the_family_of_tcmalloc(void **state)
{
    (void)state;
    check_family("libtcmalloc_minimal.so.4");
}

static void total_is_right_at_the_default_interval(void **state)
{
    (void)state;
    run_expecting(0, RECORD_BYTES "-- " HOST "family");
    long total = allocated(".");
    assert_near(total, 13 * SHARE + LEAK, 1);
    assert_leak_ranks_first("");

    run_expecting(0, RECORD_BYTES "-- " HOST "small");
    long leaked = live(";leak ");
    assert_near(leaked, SMALL, 5);
}

static void keeps_no_step_with_the_program(void **state)
{
    (void)state;
    run_expecting(0, FINELY HOST "rhythm");
    long small = allocated("one_quarter"), large = allocated("three_quarters");
    assert_near(small, ROUNDS * INTERVAL / 4, 20);
    assert_near(small + large, ROUNDS * INTERVAL, 1);
}

static void counts_threads_however_brief(void **state)
{
    (void)state;
    run_expecting(0, FINELY HOST "threads");
    long busy = allocated("busy_thread;by_malloc"), brief = allocated("brief_thread");
    assert_near(busy, 4 * SHARE, 1);
    assert_near(brief, BRIEF_THREADS * INTERVAL / 2, 20);
    assert_int_equal(live("brief_thread|by_malloc"), 0);
    long leaked = live("busy_thread;leak");
    assert_near(leaked, LEAK, 4);
}

static void each_process_has_its_own_blocks(void **state)
{
    (void)state;
    run_expecting(0, FINELY HOST "forks");
    assert_int_equal(allocated("inherited"), LEAK);
    assert_int_equal(live("inherited"), LEAK);
    long leaked = live("forks;leak");
    assert_near(leaked, LEAK, 1);
}

static void failed_calls_count_for_nothing(void **state)
{
    (void)state;
    long had_huge = run_expecting(0, FINELY HOST "failures");
    assert_int_equal(live("inherited"), LEAK);
    assert_int_equal(allocated(";failures "), 2 * INTERVAL);
    assert_int_equal(live(";huge "), had_huge * HUGE_BYTES);
}

static void spares_a_small_fiber(void **state)
{
    (void)state;
    run_expecting(0, FINELY HOST "fiber");
    assert_int_equal(allocated(";on_fiber "), 16 * LEAK);
    assert_int_equal(live(";on_fiber "), 0);
    long leaked = live(";on_fiber;leak ");
    assert_near(leaked, LEAK, 1);
}

static void waits_for_no_thread_that_is_stopped_in_a_sample(void **state)
{
    (void)state;
    run_expecting(0, RECORD_BYTES "--alloc-interval 64 -- " HOST "stopped");
}

static void counts_where_code_may_not_be_written(void **state)
{
    (void)state;
    run_expecting(0, RECORD_BYTES "-- " HOST "no-new-code " HOST "family");
    long total = allocated(".");
    assert_near(total, 13 * SHARE + LEAK, 1);
    assert_leak_ranks_first("");
}

static void malloc_is_left_alone_by_default(void **state)
{
    (void)state;
    assert_int_equal(run_expecting(0, RECORD "-- " HOST "where | grep -c '^libc.so'"), 1);
    assert_int_equal(run_expecting(0, RECORD_BYTES "-- " HOST "where | grep -c agent"), 1);
}

static void assert_output_holds(const char *command, const char *text)
{
    struct run run = run_command(WATCHDOG_SECONDS, "%s 2>&1", command);
    assert_contains(run.out, text);
    run_free(&run);
}

#define EXPORT STACKWEAVE_COMMAND " export out.swv "

static void every_output_has_the_unit(void **state)
{
    (void)state;
    assert_output_holds(FINELY HOST "forks", "Self live bytes");
    assert_true(report_holds("", "Self  allocated"));
    assert_true(report_holds("--live", "MiB live at the end"));
    assert_output_holds(EXPORT "-f speedscope", "\"unit\":\"bytes\"");
    assert_output_holds(EXPORT "-f gecko", "\"type\":\"Native allocation\",\"size\":16777216,");
    assert_output_holds(EXPORT "-f html", "\"bytes\":\"allocated\"");
    assert_output_holds(EXPORT "-f html --live", "\"bytes\":\"live\"");
    number_from(run_command(WATCHDOG_SECONDS, EXPORT "-o copy.swv && mv copy.swv out.swv"));
    assert_int_equal(live("inherited"), LEAK);
}

static void skip_without_go(void)
{
    if (!run_expecting(0, "go tool pprof -h >/dev/null 2>&1 && echo 1; true"))
        skip_because("Go is not installed");
}

static void pprof_reads_a_heap_profile(void **state)
{
    (void)state;
    skip_without_go();
    run_expecting(0, FINELY HOST "family && " EXPORT "-o out.pb.gz");
#define PPROF "go tool pprof -symbolize=none "
    assert_output_holds(PPROF "-raw out.pb.gz", "alloc_objects/count alloc_space/bytes[dflt] "
                                                "inuse_objects/count inuse_space/bytes\n");
    assert_output_holds(PPROF "-top -focus=in_large out.pb.gz", "accounting for 64MB,");
    assert_output_holds(PPROF "-top -alloc_objects -focus=in_large out.pb.gz", "accounting for 8,");
    assert_output_holds(PPROF "-top -inuse_space -nodecount=1 out.pb.gz", "%  leak\n");
}

static void refuses_what_makes_no_sense(void **state)
{
    (void)state;
    assert_output_holds(RECORD_BYTES "--wall -- true", "record them in two runs");
    assert_output_holds(RECORD_BYTES "-F 99 -- true", "use --alloc-interval");
    static const char *const sizes[] = {"0", "63", "2g", "-1", "nan", "1x", "k", "''"};
    for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++)
        run_expecting(2, RECORD_BYTES "--alloc-interval %s -- true", sizes[i]);
    run_expecting(0, RECORD "-- true");
    assert_output_holds(STACKWEAVE_COMMAND " report --live out.swv", "from 'record --alloc'");
}

static void says_when_malloc_is_out_of_reach(void **state)
{
    (void)state;
    static const char source[] =
        "void *__libc_malloc(unsigned long);\n"
        "void *malloc(unsigned long size) { return __libc_malloc(size); }\n"
        "int main(void) { return 0; }\n";
    write_file("own.c", source, sizeof source - 1);
    assert_output_holds(C_COMPILER " own.c -o own && " RECORD_BYTES "-- ./own",
                        "own has malloc linked into its executable");
}

/* The host's input is a pipe, which ends when the commands before it have. */
#define UNTIL(condition) "until " condition "; do sleep 0.05; done"

static void check_server(void)
{
    assert_at_least(live("serve;leak"), (long)INTERVAL);
    assert_at_least(allocated("three_quarters"), (long)INTERVAL);
    assert_in_range(live("three_quarters"), 0, 2 * INTERVAL);
}

static void works_in_windows(void **state)
{
    (void)state;
    run_expecting(0, UNTIL("ls w-*3.swv >/dev/null 2>&1") " | " STACKWEAVE_COMMAND
                                                          " record --alloc-interval 64k --delay "
                                                          "0.2 --every 0.4 -o w-%%n.swv -- " HOST
                                                          "serve && mv w-*2.swv out.swv");
    check_server();
}

static void works_on_a_running_process_again_and_again(void **state)
{
    (void)state;
    if (ON_AARCH64)
        skip_because("attaching is for x86-64 alone");
    if (geteuid() && run_expecting(0, "cat /proc/sys/kernel/yama/ptrace_scope; true"))
        skip_because("Yama forbids attaching to a process that is no child");
    run_expecting(0, "%s",
                  ": >ready; { " UNTIL(
                      "grep -q ready ready") "; for i in 1 2 3; do " STACKWEAVE_COMMAND
                                             " record --alloc-interval 64k --duration 0.3 -p $(cat "
                                             "pid) -o $i.swv >&2 || break; done; } | "
                                             "sh -c 'echo $$ >pid; exec " HOST
                                             "serve >ready' && mv 3.swv out.swv");
    check_server();
}

static void serves_the_paths_of_go(void **state)
{
    (void)state;
    skip_without_go();
    struct run run = run_command(
        WATCHDOG_SECONDS, "%s",
        ": >err; { " UNTIL(
            "grep -q serving err") "; base=$(grep -o 'http://.*/' err); "
                                   "for path in heap allocs profile; do PPROF_TMPDIR=. " PPROF
                                   "-top -nodecount=1 \"$base$path?seconds=1\"; done >top 2>&1; } "
                                   "| " STACKWEAVE_COMMAND
                                   " record --alloc-interval 64k --serve 0 -- " HOST
                                   "serve 2>err; cat top");
    const char *allocs = strstr(run.out, "Type: alloc_space");
    assert_contains(run.out, "Type: inuse_space");
    assert_non_null(allocs);
    assert_contains(allocs, "%  three_quarters\n");
    assert_true(strstr(run.out, "%  leak\n") && strstr(run.out, "%  leak\n") < allocs);
    assert_contains(allocs, "with --alloc there are only");
    run_free(&run);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, enter_scratch_folder, leave_scratch_folder)
    const struct CMUnitTest tests[] = {TEST(counts_the_family_of_glibc),
                                       TEST(counts_the_family_of_jemalloc),
                                       TEST(counts_the_family_of_tcmalloc),
                                       TEST(total_is_right_at_the_default_interval),
                                       TEST(keeps_no_step_with_the_program),
                                       TEST(counts_threads_however_brief),
                                       TEST(each_process_has_its_own_blocks),
                                       TEST(failed_calls_count_for_nothing),
                                       TEST(spares_a_small_fiber),
                                       TEST(waits_for_no_thread_that_is_stopped_in_a_sample),
                                       TEST(counts_where_code_may_not_be_written),
                                       TEST(malloc_is_left_alone_by_default),
                                       TEST(every_output_has_the_unit),
                                       TEST(pprof_reads_a_heap_profile),
                                       TEST(refuses_what_makes_no_sense),
                                       TEST(says_when_malloc_is_out_of_reach),
                                       TEST(works_in_windows),
                                       TEST(works_on_a_running_process_again_and_again),
                                       TEST(serves_the_paths_of_go)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
