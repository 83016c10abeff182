/* A stock node, stepped by an addon, and under `stackweave record` and `stackweave catch`. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hosts/v8/builtin_names.h"
#include "tests/support/profiles.h"

#define HERE SOURCE_DIR "/tests/hosts/v8/"

static const char *node;

static void need_node(void)
{
    if (SANITIZED)
        skip_because("sanitized code cannot be loaded into a stock program");
    struct run run = run_command(WATCHDOG_SECONDS, "%s --version", node);
    run_free(&run);
    if (run.status != 0)
        skip_because("this node is not installed");
}

static void step(const char *arguments)
{
    need_node();
    struct run run = run_command(800, "%s " HERE "steps.js " TEST_LIB_DIR " %s", node, arguments);
    print_message("%s%s", run.out, run.err);
    assert_int_equal(run.status, 0);
    run_free(&run);
}

static void every_instruction_is_right_or_marked(void **state)
{
    (void)state;
    step("");
}

static void so_it_is_without_a_decoder(void **state)
{
    (void)state;
    step("without-decoder");
}

static void record_workload(const char *program, const char *options)
{
    struct run run =
        run_command(WATCHDOG_SECONDS, RECORD "-- %s %s " HERE "workload.js 100", program, options);
    assert_int_equal(run.status, 0);
    assert_string_equal(run.out, "307450,307450,307450\n");
    run_free(&run);

    char *rest;
    run = run_command(WATCHDOG_SECONDS, "%s " HERE "judge.js " HERE "workload.js out.folded", node);
    print_message("right, marked and wrong: %s%s", run.out, run.err);
    long right = strtol(run.out, &rest, 10), marked = strtol(rest, &rest, 10);
    assert_at_least(right, 50);
    assert_at_least(right * 3, marked * 97);
    assert_string_equal(rest, " 0\n");
    run_free(&run);
}

static void a_workload_is_woven(void **state)
{
    (void)state;
    need_node();
    record_workload(node, "");
    assert_at_least(weight_of("Worker::Run.*;compute \\(workload.js:[0-9]+\\)[^;]*;enter.*;fib"),
                    1);
    assert_at_least(weight_of(";scan \\(.*;RegExp /\\(\\\\w\\+\\)@/"), 1);
    assert_at_least(weight_of(";collect \\([^;]*;JSON\\.parse;"), 1);
    assert_at_least(weight_of(";collect \\([^;]*;Array\\.prototype\\.sort;"), 1);
    assert_int_equal(weight_of("Builtins_([A-Za-z]*Handler|[A-Za-z]*Trampoline|CEntry|JSEntry)"),
                     0);
}

static void so_it_is_with_a_trampoline_for_each_function(void **state)
{
    (void)state;
    need_node();
    record_workload(node, "--interpreted-frames-native-stack --no-opt --no-sparkplug");
}

/* The share of the samples that the summary gives for an activity. */
static double share_of(const char *activity, const char *options)
{
    struct run run = run_command(WATCHDOG_SECONDS,
                                 STACKWEAVE_COMMAND " report %s out.swv | grep '^Activity:' |"
                                                    " grep -oE '[0-9.]+%% %s'",
                                 options, activity);
    double share = strtod(run.out, NULL);
    run_free(&run);
    return share;
}

static void collecting_and_compiling_are_classed(void **state)
{
    (void)state;
    need_node();
    run_expecting(0,
                  RECORD
                  "-- %s --expose-gc -e 'const kept = Array.from({ length: 3e5 }, () => ({}));"
                  "for (let i = 0; i < 20; i++) gc()'",
                  node);
    assert_true(share_of("GC", "") > 50);
    run_expecting(0,
                  RECORD "-- %s -e 'for (let i = 0; i < 40; i++) new Function(\"a\","
                         "`a = a * ${i} + a;`.repeat(5000))'",
                  node);
    assert_true(share_of("JIT compiler", "") > 50);
}

/* Nearly all the time is zlib's, whichever tier the calling script has reached. */
static void native_code_that_a_script_calls_is_native(void **state)
{
    (void)state;
    need_node();
    run_expecting(0,
                  RECORD "-- %s -e 'const text = Buffer.from([...Array(3e4).keys()].join());"
                         "for (let i = 0; i < 200; i++) require(\"zlib\").deflateSync(text)'",
                  node);
    assert_true(share_of("native", "") > 70);
}

