/* Real runtimes that describe none of their code, under `record` and by single steps. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/test.h"

#define HERE SOURCE_DIR "/tests/native/derive"
#define RECORD STACKWEAVE_COMMAND " record -o p.folded -- "
#define BITCODE \
    "clang -O2 -g0 -fno-asynchronous-unwind-tables -DWITH_MAIN -emit-llvm -c " HERE "/shapes.c"

static char *summary;

static void run_with(const char *tool, const char *command)
{
    if (SANITIZED)
        skip_because("a sanitized library cannot be loaded into a stock program");
    struct run run = run_command(10, "command -v %s", tool);
    int is_missing = run.status;
    run_free(&run);
    if (is_missing)
        skip_because("a tool that it needs is not installed");
    run = run_command(200, "%s", command);
    if (run.status)
        fail_msg("%s%s", run.out, run.err);
    free(summary);
    summary = strdup(run.err);
    run_free(&run);
}

/* Of the periods whose stacks match `among`, at least this share must match `whole`. */
static void expect_share(const char *among, const char *whole, int percent)
{
    struct run run = run_command(10,
                                 "awk '/%s/ { all += $NF; if (/%s/) good += $NF; else print } "
                                 "END { exit !all || 100 * good < %d * all }' p.folded",
                                 among, whole, percent);
    if (run.status)
        fail_msg("too few stacks with %s are %s. The others:\n%s", among, whole, run.out);
    run_free(&run);
}

#define GO_ROUND "^runtime.goexit[^;]*;runtime.main;main.main;main.round;"
#define GO_TO_C "main._Cfunc_[^;]*;runtime.cgocall;runtime.asmcgocall[^;]*;([^;]*;)?"

static void go_with_c_in_both_directions(void **state)
{
    (void)state;
    run_with("go", "go_out=$PWD/subject; (cd " HERE "/go && GOCACHE=" TEST_LIB_DIR "/go-cache "
                   "go build -buildvcs=false -o $go_out) && " RECORD "./subject");
    expect_share("main.round;main.inGo|^.trunc[^;]*;main.inGo", GO_ROUND "main.inGo ", 95);
    expect_share(";in_c ", GO_ROUND GO_TO_C "in_c ", 95);
    expect_share("calledBack", GO_ROUND GO_TO_C "calls_back;calledBack", 95);
    expect_share("gcDrain", "^runtime.goexit.*;runtime.systemstack", 90);
}

#define JAVA(flags, rounds)                                                                  \
    RECORD "sh -c 'echo $$ >pid; exec java -XX:+PreserveFramePointer -XX:-UsePerfData "      \
           "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:CompileCommand=quiet " \
           "-XX:CompileCommand=dontinline,Chain::* -Xbatch " flags " Chain " #rounds         \
           "' && rm /tmp/perf-$(cat pid).map"
#define JAVA_MAIN \
    "^clone.*JavaMain.*call_helper[^;]*;StubRoutines[^;]*;[^;]*(Interpreter|Chain.main)[^;]*;"

static void hotspot_compiled_and_interpreted(void **state)
{
    (void)state;
    run_with("javac", "javac -d . " HERE "/Chain.java && " JAVA("", 100000));
    expect_share("Chain.inner", JAVA_MAIN "[^;]*(Interpreter|Chain.outer)[^;]*;[^;]*Chain.inner",
                 95);
    /* The interpreter moves the sp of a compiled caller. */
    run_with("java", JAVA("-XX:CompileCommand=exclude,Chain::inner", 20000));
    expect_share("Chain.outer[^;]*;Interpreter|^.trunc[^;]*;Interpreter[^;]* [0-9]+$",
                 JAVA_MAIN "[^;]*Chain.outer[^;]*;Interpreter", 90);
}

static void grep_with_pcre(void **state)
{
    (void)state;
    run_with("grep", "yes 'état (a (b)) u1@host.example Word1 word2' | head -n 300000 >text; "
                     "LC_ALL=C.UTF-8 " RECORD
                     "grep -cP '(\\w+)@(?:\\w+\\.)+org\\b|\\b(\\p{L}+\\d)\\s+(?i:\\2)$|2$' text");
    expect_share("_.j. ", "^[^;]*;__libc_start_main", 95);
    assert_contains(summary, "% with frames derived from instructions");
}

/* The lazy kind enters each function by a stub, a trampoline and a resolver, and compiles it there.
 */
static void llvm_by_single_steps(void **state)
{
    (void)state;
    run_with("lli", BITCODE " -o shapes.bc && for kind in orc orc-lazy; do lli --jit-kind=$kind "
                            "--dlopen=" TEST_LIB_DIR
                            "/libtally.so shapes.bc 1 8000 || exit; done >tallies");
    char *text = read_file("tallies", NULL), *at = text;
    for (int kind = 0; kind < 2; kind++) {
        size_t numbers[6];
        for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++)
            numbers[i] = strtoul(at, &at, 10);
        assert_int_equal(numbers[0], 8000);
        /* Exact steps. Eager code spends long in calls that never return, where stacks end. */
        assert_in_range(numbers[2], kind ? 7900 : 4000, 8000);
    }
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(go_with_c_in_both_directions),
        cmocka_unit_test(hotspot_compiled_and_interpreted),
        cmocka_unit_test(grep_with_pcre),
        cmocka_unit_test(llvm_by_single_steps),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
