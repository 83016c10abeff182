/* What works on this machine, whatever the program. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/recovery.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/say.h"
#include "cli/rare_calls.h"
#include "runtime/sampler/perf_event.h"

static int timer_error(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG};
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer))
        return errno;
    timer_delete(timer);
    return 0;
}

static void check_timer(const char *use)
{
    int error = timer_error();
    if (!error) {
        swvi_doctor_say(GOOD, "CPU timers: %s", use);
        return;
    }
    swvi_doctor_say(BAD, "CPU timers: %s", strerror(error));
    swvi_doctor_say(ADVICE, error == EAGAIN ? "Raise the limit on pending signals: ulimit -i."
                                            : "Allow timer_create in the sandbox's filter.");
}

/* Returns 0, an errno value, or EPERM if a seccomp filter would kill for the call. */
static int try_perf(void)
{
    struct perf_event_attr event = swvi_perf_event(NS_PER_MS);
    if (!swvi_survives_call(SYS_perf_event_open))
        return EPERM;
    long fd = syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? errno : close((int)fd);
}

static void check_perf(long tick_hz)
{
    int error = try_perf();
    if (!error) {
        swvi_doctor_say(GOOD, "perf events: up to %d Hz%s", SWV_MAX_HZ,
                        swvi_thread_is_filtered()
                            ? " for record; none embedded, under this seccomp filter"
                            : "");
        return;
    }
    swvi_doctor_say(LIMITED,
                    "perf events: %s; above %ld Hz, samples weigh more but come no oftener",
                    strerror(error), tick_hz);
    swvi_doctor_say(ADVICE,
                    error == EACCES ? "As root: sysctl kernel.perf_event_paranoid=2"
                    : error == EINVAL
                        ? "They need Linux 5.13 or later."
                        : "Allow perf_event_open; in a container, add the capability PERFMON.");
}

static void check_waits(void)
{
    if (access("/proc/self/syscall", R_OK) == 0)
        swvi_doctor_say(GOOD, "blocked threads: /proc shows where they wait, for record --wall");
    else
        swvi_doctor_say(
            LIMITED,
            "blocked threads: record --wall gets no stacks for them: /proc/self/syscall: %s",
            strerror(errno));
}

static void check_clocks(void)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    long tick_hz = tick.tv_nsec ? (1000000000 + tick.tv_nsec / 2) / tick.tv_nsec : 0;
    char use[96];
    snprintf(use, sizeof use, "user and system time, up to the kernel's tick of %ld Hz", tick_hz);
    puts("Clocks");
    check_timer(use);
    check_perf(tick_hz);
    check_waits();
}

static void check_decoder(void)
{
    int error = swv_decoder_load();
    puts("Code with no unwind data");
    if (!error) {
        swvi_doctor_say(GOOD, "Zydis: callers are derived from the instructions");
        return;
    }
    swvi_doctor_say(LIMITED, "%s, so only frame pointers lead through such code",
                    error == -ENOSYS ? "this build cannot derive callers"
                                     : "Zydis is not installed");
    if (error != -ENOSYS)
        swvi_doctor_say(ADVICE, "Install Zydis 4; on Debian 12, the package libzydis4.0.");
}

void swvi_doctor_check_machine(void)
{
    check_clocks();
    check_decoder();
}
