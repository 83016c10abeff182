/* Regular expressions that PCRE2 has compiled with sljit, whose code nothing describes. */
#ifndef SWV_TESTS_NATIVE_DERIVE_PATTERNS_H
#define SWV_TESTS_NATIVE_DERIVE_PATTERNS_H

#include <stdbool.h>

/* False if PCRE2 or its JIT is not here. */
bool patterns_compile(void);

/* Matches them against texts that the seed chooses. */
void patterns_run(void *seed);

#endif
