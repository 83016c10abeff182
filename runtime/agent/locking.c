/*
 * mlockall(MCL_CURRENT) fails if all mappings together, ours included, are over `ulimit -l`. The
 * host's own are then locked one by one, so that it gets what it would have got without us.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/proc_open.h"
#include "runtime/agent/agent.h"
#include "runtime/agent/sandbox.h"
#include "runtime/crash/crash.h"
#include "runtime/crash/report.h"

DECLARE_NEXT(mlockall);

/* The linker's names for the two ends of the agent. */
extern __attribute__((visibility("hidden"))) const char __ehdr_start[], _end[];

#define ONLY_COUNT (-1)

struct span {
    uintptr_t start, end;
};

static struct span pages_of(const void *start, size_t size)
{
    uintptr_t page = (uintptr_t)getpagesize();
    return (struct span){(uintptr_t)start, ((uintptr_t)start + size + page - 1) & ~(page - 1)};
}

/* As in mlockall, it is no error that some pages cannot be brought in. */
static size_t lock_span(uintptr_t start, uintptr_t end, int flags)
{
    if (start >= end)
        return 0;
    if (flags != ONLY_COUNT)
        mlock2((const void *)start, end - start, (unsigned)flags);
    return end - start;
}

/* The kernel may have merged our static data, or the room for a crash report, with the host's. */
static size_t lock_around_ours(uintptr_t start, uintptr_t end, int flags)
{
    const struct swvi_report *report = swvi_crash.report;
    struct span agent = pages_of(__ehdr_start, (uintptr_t)_end - (uintptr_t)__ehdr_start);
    struct span room = pages_of(report, report ? report->size : 0);
    struct span low = room.start < agent.start ? room : agent;
    struct span high = room.start < agent.start ? agent : room;
    return lock_span(start, MIN(end, low.start), flags) +
           lock_span(MAX(start, low.end), MIN(end, high.start), flags) +
           lock_span(MAX(start, high.end), end, flags);
}

/* Returns the size of the host's mappings, or SIZE_MAX. The decoder's libraries count as ours. */
static size_t lock_host(int flags)
{
    FILE *maps = swvi_proc_open("/proc/self/maps");
    if (!maps)
        return SIZE_MAX;
    char *line = NULL, *rest;
    size_t total = 0;
    for (size_t capacity = 0; getline(&line, &capacity, maps) > 0;) {
        uintptr_t start = strtoumax(line, &rest, 16), end = strtoumax(rest + 1, NULL, 16);
        if (!strstr(line, "/libZydis.so") && !strstr(line, "/libZycore.so"))
            total += lock_around_ours(start, end, flags);
    }
    free(line);
    fclose(maps);
    return total;
}

static bool lock_in_parts(int flags)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && lock_host(ONLY_COUNT) <= limit.rlim_cur &&
           lock_host(flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0) != SIZE_MAX &&
           (!(flags & MCL_FUTURE) || NEXT(mlockall)(flags & ~MCL_CURRENT) == 0);
}

__attribute__((visibility("default"))) int mlockall(int flags)
{
    int saved_errno = errno, result = NEXT(mlockall)(flags);
    if (result == 0 || errno != ENOMEM)
        return result;
    swvi_agent_make_room_to_lock();
    /* The host's filter may kill for the calls that the parts take. */
    bool is_locked = !swvi_sandbox_is_entered() && lock_in_parts(flags);
    errno = saved_errno;
    return is_locked ? 0 : NEXT(mlockall)(flags);
}
