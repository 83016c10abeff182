/* What the files of this folder ask of each other. */
#ifndef SWV_RUNTIME_SIGNALS_OWNER_H
#define SWV_RUNTIME_SIGNALS_OWNER_H

#include "base/util.h"
#include "runtime/signals/service.h"
#include "runtime/signals/threads.h"

/* glibc keeps the values of this many keys in the thread itself, so setting one is a plain store.
 */
#define KEYS_IN_PLACE 32

struct swvi_signals {
    _Atomic(const struct swvi_signal_client *) clients[CLIENT_COUNT];
    _Atomic uint64_t taken;     /* the signals that must come to our handler */
    _Atomic uint64_t keep_open; /* as all clients together ask */
    atomic_bool follows_threads;
    atomic_bool lends_stacks; /* it has followed threads, so some may still have a stack of ours */
    atomic_bool hooked;       /* the host's calls come through the hooks */
    atomic_bool interposed;   /* and that is by the agent's exports */
    atomic_bool keeps_still;  /* a seccomp filter may kill for any call: act as in a vfork child */
    atomic_bool uses_spare;   /* SPARE_SIGNAL has been taken, and stays so */
    _Atomic pid_t pid;
    pthread_key_t end_key; /* its destructor tells us that a thread is ending */
};

extern struct swvi_signals swvi_signals;

static inline bool swvi_may_be_sample(int number)
{
    return number == SIGURG || (number == SPARE_SIGNAL && swvi_signals.uses_spare);
}

/* entry.S: our one handler. */
void swvi_signal_entry(int number, siginfo_t *info, void *context);

/*
 * handler.c, for entry.S. The first offers the signal to the clients; `sp` is as it was on entry.
 * It returns SIGNAL_DONE, or the distance by which it has moved the signal's frame. The second is
 * called on the moved frame, and returns the handler to jump to, or NULL.
 */
#define SIGNAL_DONE 1
intptr_t swvi_signal_arrive(int number, siginfo_t *info, ucontext_t *context, uintptr_t sp);
sighandler_t swvi_signal_hand_over(int number, siginfo_t *info, ucontext_t *context, uintptr_t sp);
bool swvi_sigurg_is_ours(const siginfo_t *info);
void swvi_wait_note_mask(const sigset_t *mask);
bool swvi_wait_was_ended(void);

/* Queues a signal again with its sender's details, to the calling thread or to the process. */
void swvi_signal_send_again(int number, siginfo_t *info, bool to_thread);

/* actions.c. Adopting takes the kernel's action as the host's, and steps in front if need be. */
void swvi_action_adopt(int number);
void swvi_actions_adopt_others(void);
void swvi_actions_update_sample_mask(void);
void swvi_action_release(int number);
void swvi_action_reset(int number);
void swvi_action_borrow_sigurg(void);
void swvi_action_return_sigurg(void);
void swvi_actions_show_ignored(bool show);
int swvi_action_set(swvi_sigaction_fn *next, int number, const struct sigaction *action,
                    struct sigaction *old);
sighandler_t swvi_action_set_handler(swvi_signal_fn *next, int number, sighandler_t handler,
                                     unsigned flags);

/* masks.c */
int swvi_mask_set(swvi_sigmask_fn *next, int how, const sigset_t *set, sigset_t *old);
void swvi_mask_before_wait(const sigset_t *set);
/* Holds open what it can in the calling thread, and tells the sampler: 0 or its error. */
int swvi_mask_adopt(void);
/* For a debugger: where a thread notes what it holds open, or 0 if SIGURG may not be. */
int64_t swvi_mask_held_offset(void);
/* Another thread is seen to block SIGURG and not the spare signal. Returns whether it takes that.
 */
bool swvi_mask_note_reader(pid_t tid);
/* Blocks what the calling thread holds open and the host has just found a use for. */
void swvi_mask_review(void);
/* Gives the kernel the mask that the host believes in, for a child to inherit; and undoes that. */
uint64_t swvi_mask_close(void);
void swvi_mask_reopen(uint64_t closed);
/*
 * The alternate stack on which a handler of the host's has had SIGURG blocked for our sake; or no
 * stack. The handler may have left by longjmp since. The thread's next change of its mask, if it is
 * made on another stack, opens the signal again.
 */
