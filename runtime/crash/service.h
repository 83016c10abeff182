/* The calls of the copy that owns crash reporting. Others forward to it. */
#ifndef SWV_RUNTIME_CRASH_SERVICE_H
#define SWV_RUNTIME_CRASH_SERVICE_H

#include <pthread.h>
#include <signal.h>
#include <threads.h>

#include <stackweave/crash.h>

typedef __typeof__(pthread_create) swvi_pthread_create_fn;
typedef __typeof__(thrd_create) swvi_thrd_create_fn;
typedef __typeof__(sigaction) swvi_sigaction_fn;
typedef __typeof__(signal) swvi_signal_fn;
typedef __typeof__(sigaltstack) swvi_sigaltstack_fn;

/* Copies of different versions meet here: add at the end only. `next` does the real work. */
struct swvi_crash_service {
    size_t size;
    /* interposed: the caller exports the hooks under libc's names, so nothing needs rebinding. */
    int (*install)(const swv_crash_options *options, bool interposed);
    void (*uninstall)(void);
    int (*thread_attach)(void);
    int (*dump_threads)(const void *context, int fd);
    int (*create_thread)(swvi_pthread_create_fn *next, pthread_t *thread,
                         const pthread_attr_t *attributes, void *(*start)(void *), void *argument);
    int (*create_c11_thread)(swvi_thrd_create_fn *next, thrd_t *thread, thrd_start_t start,
                             void *argument);
    int (*set_action)(swvi_sigaction_fn *next, int number, const struct sigaction *action,
                      struct sigaction *old);
    sighandler_t (*set_handler)(swvi_signal_fn *next, int number, sighandler_t handler);
    void (*before_exit)(void);
    void (*before_kill)(pid_t pid, int number);
    int (*set_altstack)(swvi_sigaltstack_fn *next, const stack_t *stack, stack_t *old);
    void (*before_wait)(const sigset_t *set);
};

/* This copy's own until its constructor has run. */
extern const struct swvi_crash_service *swvi_crash_owner;

#endif
