/*
 * Capturing another thread of this process while it is blocked, without a signal. The kernel tells
 * where the thread stands, and its CPU clock tells whether it has stood there all the while.
 */
#ifndef SWV_RUNTIME_SIGNALS_BLOCKED_H
#define SWV_RUNTIME_SIGNALS_BLOCKED_H

#include <sys/types.h>

#include "weave/sample.h"

/*
 * As swv_capture, for a thread that is blocked; the stack has SWV_STACK_WAITING. Returns the number
 * of frames, one of swv_capture's errors, or:
 *   -EAGAIN  the thread is running or ready to, or it ran during the walk;
 *   -ESRCH   it is no thread of this process;
 *   -EACCES  /proc does not tell where it is, as after a change of user;
 *   -ENOSYS  the registry is of release 1.0.
 * Only the built-in unwinder is used. It takes the loader's lock, so it is not signal-safe, and the
 * list of threads must not be locked.
 */
int swvi_capture_blocked(pid_t tid, const swv_capture_options *options, void *buffer,
                         size_t buffer_size, const swv_stack **stack);

/* The parts of that call, for a caller that reads /proc in its own way. */

/*
 * Whether the calling thread may call get_robust_list and close_range. With no verdict, only a
 * filter that the process began with is taken to be a container's, which refuses but does not kill.
 */
bool swvi_filter_spares_rare_calls(void);

/* The verdict of a recorder, which has tried its own filter, and whose agent reads later ones. */
void swvi_filter_set_verdict(bool kills);

/* A thread's CPU time, or 0 if it has ended. Signal-safe. */
uint64_t swvi_thread_cpu_ns(pid_t tid);

/* Reads the text of /proc/PID/task/TID/syscall. Returns 0, -EAGAIN, -ESRCH or -EACCES. */
int swvi_sleeper_parse(pid_t tid, const char *text, struct swvi_sleeper *sleeper);

/* `cpu_ns` was read before the sleeper's text was. `labels` may be NULL. */
int swvi_sleeper_capture(const struct swvi_sleeper *sleeper, uint64_t cpu_ns,
                         const swv_capture_options *options, struct swvi_task_labels *labels,
                         void *buffer, size_t buffer_size, const swv_stack **stack);

#endif
