/* The calls of the copy that owns signals. Other copies forward to it: see base/copies.h. */
#ifndef SWV_RUNTIME_SIGNALS_SERVICE_H
#define SWV_RUNTIME_SIGNALS_SERVICE_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <threads.h>

#include <stackweave/thread.h>

typedef __typeof__(pthread_create) swvi_pthread_create_fn;
typedef __typeof__(thrd_create) swvi_thrd_create_fn;
typedef __typeof__(sigaction) swvi_sigaction_fn;
typedef __typeof__(signal) swvi_signal_fn;
typedef __typeof__(sigaltstack) swvi_sigaltstack_fn;
typedef __typeof__(pthread_sigmask) swvi_sigmask_fn;
typedef __typeof__(sigtimedwait) swvi_sigtimedwait_fn;

/*
 * Copies of different versions meet here: add at the end only. Most entries do the work of a hook,
 * and take as `next` the definition that the hook stands in front of.
 */
struct swvi_signals_service {
    size_t size;
    /* The clients that live in the owner's copy, for other copies to offer in place of their own.
     */
    const struct swvi_sampler_service *sampler;
    const struct swvi_crash_service *crash;
    /* The caller exports the hooks under libc's names, so no import needs to be redirected.
     * `find_next` gives the definition that the caller stands in front of. */
    void (*note_interposed)(void *(*find_next)(const char *name));
    /* Has SIGSEGV and SIGBUS come to our handler, which calls swv_fault_recover. */
    int (*take_faults)(void);
    int (*create_thread)(swvi_pthread_create_fn *next, pthread_t *thread,
                         const pthread_attr_t *attributes, void *(*start)(void *), void *argument);
    int (*create_c11_thread)(swvi_thrd_create_fn *next, thrd_t *thread, thrd_start_t start,
                             void *argument);
    int (*set_action)(swvi_sigaction_fn *next, int number, const struct sigaction *action,
                      struct sigaction *old);
    /* `flags` are those that `next` gives a handler. */
    sighandler_t (*set_handler)(swvi_signal_fn *next, int number, sighandler_t handler,
                                unsigned flags);
    int (*set_altstack)(swvi_sigaltstack_fn *next, const stack_t *stack, stack_t *old);
    int (*set_mask)(swvi_sigmask_fn *next, int how, const sigset_t *set, sigset_t *old);
    /* The host is about to read these signals, by a signalfd or by one of the sigwait calls. */
    void (*before_wait)(const sigset_t *set);
    int (*wait)(swvi_sigtimedwait_fn *next, const sigset_t *set, siginfo_t *info,
                const struct timespec *timeout);
    /* Around ppoll and the like. The second tells whether a signal of ours has ended the wait. */
    void (*before_masked_wait)(const sigset_t *mask);
    bool (*ended_a_wait)(void);
    void (*before_exit)(void);
    void (*before_kill)(pid_t pid, int number);
    /* Around starting a program, which must inherit the host's true mask and ignored signals. */
    uint64_t (*before_exec)(void);
    void (*after_exec)(uint64_t from_before);
    /* Sends the host's SIGURG to a thread, by `send`, so that none of ours can swallow it.
     * `value` is NULL, or what pthread_sigqueue sends with it. */
    int (*send_sigurg)(pid_t tid, const union sigval *value, int (*send)(void *call), void *call);
    /*
     * The host is about to install a seccomp filter that would kill it for taking on a thread; with
     * `keep_still`, also for the calls that the hooks make. It holds for the rest of the process.
     */
    void (*before_filter)(bool keep_still);
    /* siglongjmp is about to put this mask back. */
    void (*before_jump)(const sigset_t *mask);
    __typeof__(swv_capture_thread) *capture_thread;
};

/* This copy's own until its constructor has run. */
extern const struct swvi_signals_service *swvi_signals_owner;

#endif
