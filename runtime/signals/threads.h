/* The list of threads, and ways to reach them. Signal-safe unless it says otherwise. */
#ifndef SWV_RUNTIME_SIGNALS_THREADS_H
#define SWV_RUNTIME_SIGNALS_THREADS_H

#include <errno.h>
#include <stdalign.h>

#include "runtime/signals/clients.h"

/* The room that some calls take to read a thread's status in. Its list of groups may be long. */
#define TASK_TEXT_BYTES 16384

/* Never unmapped, so a late signal can always look at one. It serves another thread later. */
struct swvi_thread_entry {
    struct swvi_thread_entry *next; /* in swvi_thread_entries */
    struct swvi_thread_entry *link; /* in its bucket, or among the spare ones */
    _Atomic pid_t tid;              /* 0 if it is spare, or its thread has yet to run */
    bool blocks_sigurg;             /* in the kernel's mask, so none of ours may be sent */
    bool takes_spare;               /* it blocks that, and can be sampled by SPARE_SIGNAL */
    bool was_signalled;             /* by us, at least once */
    atomic_bool was_lent_stack;     /* or was seen to have its own */
    _Atomic int hosts_sigurg;       /* whether one is on its way: see sigurg.c */
    bool sigurg_has_value;          /* it comes from pthread_sigqueue */
    uid_t sigurg_sender;
    union sigval sigurg_value;
    uintptr_t routine; /* that the thread was started on, or 0 */
    void *argument;    /* of the routine */
    stack_t stack;     /* our alternate stack, which lies just under this entry */
    alignas(16) unsigned char sampler_data[384];
};

/* It only ever grows, at its head, so it can be walked without the lock. */
extern _Atomic(struct swvi_thread_entry *) swvi_thread_entries;

/* A seccomp filter would kill the host for the calls that take on a thread. Set under the lock. */
extern atomic_bool swvi_threads_are_barred;

/* The calling thread's entry, or NULL. */
struct swvi_thread_entry *swvi_thread_self(void);

/*
 * Gives the calling thread an entry and an alternate stack, until it ends. `routine` may be 0.
 * Returns 0, -ENOMEM, -EAGAIN or the sampler's error. Not signal-safe.
 */
int swvi_threads_add_caller(uintptr_t routine);

/* Puts the calling thread's stack of ours back to use, unless it has another: the size of either.
 */
size_t swvi_thread_lend_stack(void);

/* The lock blocks ASYNC_SIGNALS, so a handler may take it and never sees a half-made change. */
void swvi_threads_lock(void);
void swvi_threads_unlock(void);

/*
 * With the lock held: makes the entry of a thread that did not announce itself, and tells the
 * sampler. The thread takes its alternate stack at one of our signals. NULL if there is no memory.
 */
struct swvi_thread_entry *swvi_threads_adopt(pid_t tid);

/* With the lock held: adopts all that the kernel lists, and forgets those that have ended. */
void swvi_threads_scan(void);

/* With the lock held. Threads that the hooks started normally say when they end, and cost no call.
 */
void swvi_threads_forget_dead(bool even_announced);

/*
 * Returns 0 if a C library started the thread, which may be of any process; -ENOTSUP if a raw clone
 * did; or why the kernel does not tell. A raw clone may share its creator's thread-local data or
 * have none, so our handler must not run on it. The mark of a C library's thread is its list of
 * robust mutexes, which the thread registers as its first act.
 */
static inline int swvi_check_libc_thread(pid_t tid)
{
    void *list = NULL;
    size_t size;
    long error = SYSTEM(get_robust_list, tid, &list, &size);
    return error || list ? (int)error : -ENOTSUP;
}

/*
 * With the lock held: zeroed memory for the sake of threads, or NULL. Where the host has a limit on
 * address space or data, all such memory together keeps to a small share of it.
 */
void *swvi_threads_map(size_t size, size_t guard);
void swvi_threads_unmap(void *memory, size_t size);

/* From `take`: calls a function on the thread's stack of ours, unless that is nearly full. */
void swvi_call_on_our_stack(struct swvi_thread_entry *self, void (*function)(void *),
                            void *argument);

/* Calls `each` for every thread that the kernel lists. Returns 0 or open's error. */
int swvi_each_tid(void (*each)(pid_t tid, void *user), void *user);

/* Reads the start of /proc/self/task/TID as text, with `file` added; empty if that fails. */
void swvi_thread_read_file(pid_t tid, const char *file, char *text, size_t size);

/* A system call that a thread sleeps in. */
struct swvi_call {
    uintptr_t number, arguments[6], sp, pc;
};

/* Returns 0, -EAGAIN (the thread runs, or sleeps outside any call) or -ENOENT (/proc does not
 * tell). */
int swvi_thread_call(pid_t tid, struct swvi_call *call);

/* The signals and timers that count against the user's `ulimit -i` now; 0 if /proc does not tell.
 */
uint64_t swvi_users_queued_signals(char text[static TASK_TEXT_BYTES]);

void swvi_thread_name(pid_t tid, char name[16]);

/*
 * Whether a SIGURG would reach our handler in the thread now. Returns 0, -ESRCH (it has ended),
 * -EPERM (it blocks the signal, or is in sigwait), -ETIMEDOUT (it blocks it for a moment only) or
 * -ENOTSUP (it is a raw clone).
 */
int swvi_thread_check_reachable(pid_t tid, char text[static TASK_TEXT_BYTES]);

/*
 * One thread at a time may visit others. Between these calls SIGURG comes to our handler, whether
 * or not it has a client. The first returns false if another thread is visiting.
 */
bool swvi_visits_begin(void);
void swvi_visits_end(void);

/*
 * Has a thread call a function from our handler, with all signals blocked, and waits for that.
 * Returns as swvi_thread_check_reachable does.
 */
int swvi_visit(pid_t tid, void (*function)(ucontext_t *context, void *user), void *user);

/*
 * As swvi_visit, by the signal of a CPU timer, which ends no system call. A blocked thread never
 * gets it, so `instead` is called every so often, at times when `function` cannot be. Returns 0
 * once that has given true or the visit is made; or, at limit_ms, why neither has happened.
 */
int swvi_visit_at_tick(pid_t tid, uint64_t limit_ms,
                       void (*function)(ucontext_t *context, void *user),
                       bool (*instead)(void *user), void *user);

/* Gives every other thread an alternate stack now, by a visit to each that may lack one. Unlike
 * swvi_visit, it ends no sleep with EINTR. */
void swvi_threads_equip_all(void);

#endif