static void the_work_of_helper_threads_is_classed(void **state)
{
    static const char *const kinds[][2] = {{"collect", "GC"}, {"compile", "JIT compiler"}};
    (void)state;
    need_node();
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++) {
        char thread[32];
        struct run run =
            run_command(WATCHDOG_SECONDS,
                        RECORD "-- %s --expose-gc --allow-natives-syntax " HERE "helpers.js %s",
                        node, kinds[i][0]);
        assert_int_equal(run.status, 0);
        snprintf(thread, sizeof thread, "--thread %ld", strtol(run.out, NULL, 10));
        run_free(&run);
        assert_true(share_of(kinds[i][1], thread) > 50);
    }
}

static void a_stack_of_webassemblys_own_is_whole(void **state)
{
    (void)state;
    need_node();
    struct run run = run_command(WATCHDOG_SECONDS, RECORD "-- %s " HERE "suspending.js", node);
    run_free(&run);
    if (run.status == 77)
        skip_because("this node's WebAssembly cannot wait for a promise");
    assert_int_equal(run.status, 0);
    assert_at_least(weight_of("^enter[^;]*;wasm-function[^;]*;fib"), 1);
    assert_at_least(weight_of("^enter[^;]*;wasm-function[^;]*;waiting "), 1);
    assert_at_least(weight_of("^enter"), 10 * weight_of("^\\[truncated"));
}

static void a_crash_in_an_addon_shows_the_script(void **state)
{
    static const char *const frames[] = {"crash_in_addon",
                                         "doomed",
                                         "crashes.js:7",
                                         "call_back",
                                         "through",
                                         "crashes.js:10",
                                         "Array.prototype.forEach",
                                         "crashes.js:27"};
    (void)state;
    need_node();
    for (int traps = 0; traps < 2; traps++) {
        struct run run = run_command(WATCHDOG_SECONDS,
                                     "ulimit -c 0; " STACKWEAVE_COMMAND " catch -- %s " HERE
                                     "crashes.js " TEST_LIB_DIR " %s",
                                     node, traps ? "both" : "addon");
        assert_int_equal(run.status, 128 + SIGSEGV);
        const char *report = run.err;
        for (size_t i = 0; i < ARRAY_LENGTH(frames); i++) {
            assert_contains(report, frames[i]);
            report = strstr(report, frames[i]);
        }
        assert_null(strstr(run.err, "peek"));
        run_free(&run);
    }
}

static void a_trap_in_webassembly_is_no_crash(void **state)
{
    static const char *const commands[] = {"catch", "record -o out.swv"};
    (void)state;
    need_node();
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++) {
        struct run run =
            run_command(WATCHDOG_SECONDS,
                        STACKWEAVE_COMMAND " %s -- %s " HERE "crashes.js " TEST_LIB_DIR " traps",
                        commands[i], node);
        assert_int_equal(run.status, 0);
        assert_string_equal(run.out, "2000 traps\n");
        assert_null(strstr(run.err, "SIGSEGV"));
        run_free(&run);
    }
}

static void node_does_as_it_does_alone(void **state)
{
    static const char *const commands[] = {"", STACKWEAVE_COMMAND " catch --",
                                           STACKWEAVE_COMMAND " record -F 10000 -o hazards.swv --"};
    (void)state;
    need_node();
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++) {
        struct run run =
            run_command(WATCHDOG_SECONDS, "%s %s " HERE "hazards.js", commands[i], node);
        assert_string_equal(run.out, "overflows: 5,5,5,5\n"
                                     "smallStack: 5,5,5,5\n"
                                     "termination: 1,1,1\n"
                                     "timeout: ERR_SCRIPT_EXECUTION_TIMEOUT\n"
                                     "signals: 3,3,3,3\n"
                                     "profiler: true\n"
                                     "debugging: 127.0.0.1\n"
                                     "children: SIGTERM\n"
                                     "exits with workers at work\n");
        assert_int_equal(run.status, 7);
        assert_null(strstr(run.err, "SIGSEGV"));
        run_free(&run);
    }
}

