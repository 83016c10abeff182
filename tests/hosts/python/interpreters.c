/* Runs the scripts in stock interpreters, as executables and as libraries that are loaded late. */
#include "tests/hosts/python/interpreters.h"

#include <stdio.h>
#include <string.h>

#define EMBEDDER TEST_BIN_DIR "/python_embedder"

static void run_script(const char *python, const char *script)
{
    bool is_library = strstr(python, ".so");
    if (SANITIZED && !is_library)
        skip_because(
            "a stock interpreter cannot load a sanitized module; its library runs instead");
    if (!is_library)
        need_python(python);
    bool is_debians = is_library || strcmp(python, DEBIAN_PYTHON) == 0;
    const char *setting = EMULATED     ? "PYTHONHOME='" SYSROOT "/usr'"
                          : is_debians ? "HAS_CFFI=1"
                                       : "";
    /* Python leaves much unfreed at its end. */
    struct run run = run_command(
        280,
        "cd '%s/tests/hosts/python/scripts' && PYTHONPATH=. PYTHONDONTWRITEBYTECODE=1 %s "
        "ASAN_OPTIONS=detect_leaks=0 SANITIZED=%d PROBE='%s/libpython_probe.so' %s %s '%s' %s",
        SOURCE_DIR, setting, SANITIZED, TEST_LIB_DIR, BLOCK_EMULATOR, is_library ? EMBEDDER : "",
        python, script);
    assert_string_equal(run.err, "");
    assert_string_equal(run.out, "ok\n");
    run_free(&run);
}

static void known_stacks(void **state)
{
    run_script(*state, "stacks.py");
}

static void every_instruction(void **state)
{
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

#define TESTS(name, path)                                                              \
    PYTHON_TEST(known_stacks, name, path), PYTHON_TEST(every_instruction, name, path), \
        PYTHON_TEST(lines_and_texts, name, path), PYTHON_TEST(definitions, name, path)

int main(void)
{
    const struct CMUnitTest tests[] = {
        EACH_PYTHON(TESTS),
#ifndef EXTRAS
        TESTS("Debian's library", DEBIAN_LIBRARY),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
