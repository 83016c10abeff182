/* Debian's Tarantool, whose LuaJIT has no GC64 and whose fibers have native stacks of their own. */
#include <stdio.h>
#include <unistd.h>

#include "tests/hosts/lua/jit/shares.h"

static const char *const kinds[] = {"interpreted", "compiled", "ffi",
                                    "garbage",     "box",      "coroutine"};

static void need_tarantool(void)
{
    if (SANITIZED)
        skip_because("sanitized code cannot be loaded into a stock program");
    if (access(TARANTOOL, X_OK) != 0)
        skip_because("Tarantool is absent; scripts/extras/luajit unpacks it");
}

static const char *find_function(const char *stack, const char *kind, const char *rest)
{
    char name[64];
    snprintf(name, sizeof name, ";%s_%s (fibers.lua", kind, rest);
    return strstr(stack, name);
}

/* A stack with a kind's functions has that fiber's root and body under them, and no other's. */
static void check_stack(const char *stack)
{
    int bodies = strstr(stack, "main chunk (fibers.lua") != NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++) {
        const char *body = find_function(stack, kinds[i], "fiber");
        const char *step = find_function(stack, kinds[i], "step");
        const char *entry = strstr(stack, ";lua_fiber_run_f;");
        bodies += body != NULL;
        if (step && (!body || body > step))
            fail_msg("a step is not above its body: %s", stack);
        if (body && (strstr(stack, "coro_init;") != stack || !entry || entry > body))
            fail_msg("a body is not above a fiber's root: %s", stack);
    }
    if (bodies > 1)
        fail_msg("fibers are mixed: %s", stack);
}

static void each_fiber_has_its_own_whole_stack(void **state)
{
    (void)state;
    need_tarantool();
    struct run run = record(TARANTOOL " " HERE "fibers.lua 2");
    assert_contains(run.err, "LuaJIT 2.1 without GC64 was read");
    char *folded = read_file("out.folded", NULL);
    assert_true(share(folded, "[truncated", "") + share(folded, "[VM frames lost]", "") < 1);
    assert_true(share(folded, "_fiber (fibers.lua", "") > 80);
    assert_true(share(folded, "interpreted_step (", "") > 1);
    assert_true(share(folded, "interpreted_step (", "_[j]") == 0);
    assert_true(share(folded, "compiled_step (", "_[j]") >
                0.9 * share(folded, "compiled_step (", ""));
    assert_true(share(folded, "compiled_step (", "") > 1);
    assert_true(share(folded, "ffi_step (", "cbrt") > 1);
    assert_true(share(folded, "garbage_step (", "lj_gc_step") > 1);
    assert_true(share(folded, "box_step (", "box_replace") > 0.1);
    assert_true(share(folded, "coroutine_step (", "coroutine_inner (") > 1);
    for (char *rest = folded, *stack; (stack = strsep(&rest, "\n"));)
        if (!strstr(stack, "[truncated") && !strstr(stack, "[VM frames lost]"))
            check_stack(stack);
    free(folded);
    run_free(&run);
}

/* Tarantool's own handler prints first, and then aborts. */
static void a_crash_in_a_fiber_shows_that_fiber(void **state)
{
    (void)state;
    need_tarantool();
    struct run run = run_command(120, "ulimit -c 0; " STACKWEAVE_COMMAND " catch -- " TARANTOOL
                                      " " HERE "fiber_crash.lua");
    assert_int_not_equal(run.status, 0);
    assert_contains(run.err, "stackweave: SIGSEGV at address 0x8 ");
    const char *at = strstr(run.err, "the same, with names");
    static const char *const frames[] = {"add_up at ",  "fiber_crash.lua:6",  "[jit]",
                                         "crasher at ", "fiber_crash.lua:15", "lua_fiber_run_f",
                                         "coro_init"};
    for (size_t i = 0; i < ARRAY_LENGTH(frames); i++)
        if (!at || !(at = strstr(at, frames[i])))
            fail_msg("no %s in its place: %s", frames[i], run.err);
    assert_null(strstr(run.err, "bystander"));
    assert_null(strstr(run.err, "truncated"));
    run_free(&run);
}

static void every_instruction_of_a_switch_has_the_right_fiber(void **state)
{
    (void)state;
    need_tarantool();
    struct run run =
        run_command(120, TARANTOOL " " HERE "switches.lua " TEST_LIB_DIR "/libswitches.so");
    if (run.status != 0)
        fail_msg("status %d: %s%s", run.status, run.out, run.err);
    print_message("%s", run.out);
    assert_contains(run.out, " 0 wrong");
    run_free(&run);
}

static void pass_inside(const char *test)
{
    need_tarantool();
    /* An error in `-e` would leave Tarantool waiting, so the script is a file. */
    struct run run =
        run_command(600, TARANTOOL " " HERE "inside.lua " TEST_LIB_DIR "/libinside_%s.so", test);
    if (run.status != 0) /* it is too long for cmocka's messages */
        fprintf(stderr, "%s%s", run.out, run.err);
    assert_int_equal(run.status, 0);
    assert_contains(run.err, "[  PASSED  ]");
    run_free(&run);
}

static void its_vm_passes_the_tests_of_stacks(void **state)
{
    (void)state;
    pass_inside("stacks");
}

static void its_vm_passes_the_tests_of_lines(void **state)
{
    (void)state;
    pass_inside("lines");
}

static void its_vm_passes_the_tests_of_recall(void **state)
{
    (void)state;
    pass_inside("recall");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_fiber_has_its_own_whole_stack),
        cmocka_unit_test(a_crash_in_a_fiber_shows_that_fiber),
        cmocka_unit_test(every_instruction_of_a_switch_has_the_right_fiber),
        cmocka_unit_test(its_vm_passes_the_tests_of_stacks),
        cmocka_unit_test(its_vm_passes_the_tests_of_lines),
        cmocka_unit_test(its_vm_passes_the_tests_of_recall)};
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
