/* When and where a process image began, which tells where to look for its files. */
#ifndef SWV_SYMBOLS_ORIGIN_H
#define SWV_SYMBOLS_ORIGIN_H

#include <sys/stat.h>

#include "base/clock.h"
#include "symbols/pool.h"

struct origin {
    uint64_t started;      /* a time before the exec, in ns of CLOCK_REALTIME; 0 if unknown */
    const char *directory; /* the working directory when the process was first seen, or NULL */
    const char *shell_directory; /* $PWD, which may be an earlier working directory; or NULL */
};

/* Finds the origin of a process that was not watched from its start. The texts are interned. */
struct origin swvi_origin_find(struct pool *pool, pid_t pid);

/*
 * Whether the file is unchanged since the process image began. This goes by ctime, because cp -p
 * and mv keep an older mtime.
 */
static inline bool swvi_predates(const struct origin *origin, const struct stat *status)
{
    return swvi_to_ns(status->st_ctim) <= origin->started;
}

#endif
