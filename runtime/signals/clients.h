/* What the owner of signals offers its clients, which live in the same copy of the library. */
#ifndef SWV_RUNTIME_SIGNALS_CLIENTS_H
#define SWV_RUNTIME_SIGNALS_CLIENTS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>
#include <ucontext.h>

#include "runtime/signals/system.h"

struct swvi_thread_entry;

/* What the host has asked to be done with a signal. */
struct swvi_action {
    sighandler_t handler;
    uint64_t mask;
    unsigned flags;
    bool is_go; /* the handler is in an object that Go's linker made */
};

static inline bool swvi_has_handler(struct swvi_action action)
{
    return action.handler != SIG_DFL && action.handler != SIG_IGN;
}

/* Clients are offered a signal in this order. */
enum swvi_client_role {
    CLIENT_RECOVERY,
    CLIENT_SAMPLER,
    CLIENT_CRASH,
    CLIENT_COUNT
};

/* Never changed or freed once it has been published, since a handler may be reading it. */
struct swvi_signal_client {
    uint64_t signals;     /* that must come to our handler */
    uint64_t keep_open;   /* those of them that stay open where the host blocks all signals */
    bool follows_threads; /* each new thread is to get an entry, and so an alternate stack */
    bool is_idle;         /* a handler that has replaced ours may stay where it is */

    /*
     * The rest may be NULL. `take` gets each of `signals` on the stack where it arrived, which may
     * have only 512 bytes left, with ASYNC_SIGNALS blocked. It returns true to keep the signal from
     * the host. It must keep errno.
     */
    bool (*take)(int number, siginfo_t *info, ucontext_t *context);

    /* For the sampler: whether it caused this SIGURG or SPARE_SIGNAL. `take` gets no other. */
    bool (*sent)(const siginfo_t *info);

    /*
     * For the sampler, with the list of threads locked. A thread has appeared, or has blocked or
     * opened SIGURG; the entry is NULL if there was no memory for it. An error is for the caller of
     * swvi_threads_add_caller.
     */
    int (*thread_changed)(struct swvi_thread_entry *entry);
    void (*thread_ended)(struct swvi_thread_entry *entry);

    /*
     * Mostly for crash reports. `deliver` runs in place of the host's action for FATAL_SIGNALS, on
     * the stack that the host's handler is due. The others run before the host's calls of those
     * names.
     */
    void (*deliver)(int number, siginfo_t *info, ucontext_t *context,
                    const struct swvi_action *host);
    void (*before_exit)(void);
    void (*before_kill)(pid_t pid, int number);
};

/*
 * Begins or changes a client's service, or with NULL ends it. Our handler goes in front of the
 * client's signals, also where the host has replaced it behind the hooks' back. Returns 0, -EAGAIN
 * or -ENOMEM. Not signal-safe, and not with the list of threads locked.
 */
int swvi_signals_serve(enum swvi_client_role role, const struct swvi_signal_client *client);

/* Points the imports of loaded objects at the hooks, unless the agent has. Returns false if the
 * program is static, and so cannot be hooked. Not signal-safe. */
bool swvi_signals_hook_objects(void);

/* All that follows is signal-safe. */

/* False in a child of vfork or _Fork, which has our memory but is not the process that it tells of.
 */
bool swvi_signals_in_own_process(void);

struct swvi_action swvi_host_action(int number);

/* Whether the kernel has our handler for the signal. */
bool swvi_signal_comes_to_us(int number);

/* After a handler of the host's, which may have restored the default by a call that has no hook. */
void swvi_action_notice_reset(int number);

/* Calls the host's handler as the kernel would have, and then puts the mask back. */
void swvi_call_host(int number, siginfo_t *info, ucontext_t *context,
                    const struct swvi_action *host);

/*
 * Has the signal strike again with its default action, once the handler has returned. A core dump
 * then shows the interrupted code and the original details.
 */
void swvi_default_on_return(int number, siginfo_t *info, ucontext_t *context);

/*
 * From `take`: whether this signal of ours was pending behind a mask that the hooks never saw,
 * until ppoll or the like opened it. If that wait is hooked, it then starts again instead of
 * failing.
 */
bool swvi_signal_ended_a_wait(int number, const ucontext_t *context);

#endif
