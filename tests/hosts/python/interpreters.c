/* Runs the scripts in stock interpreters, as executables and as libraries that are loaded late. */
#include "tests/hosts/python/interpreters.h"

#define SETTING                                                                           \
    "cd '" SOURCE_DIR "/tests/hosts/python/scripts' && PYTHONPATH=. PROBE='" TEST_LIB_DIR \
    "/libpython_probe.so'"

static void run_script(const char *python, const char *script)
{
    bool is_debians = strstr(python, ".so") || strcmp(python, DEBIAN_PYTHON) == 0;
    run_python(is_debians && !EMULATED ? SETTING " HAS_CFFI=1" : SETTING, python, script);
}

static void known_stacks(void **state)
{
    run_script(*state, "stacks.py");
}

static void every_instruction(void **state)
{
    if (EMULATED && strstr(*state, ".so"))
        skip_because("stepping is slow under emulation, where the executable alone does it");
    run_script(*state, "steps.py");
}

static void lines_and_texts(void **state)
{
    run_script(*state, "lines.py");
}

static void definitions(void **state)
{
    run_script(*state, "identity.py");
}

static void damage(void **state)
{
    run_script(*state, "damage.py");
}

#ifdef EXTRAS
static void lines_in_traces(void **state)
{
    run_python(SETTING " PYTHON_JIT=1", *state, "traces.py");
}
#endif

#define TESTS(name, path)                                                               \
    PYTHON_TEST(known_stacks, name, path), PYTHON_TEST(every_instruction, name, path),  \
        PYTHON_TEST(lines_and_texts, name, path), PYTHON_TEST(definitions, name, path), \
        PYTHON_TEST(damage, name, path)

int main(void)
{
    const struct CMUnitTest tests[] = {
        EACH_PYTHON(TESTS),
#ifdef EXTRAS
        PYTHON_TEST(lines_in_traces, "3.13", EXTRA_PYTHON("3.13")),
        PYTHON_TEST(lines_in_traces, "3.14", EXTRA_PYTHON("3.14")),
        PYTHON_TEST(lines_in_traces, "3.15", EXTRA_PYTHON("3.15")),
#else
        TESTS("Debian's library", DEBIAN_LIBRARY),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
