/* Objects of the kind that a JIT built on a compiler makes. Their code needs no relocation. */
#ifndef SWV_TESTS_JITREG_IMPORT_OBJECTS_H
#define SWV_TESTS_JITREG_IMPORT_OBJECTS_H

#include <string.h>

#include "tests/support/test.h"

/* NAME calls its argument from line 3, in a function that is inlined at line 9. */
static inline void compile_object(const char *compiler, const char *name, const char *flags)
{
    static const char source[] =
        "static inline __attribute__((always_inline)) int helper(void (*callee)(void), int n)\n"
        "{   volatile int kept[9] = {n};\n"
        "    callee();\n"
        "    return kept[0];\n"
        "}\n"
        "int other(int n) { return 3 * n; }\n"
        "int NAME(void (*callee)(void), int n)\n"
        "{\n"
        "    return helper(callee, n) + 1;\n"
        "}\n";
    write_file("generated.c", source, strlen(source));
    struct run run = run_command(
        60, "%s -O2 -g -fno-stack-protector -fomit-frame-pointer -DNAME=%s generated.c -o %s.o %s",
        compiler, name, name, flags);
    if (run.status)
        fail_msg("%s", run.err);
    run_free(&run);
}

#endif
