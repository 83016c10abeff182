#include "runtime/sampler/perf_event.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "runtime/signals/system.h"

#define MAPPING_BYTES 4096 /* the kernel rounds it up to the one page that we want */

static long aim_signal(pid_t tid, int signal)
{
    struct f_owner_ex owner = {F_OWNER_TID, tid};
    long error = SYSTEM(fcntl, PERF_DESCRIPTOR, F_SETOWN_EX, &owner);
    if (!error)
        error = SYSTEM(fcntl, PERF_DESCRIPTOR, F_SETSIG, signal);
    return error ? error : SYSTEM(fcntl, PERF_DESCRIPTOR, F_SETFL, O_ASYNC);
}

int swvi_perf_prepare(pid_t tid, uint64_t period_ns, int signal)
{
    struct perf_event_attr event = swvi_perf_event(period_ns);
    long fd = SYSTEM(perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return (int)fd;
    long moved = SYSTEM(fcntl, fd, F_DUPFD_CLOEXEC, PERF_DESCRIPTOR);
    SYSTEM(close, fd);
    long error = moved == PERF_DESCRIPTOR ? aim_signal(tid, signal) : -EMFILE;
    if (error && moved >= 0)
        SYSTEM(close, moved);
    return (int)error;
}

struct perf_event_mmap_page *swvi_perf_enable(bool signal_once)
{
    long page = SYSTEM(mmap, NULL, MAPPING_BYTES, PROT_READ, MAP_SHARED, PERF_DESCRIPTOR, 0);
    if (page > 0 && signal_once)
        SYSTEM(ioctl, PERF_DESCRIPTOR, PERF_EVENT_IOC_REFRESH, 1);
    else if (page > 0)
        SYSTEM(ioctl, PERF_DESCRIPTOR, PERF_EVENT_IOC_ENABLE, 0);
    SYSTEM(close, PERF_DESCRIPTOR);
    return page > 0 ? (struct perf_event_mmap_page *)page : NULL;
}

void swvi_perf_close(struct perf_event_mmap_page *page)
{
    SYSTEM(munmap, page, MAPPING_BYTES);
}
