/*
 * Python where it meets native code: built-in functions, extensions, the collector, greenlets,
 * generated code and crashes.
 */
#include <signal.h>
#include <string.h>

#include "tests/hosts/python/interpreters.h"

#define SCRIPTS SOURCE_DIR "/tests/hosts/python/edges/scripts"
#define SETTING "PYTHONPATH='.:" TEST_LIB_DIR "' OBSERVER='" TEST_LIB_DIR "/libpython_observer.so' "

static void builtins_stand_between_scripts(void **state)
{
    run_python(SETTING, *state, SCRIPTS "/builtin_calls.py");
}

static void no_builtin_has_a_false_name(void **state)
{
    run_python(SETTING, *state, SCRIPTS "/builtin_names.py");
}

static void a_greenlet_ends_at_its_base(void **state)
{
    if (EMULATED)
        skip_because("greenlet is not installed for this architecture");
    run_python(SETTING, *state, SCRIPTS "/greenlets.py");
}

static void a_suspended_fiber_has_its_own_frames(void **state)
{
    run_python(SETTING, *state, SCRIPTS "/fibers.py");
}

static void need_agent_in(const char *python)
{
    if (EMULATED)
        skip_because("the command cannot start a program under the emulator");
    if (SANITIZED)
        skip_because("a stock interpreter cannot load a sanitized agent");
    need_python(python);
}

/* faulthandler reports first, and then raises the signal again. */
static void a_crash_shows_the_line_that_led_to_it(void **state)
{
    need_agent_in(*state);
    for (int with_faulthandler = 0; with_faulthandler < 2; with_faulthandler++) {
        struct run run = run_command(
            100, "ulimit -c 0; " SETTING STACKWEAVE_COMMAND " catch -- '%s' %s %s",
            (const char *)*state, with_faulthandler ? "-X faulthandler" : "", SCRIPTS "/crash.py");
        assert_int_equal(run.status, 128 + SIGSEGV);
        assert_int_equal(strstr(run.err, "line 5 in key") != NULL, with_faulthandler);
        const char *const expected[] = {"with names", "extension.crash in extension.abi3.so",
                                        "key at " SCRIPTS "/crash.py:5", "sorted",
                                        "<module> at " SCRIPTS "/crash.py:8"};
        const char *at = run.err;
        for (size_t i = 0; i < ARRAY_LENGTH(expected); at = strstr(at, expected[i++]))
            assert_contains(at, expected[i]);
        run_free(&run);
    }
}

/* Each way of starting a process has its own function, under which its worker runs. */
static void record_follows_multiprocessing(void **state)
{
    need_agent_in(*state);
    struct run run = run_command(200,
                                 STACKWEAVE_COMMAND " record -q -o out.folded -- '%s' " SCRIPTS
                                                    "/workers.py && cat out.folded",
                                 (const char *)*state);
    assert_int_equal(run.status, 0);
    assert_contains(run.out, ";forked (workers.py:21);spend (workers.py:12);");
    assert_contains(run.out, ";spawned (workers.py:25);spend (workers.py:12);");
    assert_contains(run.out, ";served (workers.py:29);spend (workers.py:12);");
    assert_null(strstr(run.out, "_PyEval_EvalFrameDefault"));
    /* Unknown tail callers are folded with the plumbing around them, and so are never innermost. */
    assert_null(strstr(run.out, "[tail calls] "));
    run_free(&run);
}

#ifdef EXTRAS
static void stacks_go_through_the_jit(void **state)
{
    run_python(SETTING "PYTHON_JIT=1", *state, SCRIPTS "/generated_code.py");
}

static void stacks_go_through_trampolines(void **state)
{
    run_python(SETTING, *state, "-X perf " SCRIPTS "/generated_code.py");
}

static void cython_functions_have_names(void **state)
{
    struct run run =
        run_command(200, "cython3 -o compiled.c " SCRIPTS "/compiled.pyx && gcc -O1 -s -fPIC "
                         "-shared $(pkg-config --cflags python3) -o compiled.so compiled.c");
    assert_int_equal(run.status, 0);
    run_free(&run);
    run_python(SETTING, *state, SCRIPTS "/cython_calls.py");
}
#endif

#define NAMES(name, path)                                          \
    PYTHON_TEST(a_suspended_fiber_has_its_own_frames, name, path), \
        PYTHON_TEST(builtins_stand_between_scripts, name, path),   \
        PYTHON_TEST(no_builtin_has_a_false_name, name, path)
#define ON(test, version) PYTHON_TEST(test, version, EXTRA_PYTHON(version))

int main(void)
{
    const struct CMUnitTest tests[] = {
        EACH_PYTHON(NAMES),
#ifdef EXTRAS
        ON(a_greenlet_ends_at_its_base, "3.10"),
        ON(a_greenlet_ends_at_its_base, "3.12"),
        ON(a_greenlet_ends_at_its_base, "3.14"),
        ON(a_crash_shows_the_line_that_led_to_it, "3.15"),
        ON(record_follows_multiprocessing, "3.14t"),
        ON(stacks_go_through_the_jit, "3.13"),
        ON(stacks_go_through_the_jit, "3.14"),
        ON(stacks_go_through_the_jit, "3.15"),
        ON(stacks_go_through_trampolines, "3.12"),
        ON(stacks_go_through_trampolines, "3.13"),
        ON(stacks_go_through_trampolines, "3.15"),
        PYTHON_TEST(cython_functions_have_names, "Debian", DEBIAN_PYTHON),
#else
        NAMES("Debian's library", DEBIAN_LIBRARY),
        PYTHON_TEST(a_greenlet_ends_at_its_base, "Debian", DEBIAN_PYTHON),
        PYTHON_TEST(a_crash_shows_the_line_that_led_to_it, "Debian", DEBIAN_PYTHON),
        PYTHON_TEST(record_follows_multiprocessing, "Debian", DEBIAN_PYTHON),
#endif
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