/* Several functions share these, which have the name of the first or none. */
static bool is_shared(const char *builtin)
{
    return strcmp(builtin, "ErrorConstructor") == 0 ||
           strcmp(builtin, "TypedArrayConstructor") == 0 ||
           strcmp(builtin, "ArrayBufferConstructor") == 0;
}

static void builtins_have_the_names_that_lead_to_them(void **state)
{
    (void)state;
    need_node();
    struct run run = run_command(WATCHDOG_SECONDS,
                                 "%s --allow-natives-syntax " HERE "builtins.js |"
                                 " awk '/^PATH/ { path = $2 } /^ - builtin:/ { print $3, path }'",
                                 node);
    char *rest = run.out, builtin[128], path[128], name[V8_MAX_SCRIPT_NAME];
    int all = 0, named = 0, wrong = 0;
    for (char *line;
         (line = strsep(&rest, "\n")) && sscanf(line, "%127s %127s", builtin, path) == 2; all++) {
        if (is_shared(builtin) || !swvi_v8_script_name_of(builtin, name))
            continue;
        named++;
        if (strcmp(name, path) != 0 && ++wrong)
            print_message("%s is %s, not %s\n", builtin, path, name);
    }
    run_free(&run);
    if (!all)
        skip_because("this node does not describe its objects");
    assert_int_equal(wrong, 0);
    assert_at_least(named * 100, all * 85);
}

/* From Node 24 on, a shared build exports too little. */
static void a_stripped_build_is_read_too(void **state)
{
    (void)state;
    need_node();
    struct run run = run_command(WATCHDOG_SECONDS,
                                 "node=$(realpath \"$(command -v %s)\") && mkdir bin lib &&"
                                 " library=$(ldd $node | awk '/libnode/ { print $3 }') &&"
                                 " nm -D ${library:-$node} | grep -q DefaultEmbeddedBlobCodeEv &&"
                                 " strip -o bin/node $node && if [ -n \"$library\" ]; then"
                                 " ln -s $(dirname $library)/lib*.so* lib && rm lib/libnode* &&"
                                 " strip -o lib/$(basename $library) $library; fi",
                                 node);
    run_free(&run);
    if (run.status != 0)
        skip_because("this node does not export its builtins");
    record_workload("bin/node", "");
    assert_at_least(weight_of(";Array\\.prototype\\.sort;[^;]*Builtins_ArrayTimSort"), 1);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest quick[] = {cmocka_unit_test(a_workload_is_woven),
                                       cmocka_unit_test(collecting_and_compiling_are_classed),
                                       cmocka_unit_test(the_work_of_helper_threads_is_classed),
                                       cmocka_unit_test(native_code_that_a_script_calls_is_native),
                                       cmocka_unit_test(a_stack_of_webassemblys_own_is_whole),
                                       cmocka_unit_test(a_crash_in_an_addon_shows_the_script),
                                       cmocka_unit_test(a_trap_in_webassembly_is_no_crash),
                                       cmocka_unit_test(builtins_have_the_names_that_lead_to_them)};
    const struct CMUnitTest steps[] = {cmocka_unit_test(every_instruction_is_right_or_marked)};
    const struct CMUnitTest variants[] = {
        cmocka_unit_test(node_does_as_it_does_alone), cmocka_unit_test(so_it_is_without_a_decoder),
        cmocka_unit_test(so_it_is_with_a_trampoline_for_each_function),
        cmocka_unit_test(a_stripped_build_is_read_too)};
    if (argc != 3) {
        fprintf(stderr, "usage: %s NODE quick|steps|variants\n", argv[0]);
        return 2;
    }
    node = argv[1];
    if (strcmp(argv[2], "steps") == 0)
        return cmocka_run_group_tests(steps, NULL, NULL);
    if (strcmp(argv[2], "variants") == 0)
        return cmocka_run_group_tests(variants, enter_scratch_folder, leave_scratch_folder);
    return cmocka_run_group_tests(quick, enter_scratch_folder, leave_scratch_folder);
}
