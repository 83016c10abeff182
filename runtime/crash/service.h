/* The calls of the copy that owns crash reporting. Others forward to it. */
#ifndef SWV_RUNTIME_CRASH_SERVICE_H
#define SWV_RUNTIME_CRASH_SERVICE_H

#include <stackweave/crash.h>

#include "runtime/signals/service.h"

/* Copies of different versions meet here: add at the end only. */
struct swvi_crash_service {
    size_t size;
    /* from_agent: these are the options of `catch`, which the host can add to but not take away. */
    int (*install)(const swv_crash_options *options, bool from_agent);
    void (*uninstall)(void);
    int (*thread_attach)(void);
    int (*dump_threads)(const void *context, int fd);
    /* The hooks of release 1.0 call the next eight. Later ones use the table of signals. */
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
    /* Uninstalls the options of `catch`. */
    void (*withdraw)(void);
    /* The host is about to change its root, or its effective user; -1 leaves that as it is. */
    void (*before_chroot)(void);
    void (*before_setuid)(uid_t effective);
};

/* This copy's own until its constructor has run. */
extern const struct swvi_crash_service *swvi_crash_owner;

/* Such an owner has handlers and hooks of its own. */
extern bool swvi_crash_owner_is_1_0;

#endif
