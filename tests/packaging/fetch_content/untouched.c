/* Compiles only if stackweave's own flags stay out of a project that fetches it. */
#include <stackweave/stackweave.h>

/* The linter reads this file with the library's flags. */
#ifndef __clang_analyzer__
#if defined(_GNU_SOURCE) || defined(SWV_ARCH) || defined(__OPTIMIZE__) || \
    __has_include("base/util.h")
#error "stackweave's compiler settings reached its consumer"
#endif
#endif
