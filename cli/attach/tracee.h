/*
 * Holding one thread of another process, and having it call functions. The tracer may be killed at
 * any moment, so the thread is never left in a state that needs us: a call returns into libc's
 * return from a signal, with a frame on the stack that puts everything back.
 */
#ifndef SWV_CLI_ATTACH_TRACEE_H
#define SWV_CLI_ATTACH_TRACEE_H

#include <sys/user.h>
#include <ucontext.h>

#include "cli/attach/calls.h"
#include "cli/attach/landmarks.h"

struct swvi_tracee {
    pid_t tid;
    struct swvi_space *space;
    const struct swvi_landmarks *landmarks;
    struct user_regs_struct found;   /* at the stop */
    struct user_regs_struct resumed; /* with which it goes on */
    uint64_t wakes_at_ns;            /* if its wait has a timeout that the kernel forgets; or 0 */
    uint64_t stopped_ns, pause_ns;   /* the second is set by the release */
    bool is_held;
    bool is_suspended; /* with its whole process, as by SIGSTOP */

    /* For calls. */
    uint64_t mask, wait_mask; /* they differ in a wait that has a mask of its own */
    void *vectors;            /* all of the processor's extended state */
    size_t vectors_size;
    uintptr_t frame, scratch; /* `scratch` is a word that a callee may write */
    uintptr_t borrowed_stack; /* memory that must be zero again afterwards, or 0 */
    uintptr_t errno_address;
    int errno_value;
    bool has_called;
    long last_error; /* of any system call */
};

/*
 * Runs the function on a thread that ends with it, which lets go of any tracee, stopped or not. The
 * calls below are for that function, and for one tracee.
 */
void swvi_trace(void (*function)(void *), void *argument);

/*
 * Stops the thread, as it was just glimpsed. Set the first three fields and zero the rest. Returns
 * 0, -EPERM, -ESRCH, -EAGAIN (its process is stopped) or -ETIMEDOUT. Release it either way.
 */
int swvi_tracee_stop(struct swvi_tracee *tracee, const struct swvi_glimpse *glimpse);
void swvi_tracee_release(struct swvi_tracee *tracee);

void swvi_tracee_context(const struct swvi_tracee *tracee, ucontext_t *context);
uintptr_t swvi_tracee_thread_pointer(const struct swvi_tracee *tracee);
enum swvi_call_kind swvi_tracee_call_kind(const struct swvi_tracee *tracee);

/* The signals that it blocks, once any wait with a mask of its own is over; 0 if unknown. */
uint64_t swvi_tracee_mask(const struct swvi_tracee *tracee);
bool swvi_tracee_set_mask(const struct swvi_tracee *tracee, uint64_t mask);

/* Before the first call. Returns false if there is no room for calls on the thread's stack. */
bool swvi_tracee_prepare(struct swvi_tracee *tracee, bool is_first_thread);

/*
 * Calls a function of libc. What it returns is lost on the way back, so the result is that of its
 * last system call with one of the two numbers: -ENOSYS if it made none, and -ESRCH or -ETIMEDOUT
 * if the thread is no longer held.
 */
long swvi_tracee_call(struct swvi_tracee *tracee, const char *name, const uintptr_t arguments[6],
                      long number, long other_number);

#endif
