/* Lua in a sandbox that was entered before the program began, and so before we were loaded. */
#include "tests/support/test.h"

#define SANDBOX TEST_BIN_DIR "/sandbox "
#define BURN "'local function burn() while os.clock() < 0.2 do end end burn()'"

static void expect(const char *command, int status, const char *out, const char *err)
{
    struct run run = run_command(120, "%s", command);
    assert_contains(run.out, out);
    assert_contains(run.err, err);
    assert_int_equal(run.status, status);
    run_free(&run);
}

static void record_weaves_under_a_filter_that_kills(void **unused)
{
    (void)unused;
    expect(SANDBOX "kill " STACKWEAVE_COMMAND " record -q -o out.folded -- lua5.4 -e " BURN
                   " && cat out.folded",
           0, ";burn (", "");
}

/* The recorder calibrates a VM that is loaded late, in a process of its own. */
static void record_weaves_a_late_vm_under_a_filter_that_kills(void **unused)
{
    (void)unused;
    expect(SANDBOX "kill " STACKWEAVE_COMMAND " record -q -o out.folded -- " TEST_BIN_DIR
                   "/plain_host late-lua && cat out.folded",
           0, ";late (", "");
}

static void catch_weaves_under_a_filter_that_kills(void **unused)
{
    (void)unused;
    expect(SANDBOX "kill " STACKWEAVE_COMMAND " catch -- lua5.4 -e "
                   "'local function crash() io.popen(\"kill -SEGV $PPID\"):read() end crash()'",
           139, "", "crash at (command line):1");
}

static void doctor_calibrates_under_a_filter_that_kills(void **unused)
{
    (void)unused;
    expect(SANDBOX "kill " STACKWEAVE_COMMAND " doctor lua5.4", 0, "Lua 5.4", "");
}

static void an_embedder_is_told_what_to_call(void **unused)
{
    (void)unused;
    expect(SANDBOX "refuse " EXAMPLE, 0, "#0", "without swv_fault_recovery_install");
}

static void the_lua_module_turns_recovery_on(void **unused)
{
    (void)unused;
    if (SANITIZED)
        skip_because("the system's Lua cannot load a sanitized module");
    expect(SANDBOX
           "refuse lua5.4 -e 'local m = package.loadlib(\"" MODULE "\", "
           "\"luaopen_stackweave\")() local function here() print(m.traceback()) end here()'",
           0, "(command line):1: in here", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(record_weaves_under_a_filter_that_kills),
        cmocka_unit_test(record_weaves_a_late_vm_under_a_filter_that_kills),
        cmocka_unit_test(catch_weaves_under_a_filter_that_kills),
        cmocka_unit_test(doctor_calibrates_under_a_filter_that_kills),
        cmocka_unit_test(an_embedder_is_told_what_to_call),
        cmocka_unit_test(the_lua_module_turns_recovery_on),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