extern SIGNAL_SAFE_TLS stack_t swvi_unsampled_stack;
void swvi_mask_discard_our_sigurgs(void);
void swvi_mask_before_jump(const sigset_t *saved);
/* Whether this is a fault whose signal the host has blocked, for which the kernel would kill it. */
bool swvi_mask_blocks_fault(int number, const siginfo_t *info, const ucontext_t *context);
/* If the host has blocked this signal, blocks it in earnest, queues it again and gives true. */
bool swvi_mask_give_back(int number, siginfo_t *info, ucontext_t *context);

/* sigurg.c */
bool swvi_signal_is_for_thread(const siginfo_t *info);
int swvi_sigurg_send(pid_t tid, const union sigval *value, int (*send)(void *call), void *call);
void swvi_sigurg_after_ours(struct swvi_thread_entry *self);
void swvi_sigurg_forget(struct swvi_thread_entry *entry);

/* waits.c */
int swvi_wait_for_signal(swvi_sigtimedwait_fn *next, const sigset_t *set, siginfo_t *info,
                         const struct timespec *timeout);

/* stacks.c */
struct swvi_thread_entry *swvi_stack_create(void);
void swvi_stack_offer(struct swvi_thread_entry *self, ucontext_t *context, bool at_once);
bool swvi_stack_take_back(const struct swvi_thread_entry *self);
void swvi_stack_reclaim(struct swvi_thread_entry *self, ucontext_t *context);
intptr_t swvi_stack_move_frame(const siginfo_t *info, ucontext_t *context, uintptr_t sp,
                               const struct swvi_action *host);
void swvi_stack_enter(const ucontext_t *context, uintptr_t sp);
/* The alternate stack that the kernel has while the host handles the signal of this context. */
const stack_t *swvi_stack_during_handler(const ucontext_t *context);
int swvi_stack_set(swvi_sigaltstack_fn *next, const stack_t *stack, stack_t *old);

static inline bool swvi_stack_holds(const stack_t *stack, uintptr_t address)
{
    return address - (uintptr_t)stack->ss_sp < stack->ss_size;
}

/* threads.c. All but the last four need the lock. */
extern SIGNAL_SAFE_TLS struct swvi_thread_entry *swvi_own_entry; /* NULL until it has been found */
struct swvi_thread_entry *swvi_entry_reserve(void);
struct swvi_thread_entry *swvi_entry_assign(struct swvi_thread_entry *reserved, pid_t tid);
int swvi_entry_announce(struct swvi_thread_entry *entry);
void swvi_entry_end(struct swvi_thread_entry *entry);
void swvi_entry_release(struct swvi_thread_entry *entry);
struct swvi_thread_entry *swvi_entry_of(pid_t tid);
void swvi_threads_after_fork(void);
int swvi_thread_note_mask(bool blocks_sigurg);
void swvi_thread_note_spare(struct swvi_thread_entry *self, bool takes_spare);

/* births.c, which is not signal-safe. The first sets up the key and the fork handler. */
int swvi_births_prepare(void);
int swvi_create_thread(swvi_pthread_create_fn *next, pthread_t *thread,
                       const pthread_attr_t *attributes, void *(*start)(void *), void *argument);
int swvi_create_c11_thread(swvi_thrd_create_fn *next, thrd_t *thread, thrd_start_t start,
                           void *argument);

/* visit.c */
bool swvi_visit_sent(const siginfo_t *info);
void swvi_visit_answer(ucontext_t *context);
void swvi_visits_after_fork(void);

/* capture_thread.c: swv_capture_thread, for a thread other than the caller. */
__typeof__(swv_capture_thread) swvi_capture_thread;

/* service.c */
void swvi_signals_lend_stacks(void);
void swvi_signals_note_interposed(void *(*find_next)(const char *name));
int swvi_signals_take_faults(void);
void swvi_signals_before_exit(void);
void swvi_signals_before_kill(pid_t pid, int number);
uint64_t swvi_signals_before_exec(void);
void swvi_signals_after_exec(uint64_t closed);
void swvi_signals_after_fork(void);
void swvi_signals_before_filter(bool keep_still);

#endif
