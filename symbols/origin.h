/* When and where a process image began, which decides the files that it can have read. */
#ifndef SWV_SYMBOLS_ORIGIN_H
#define SWV_SYMBOLS_ORIGIN_H

#include <sys/stat.h>

#include "base/clock.h"
#include "symbols/pool.h"

struct origin {
    uint64_t started;      /* before its exec, in nanoseconds of CLOCK_REALTIME; 0 if unknown */
    const char *directory; /* the first that it was seen in, or NULL */
    const char *shell_directory; /* its $PWD, where it may have been before that; or NULL */
};

/* For a process that nobody watched from its start. The texts are interned. */
struct origin swvi_origin_find(struct pool *pool, pid_t pid);

/* Whether the file is as it was at the start. cp -p and mv would carry an older mtime over. */
static inline bool swvi_predates(const struct origin *origin, const struct stat *status)
{
    return swvi_to_ns(status->st_ctim) <= origin->started;
}

#endif
