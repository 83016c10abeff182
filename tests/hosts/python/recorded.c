/* Stock interpreters under `record`: their children, their restarts, and builds that are refused.
 */
#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "tests/hosts/python/interpreters.h"

#define OWN_SCRIPTS SOURCE_DIR "/tests/hosts/python/scripts"
#define RECORD STACKWEAVE_COMMAND " record -o out.folded --"

static void need_agent(const char *python)
{
    if (SANITIZED)
        skip_because("a stock interpreter cannot load a sanitized agent");
    need_python(python);
}

static bool has_stack(const char *pattern)
{
    regex_t regex;
    assert_int_equal(regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB | REG_NEWLINE), 0);
    char *text = read_file("out.folded", NULL);
    bool found = regexec(&regex, text, 0, NULL, 0) == 0;
    free(text);
    regfree(&regex);
    return found;
}

#define JOB ";Job\\.run \\(processes\\.py:8\\);Job\\.run\\.<locals>\\.spin \\(processes\\.py:9\\)"

static void children_have_qualified_names(void **state)
{
    const char *python = *state;
    need_agent(python);
    struct run run = run_command(120, RECORD " '%s' -B '" OWN_SCRIPTS "/processes.py'", python);
    assert_int_equal(run.status, 0);
    assert_string_equal(run.out, "ok\n");
    assert_true(has_stack("<module>[^;]*;in_parent [^;]*" JOB));
    assert_true(has_stack("Popen\\._launch .*;BaseProcess\\.run [^;]*;in_fork [^;]*" JOB));
    assert_true(has_stack("spawn_main .*;BaseProcess\\.run [^;]*;in_spawn [^;]*" JOB));
    run_free(&run);
}

/* The copy works as before, since Python itself makes no use of the word, or only allocates by it.
 */
static void check_refusal(const char *python, const char *change, const char *reason)
{
    need_agent(python);
    struct run run = run_command(120,
                                 "'%1$s' '" OWN_SCRIPTS "/altered.py' python3 %2$s && "
                                 "home=$(dirname '%1$s')/.. && PYTHONHOME=$home " RECORD
                                 " ./python3 -c 'print(sum(range(10000000)))'",
                                 python, change);
    assert_int_equal(run.status, 0);
    assert_string_equal(run.out, "49999995000000\n");
    assert_contains(run.err, "was refused, so only its native frames show");
    assert_contains(run.err, reason);
    assert_true(has_stack("^_start;.*Py_BytesMain;.*_PyEval_EvalFrameDefault"));
    assert_false(has_stack("<module>"));
    run_free(&run);
}

static void an_unknown_layout_is_refused(void **state)
{
    check_refusal(*state, "PyFrame_Type 32 64", "its frames have an unknown layout");
}

#ifdef EXTRAS

static void a_damaged_table_is_refused(void **state)
{
    check_refusal(*state, "_PyRuntime 0 1", "it has no table of offsets");
    check_refusal(*state, "_PyRuntime 320 8", "its code objects have an unknown layout");
}

#else

static void an_unknown_version_is_refused(void **state)
{
    check_refusal(*state, "Py_Version 0 655360", "only versions 3.10 to 3.15 are supported");
}

/*
 * Each life makes the same objects at much the same addresses. Clock -4 counts the CPU time that
 * the kernel's ticks have seen, which is the time that gets sampled.
 */
#define LIFE(name)                                                                   \
    " 'import time\ndef inner_" name "(): sum(range(1000))\ndef outer_" name "():\n" \
    "    end = time.clock_gettime(-4) + 0.15\n"                                      \
    "    while time.clock_gettime(-4) < end: inner_" name "()\nouter_" name "()'"

static void a_library_that_is_loaded_late_and_restarted(void **state)
{
    need_agent(*state);
    struct run run = run_command(120, RECORD " '" TEST_BIN_DIR "/python_embedder' " DEBIAN_LIBRARY
                                             " again" LIFE("a") LIFE("b") LIFE("c"));
    assert_int_equal(run.status, 0);
    assert_true(has_stack("run_each.*<module>[^;]*;outer_a [^;]*;inner_a "));
    assert_true(has_stack("run_each.*<module>[^;]*;outer_b [^;]*;inner_b "));
    assert_true(has_stack("run_each.*<module>[^;]*;outer_c [^;]*;inner_c "));
    assert_false(has_stack("outer_a.*inner_[bc]|outer_b.*inner_[ac]|outer_c.*inner_[ab]"));
    run_free(&run);
}

#endif

#define TESTS(name, path) PYTHON_TEST(children_have_qualified_names, name, path)

int main(void)
{
    const struct CMUnitTest tests[] = {
        EACH_PYTHON(TESTS),
#ifdef EXTRAS
        PYTHON_TEST(an_unknown_layout_is_refused, "3.14", EXTRA_PYTHON("3.14")),
        PYTHON_TEST(a_damaged_table_is_refused, "3.14", EXTRA_PYTHON("3.14")),
#else
        PYTHON_TEST(an_unknown_layout_is_refused, "Debian", DEBIAN_PYTHON),
        PYTHON_TEST(an_unknown_version_is_refused, "Debian", DEBIAN_PYTHON),
        PYTHON_TEST(a_library_that_is_loaded_late_and_restarted, "Debian", DEBIAN_PYTHON),
#endif
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
