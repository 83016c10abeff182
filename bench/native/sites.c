/* Built once for each table, whose name is TABLE. */
#include "bench/native/sites.h"

static int finish(const struct chain *chain, unsigned site, int depth)
{
    (void)site, (void)depth;
    for (int i = 0; i < chain->repeats; i++)
        chain->walk();
    return 0;
}

static inline site_fn *next(const struct chain *chain, unsigned site, int depth)
{
    return depth > 1 ? site_of(chain, site + 1) : finish;
}

#define DEFINE(n)                                                               \
    static int site_##n(const struct chain *chain, unsigned site, int depth)    \
    {                                                                           \
        volatile int local[1 + (n) % 7 * 4];                                    \
        local[0] = n;                                                           \
        return next(chain, site, depth)(chain, site + 1, depth - 1) + local[0]; \
    }
#define LIST(n) site_##n,

/* Four octal digits. */
#define X8(X, p) X(p##0) X(p##1) X(p##2) X(p##3) X(p##4) X(p##5) X(p##6) X(p##7)
#define X64(X, p) \
    X8(X, p##0) X8(X, p##1) X8(X, p##2) X8(X, p##3) X8(X, p##4) X8(X, p##5) X8(X, p##6) X8(X, p##7)
#define X512(X, p) \
    X64(X, p##0)   \
    X64(X, p##1) X64(X, p##2) X64(X, p##3) X64(X, p##4) X64(X, p##5) X64(X, p##6) X64(X, p##7)
#define X4096(X) \
    X512(X, 00) X512(X, 01) X512(X, 02) X512(X, 03) X512(X, 04) X512(X, 05) X512(X, 06) X512(X, 07)

/* The functions differ only in their numbers, so clang-tidy need not analyse them all. */
#ifdef __clang_analyzer__
#undef X4096
#define X4096(X) X8(X, 0)
#endif

/* clang-format off */
X4096(DEFINE)

site_fn *const TABLE[SITES] = {X4096(LIST)};
/* clang-format on */
