/* The interpreters that tests run: Debian's, or with -DEXTRAS those of scripts/extras/python. */
#ifndef SWV_TESTS_HOSTS_PYTHON_INTERPRETERS_H
#define SWV_TESTS_HOSTS_PYTHON_INTERPRETERS_H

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

#endif
