/* The interpreters that tests run: Debian's, or with -DEXTRAS those of scripts/extras/python. */
#ifndef SWV_TESTS_HOSTS_PYTHON_INTERPRETERS_H
#define SWV_TESTS_HOSTS_PYTHON_INTERPRETERS_H

#include <string.h>
#include <unistd.h>

#include "tests/support/test.h"

#define DEBIAN_PYTHON SYSROOT "/usr/bin/python3"
#define EXTRA_PYTHON(version) SOURCE_DIR "/build/extras/python-" version "/bin/python3"

/* A cmocka test whose state is the interpreter's path. */
#define PYTHON_TEST(test, name, path)                     \
    {                                                     \
        name ": " #test, test, NULL, NULL, (void *)(path) \
    }

/* Gives TESTS(name, path) for each interpreter. */
#ifdef EXTRAS
#define EACH_PYTHON(TESTS)                                                        \
    TESTS("3.10", EXTRA_PYTHON("3.10")), TESTS("3.12", EXTRA_PYTHON("3.12")),     \
        TESTS("3.13", EXTRA_PYTHON("3.13")), TESTS("3.14", EXTRA_PYTHON("3.14")), \
        TESTS("3.14t", EXTRA_PYTHON("3.14t")), TESTS("3.15", EXTRA_PYTHON("3.15"))
#else
#define EACH_PYTHON(TESTS) TESTS("Debian", DEBIAN_PYTHON)
#endif

static inline void need_python(const char *path)
{
    if (access(path, X_OK) != 0)
        skip_because("this interpreter is not installed");
}

/*
 * Runs an interpreter, or the embedder if `python` is a library, and expects it to print "ok".
 * `setting` comes first on the shell's command line.
 */
static inline void run_python(const char *setting, const char *python, const char *arguments)
{
    bool is_library = strstr(python, ".so");
    if (SANITIZED && !is_library)
        skip_because(
            "a stock interpreter cannot load a sanitized module; its library runs instead");
    if (!is_library)
        need_python(python);
    /* Python leaves much unfreed at its end. */
    struct run run = run_command(
        280,
        "%s %s PYTHONDONTWRITEBYTECODE=1 ASAN_OPTIONS=detect_leaks=0 SANITIZED=%d %s %s '%s' %s",
        setting, EMULATED ? "PYTHONHOME='" SYSROOT "/usr'" : "", SANITIZED, BLOCK_EMULATOR,
        is_library ? TEST_BIN_DIR "/python_embedder" : "", python, arguments);
    /* ASan prints one line of warning when the resolver first moves to a stack of its own. */
    const char *warning = SANITIZED ? strstr(run.err, "makecontext/swapcontext") : NULL;
    bool is_first = warning && warning < strchrnul(run.err, '\n');
    assert_string_equal(is_first ? strchrnul(warning, '\n') : run.err, is_first ? "\n" : "");
    assert_string_equal(run.out, "ok\n");
    run_free(&run);
}

#endif
