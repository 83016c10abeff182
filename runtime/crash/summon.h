/* Running a function on other threads, from a handler of SIGURG. Signal-safe. */
#ifndef SWV_RUNTIME_CRASH_SUMMON_H
#define SWV_RUNTIME_CRASH_SUMMON_H

#include <signal.h>
#include <sys/types.h>
#include <ucontext.h>

struct swvi_task {
    pid_t tid;
    char name[16];
};

/*
 * Calls each for every other thread of the process. Hold swvi_crash.dumping meanwhile: one thread
 * at a time may do this. Returns 0 or open's error.
 */
int swvi_each_task(void (*each)(const struct swvi_task *task, void *user), void *user);

/*
 * From `each`: has the thread call visit with all signals blocked, and waits for that. Returns 0,
 * -ESRCH (it has ended), -EPERM (it blocks the signal) or -ETIMEDOUT.
 */
int swvi_summon(pid_t tid, void (*visit)(ucontext_t *context, void *user), void *user);

/* What handles SIGURG during swvi_each_task. */
void swvi_summon_handler(int number, siginfo_t *info, void *context);

#endif
