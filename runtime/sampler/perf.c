/* A thread's perf event, which raises samples faster than the kernel's tick. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/arch.h"
#include "runtime/sampler/perf_event.h"
#include "runtime/sampler/state.h"

#define MAPPING_BYTES 4096 /* the kernel rounds it up to the one page that we want */

/*
 * The kernel sets the event's timer anew whenever its thread is switched in, which in a virtual
 * machine costs as much as a sample. So past this rate, ticks alone sample the thread for a while.
 */
#define MAX_SWITCHES_A_PERIOD 2
#define RESTING_TICKS 250

/* A fork while an event's descriptor is open would leave it in the child, and keep the event on. */
static _Atomic unsigned openings, forks;

/* A thread that was killed while it opened one never finishes. */
#define MAX_NAPS 2000

void swvi_perf_before_fork(bool may_wait)
{
    forks++;
    for (int naps = 0; may_wait && openings && naps < MAX_NAPS; naps++)
        swvi_syscall(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = 50000}, 0, 0, 0, 0, 0);
}

void swvi_perf_after_fork(bool in_child)
{
    if (in_child)
        openings = forks = 0;
    else
        forks--;
}

static bool signal_on_overflow(long fd, pid_t tid)
{
    struct f_owner_ex owner = {F_OWNER_TID, tid};
    return !swvi_syscall(SYS_fcntl, fd, F_SETOWN_EX, (long)&owner, 0, 0, 0) &&
           !swvi_syscall(SYS_fcntl, fd, F_SETSIG, SAMPLE_SIGNAL, 0, 0, 0) &&
           !swvi_syscall(SYS_fcntl, fd, F_SETFL, O_ASYNC, 0, 0, 0);
}

/*
 * A mapping holds the event and its descriptor is closed at once: the host can neither close it
 * nor run out of numbers, a fork does not copy it, and exec ends it. Returns it, or an error.
 */
static long map_event(const struct swvi_run_state *run, struct swvi_thread *thread)
{
    struct perf_event_attr event = swvi_perf_event(run->perf_period_ns);
    long fd = swvi_syscall(SYS_perf_event_open, (long)&event, thread->tid, -1, -1,
                           PERF_FLAG_FD_CLOEXEC, 0);
    if (fd < 0)
        return fd;
    thread->perf_tag = (int)fd + 1;
    if (thread == swvi_sampler_tls.thread)
        swvi_sampler_tls.perf_tag = thread->perf_tag;
    long page = signal_on_overflow(fd, thread->tid)
                    ? swvi_syscall(SYS_mmap, 0, MAPPING_BYTES, PROT_READ, MAP_SHARED, fd, 0)
                    : -ESRCH;
    /* Mapping can sleep, and meanwhile the host may have closed the number and reused it. */
    uint64_t id;
    long foreign = swvi_syscall(SYS_ioctl, fd, (long)PERF_EVENT_IOC_ID, (long)&id, 0, 0, 0);
    if (foreign != -ENOTTY && foreign != -EBADF)
        swvi_syscall(SYS_close, fd, 0, 0, 0, 0, 0);
    return page;
}

/* The kernel brings the page up to date at every switch, and adds 2 to its sequence lock. */
static uint32_t switches_so_far(const struct swvi_perf *perf)
{
    return ((const volatile struct perf_event_mmap_page *)perf->page)->lock / 2;
}

void swvi_perf_start(struct swvi_run_state *run, struct swvi_thread *thread)
{
    struct swvi_perf *perf = &thread->meter.perf;
    if (!run->perf_period_ns || perf->page || perf->refused)
        return;
    openings++;
    long page = forks ? 0 : map_event(run, thread);
    openings--;
    if (!page)
        return; /* until the next tick */
    if (page > 0) {
        *perf = (struct swvi_perf){.page = (void *)page};
        return;
    }
    perf->refused = true;
    if (page != -ESRCH || thread == swvi_sampler_tls.thread) /* else it has just ended */
        swvi_trouble(run, SWV_TROUBLE_NO_PERF);
}

void swvi_perf_stop(struct swvi_thread *thread)
{
    if (thread->meter.perf.page)
        swvi_syscall(SYS_munmap, (long)thread->meter.perf.page, MAPPING_BYTES, 0, 0, 0, 0);
    thread->meter.perf.page = NULL;
}

/* Twice running, since a thread may do little but wait while its program starts. */
static bool switches_often(struct swvi_perf *perf, uint64_t periods)
{
    uint32_t switches = switches_so_far(perf);
    bool now = switches - perf->switches > MAX_SWITCHES_A_PERIOD * periods;
    bool twice = now && perf->switched_often;
    perf->switches = switches;
    perf->switched_often = now;
    return twice;
}

void swvi_perf_on_tick(struct swvi_run_state *run, struct swvi_thread *self, uint64_t periods)
{
    struct swvi_perf *perf = &self->meter.perf;
    if (perf->resting_ticks) {
        perf->resting_ticks--;
    } else if (!perf->page) {
        swvi_perf_start(run, self);
    } else if (switches_often(perf, periods)) {
        swvi_perf_stop(self);
        perf->resting_ticks = RESTING_TICKS;
        swvi_trouble(run, SWV_TROUBLE_SWITCHING);
    }
}
