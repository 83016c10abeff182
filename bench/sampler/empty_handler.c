/*
 * The floor for a profiler that samples in a signal handler. Preloaded, this has a perf event
 * signal the program's first thread 1000 times a second, and does nothing with the signals.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void do_nothing(int number)
{
    (void)number;
}

__attribute__((constructor)) static void start(void)
{
    struct perf_event_attr event = {.size = sizeof event,
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_TASK_CLOCK,
                                    .sample_period = 1000000,
                                    .exclude_kernel = 1};
    signal(SIGPROF, do_nothing);
    int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    if (fd < 0 || fcntl(fd, F_SETOWN, getpid()) || fcntl(fd, F_SETSIG, SIGPROF) ||
        fcntl(fd, F_SETFL, O_ASYNC)) {
        perror("cannot open a perf event");
        exit(1);
    }
}
