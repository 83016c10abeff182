#include "cli/attach/tracee.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "cli/attach/status.h"
#include "cli/attach/ticks.h"
#include "cli/attach/x86_64/frame.h"
#include "cli/attach/x86_64/mending.h"
#include "runtime/signals/signals.h"

#define STOP_LIMIT_NS (2 * NS_PER_SECOND)
#define CALL_LIMIT_NS (10 * NS_PER_SECOND)
#define ESCORT_LIMIT_NS (250 * NS_PER_MS)

/* For the frame, and for pthread_create with whatever allocator it calls. */
#define STACK_ROOM (40U * 1024)

#define MOST_VECTOR_BYTES (32U * 1024)
#define DIRECTION_FLAG 0x400ULL
#define CALL_STOP (SIGTRAP | 0x80)

/* Another thread's setuid waits for this signal, and holds a lock that pthread_create needs. */
#define SETXID_SIGNAL 33

static long request(int what, const struct swvi_tracee *tracee, uintptr_t address, uintptr_t data)
{
    return syscall(SYS_ptrace, what, tracee->tid, address, data) < 0 ? -errno : 0;
}

static long set_regs(const struct swvi_tracee *tracee, const struct user_regs_struct *regs)
{
    return request(PTRACE_SETREGS, tracee, 0, (uintptr_t)regs);
}

uint64_t swvi_tracee_mask(const struct swvi_tracee *tracee)
{
    uint64_t mask = 0;
    request(PTRACE_GETSIGMASK, tracee, sizeof mask, (uintptr_t)&mask);
    return mask;
}

bool swvi_tracee_set_mask(const struct swvi_tracee *tracee, uint64_t mask)
{
    return request(PTRACE_SETSIGMASK, tracee, sizeof mask, (uintptr_t)&mask) == 0;
}

struct job {
    void (*function)(void *);
    void *argument;
};

static void *run_job(void *job)
{
    ((struct job *)job)->function(((struct job *)job)->argument);
    return NULL;
}

void swvi_trace(void (*function)(void *), void *argument)
{
    /* If Ctrl-Z stopped us now, the tracee would stand still for as long as we did. */
    sigset_t held, mask;
    sigemptyset(&held);
    FOR_EACH_SIGNAL(number, ASYNC_SIGNALS)
        sigaddset(&held, number);
    pthread_sigmask(SIG_BLOCK, &held, &mask);
    pthread_t thread;
    struct job job = {function, argument};
    if (pthread_create(&thread, NULL, run_job, &job) != 0) {
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
        return;
    }
    pthread_join(thread, NULL);
    kill(getpid(), SIGCHLD); /* we may have taken one that told of a child of ours */
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

/*
 * Returns the stop's signal and event, or a negative errno value. The report is not used up, since
 * the kernel would then forget the signal if we were killed.
 */
static int await_stop(struct swvi_tracee *tracee, uint64_t limit_ns)
{
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    const int flags = (int)__WALL | WEXITED | WSTOPPED | WNOHANG | WNOWAIT;
    siginfo_t info = {0};
    int error;
    while (!(error = waitid(P_PID, (id_t)tracee->tid, &info, flags)) && !info.si_pid &&
           swvi_clock_ns(CLOCK_MONOTONIC) < limit_ns)
        sigtimedwait(&children, NULL, &(struct timespec){.tv_nsec = NS_PER_MS});
    tracee->is_held = !error && info.si_code == CLD_TRAPPED;
    return tracee->is_held ? info.si_status : error || info.si_pid ? -ESRCH : -ETIMEDOUT;
}

/* The signal that the thread was about to take at this stop, which it must not lose; or 0. */
static uintptr_t signal_of(int stop)
{
    return stop >> 8 || stop == CALL_STOP ? 0 : (uintptr_t)stop;
}

/* Any stop uses up our request, so it is made again after one for a signal. */
static int await_own_stop(struct swvi_tracee *tracee, uint64_t limit_ns)
{
    for (;;) {
        int stop = await_stop(tracee, limit_ns);
        if (stop < 0 || stop >> 8 == PTRACE_EVENT_STOP)
            return stop;
        request(PTRACE_INTERRUPT, tracee, 0, 0);
        request(PTRACE_CONT, tracee, 0, signal_of(stop));
    }
}

int swvi_tracee_stop(struct swvi_tracee *tracee, const struct swvi_glimpse *glimpse)
{
    long error = request(PTRACE_SEIZE, tracee, 0, PTRACE_O_TRACESYSGOOD);
    if (error)
        return (int)error;
    request(PTRACE_INTERRUPT, tracee, 0, 0);
    int stop = await_own_stop(tracee, swvi_clock_ns(CLOCK_MONOTONIC) + STOP_LIMIT_NS);
    if (stop < 0)
        return stop;
    tracee->stopped_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    if (request(PTRACE_GETREGS, tracee, 0, (uintptr_t)&tracee->found)) {
        tracee->is_held = false;
        return -ESRCH;
    }
    swvi_mend_call(tracee, glimpse);
    set_regs(tracee, &tracee->resumed);
    tracee->is_suspended = (stop & 0xff) != SIGTRAP;
    return tracee->is_suspended ? -EAGAIN : 0;
}

void swvi_tracee_context(const struct swvi_tracee *tracee, ucontext_t *context)
{
    struct user_regs_struct regs = swvi_unmended(tracee);
    swvi_context_from(&regs, context);
}

uintptr_t swvi_tracee_thread_pointer(const struct swvi_tracee *tracee)
{
    return tracee->found.fs_base;
}

enum swvi_call_kind swvi_tracee_call_kind(const struct swvi_tracee *tracee)
{
    uintptr_t arguments[6];
    swvi_arguments_of(&tracee->found, arguments);
    return swvi_call_kind(tracee->tid, (long)tracee->found.orig_rax, arguments);
}

/* Reading under the first thread's stack makes the kernel grow it, if its limit allows. */
static bool is_zero(const struct swvi_space *space, uintptr_t start)
{
    static const char zeros[STACK_ROOM];
    char bytes[STACK_ROOM];
    return swvi_space_read(space, start, bytes, sizeof bytes) &&
           memcmp(bytes, zeros, sizeof bytes) == 0;
}

/* A fiber's stack may be of any size. But the far end of the one that it has left is unused. */
static uintptr_t borrow_main_stack(struct swvi_tracee *tracee)
{
    struct swvi_space *space = tracee->space;
    for (size_t i = swvi_space_refresh(space) ? 0 : SIZE_MAX; i < space->region_count; i++) {
        uintptr_t start = space->regions[i].start;
        if (!space->regions[i].is_main_stack)
            continue;
        tracee->borrowed_stack = is_zero(space, start)                ? start
                                 : is_zero(space, start - STACK_ROOM) ? start - STACK_ROOM
                                                                      : 0;
    }
    return tracee->borrowed_stack ? tracee->borrowed_stack + STACK_ROOM : 0;
}

/* The address under which we may use the stack, or 0. glibc keeps a thread's data atop its stack.
 */
static uintptr_t find_room(struct swvi_tracee *tracee, bool is_first_thread)
{
    uintptr_t sp = tracee->resumed.rsp, top = sp - ARCH_RED_ZONE - sizeof(struct timespec);
    const struct swvi_region *stack = swvi_space_region(tracee->space, tracee->found.rsp);
    if (stack && stack->is_main_stack)
        return swvi_space_read(tracee->space, top - STACK_ROOM, &(char){0}, 1) ? top : 0;
    if (is_first_thread)
        return borrow_main_stack(tracee);
    bool is_own = stack && tracee->found.fs_base > sp && tracee->found.fs_base < stack->end;
    return is_own && top > stack->start + STACK_ROOM ? top : 0;
}

/* __errno_location begins by loading the distance from the thread pointer. */
static uintptr_t find_errno(const struct swvi_tracee *tracee)
{
    static const uint8_t load[] = {0x48, 0x8b, 0x05};
    const struct swvi_space *space = tracee->space;
    uintptr_t start = swvi_space_symbol(space, tracee->landmarks->libc, "__errno_location", NULL);
    uint8_t code[32];
    int32_t distance;
    const uint8_t *at = swvi_space_read(space, start, code, sizeof code)
                            ? memmem(code, sizeof code - sizeof distance, load, sizeof load)
                            : NULL;
    if (!at)
        return 0;
    memcpy(&distance, at + sizeof load, sizeof distance);
    uintptr_t end = start + (uintptr_t)(at - code) + sizeof load + sizeof distance, offset;
    return swvi_space_read(space, end + (uintptr_t)(intptr_t)distance, &offset, sizeof offset)
               ? tracee->found.fs_base + offset
               : 0;
}

bool swvi_tracee_prepare(struct swvi_tracee *tracee, bool is_first_thread)
{
    uintptr_t top = find_room(tracee, is_first_thread);
    struct iovec vectors = {tracee->vectors = calloc(1, MOST_VECTOR_BYTES), MOST_VECTOR_BYTES};
    if (!top || !tracee->vectors ||
        request(PTRACE_GETREGSET, tracee, NT_X86_XSTATE, (uintptr_t)&vectors) ||
        request(PTRACE_GETSIGMASK, tracee, sizeof tracee->mask, (uintptr_t)&tracee->mask))
        return false;
    tracee->wait_mask = swvi_status_signals(tracee->tid, "SigBlk");
    tracee->vectors_size = vectors.iov_len;
    tracee->errno_address = find_errno(tracee);
    return swvi_space_read(tracee->space, tracee->errno_address, &tracee->errno_value,
                           sizeof tracee->errno_value) &&
           swvi_frame_write(tracee, top);
}

/*
 * After a call, the thread is about to return from the signal. It makes a harmless system call in
 * the place of that one: a seccomp filter would kill it for none at all.
 */
static struct user_regs_struct regs_at(const struct swvi_tracee *tracee, uintptr_t pc, uintptr_t sp)
{
    struct user_regs_struct regs = tracee->resumed;
    regs.rip = pc;
    regs.rsp = sp;
    regs.rax = 0;
    regs.eflags &= ~DIRECTION_FLAG;
    regs.orig_rax = tracee->has_called ? SYS_getpid : -1ULL;
    return regs;
}

static long follow_call(struct swvi_tracee *tracee, long number, long other_number)
{
    uint64_t limit_ns = swvi_clock_ns(CLOCK_MONOTONIC) + CALL_LIMIT_NS;
    long result = -ENOSYS;
    for (int stop = CALL_STOP;;) {
        struct user_regs_struct regs;
        request(PTRACE_SYSCALL, tracee, 0, signal_of(stop));
        if ((stop = await_stop(tracee, limit_ns)) < 0)
            return stop;
        if (stop != CALL_STOP || request(PTRACE_GETREGS, tracee, 0, (uintptr_t)&regs))
            continue;
        if (regs.orig_rax == SYS_rt_sigreturn && regs.rsp == tracee->frame + ARCH_CALL_PUSH)
            return result;
        if ((long)regs.orig_rax == number || (long)regs.orig_rax == other_number)
            result = (long)regs.rax;
        if ((long)regs.rax < 0 && (long)regs.rax != -ENOSYS)
            tracee->last_error = (long)regs.rax;
    }
}

long swvi_tracee_call(struct swvi_tracee *tracee, const char *name, const uintptr_t arguments[6],
                      long number, long other_number)
{
    uintptr_t function = swvi_space_symbol(tracee->space, tracee->landmarks->libc, name, NULL);
    if (!tracee->is_held || !function)
        return tracee->is_held ? -ENOSYS : -ESRCH;
    struct user_regs_struct regs = regs_at(tracee, function, tracee->frame);
    regs.rdi = arguments[0];
    regs.rsi = arguments[1];
    regs.rdx = arguments[2];
    regs.rcx = arguments[3];
    regs.r8 = arguments[4];
    regs.r9 = arguments[5];
    /* In this order, since from here on the frame puts the mask back. */
    set_regs(tracee, &regs);
    swvi_tracee_set_mask(tracee, (tracee->mask | ASYNC_SIGNALS) & ~SIGNAL_BIT(SETXID_SIGNAL));
    tracee->has_called = true;
    return follow_call(tracee, number, other_number);
}

/*
 * We do the frame's work ourselves, at a stop of the first kind. There the kernel still takes a
 * sleep up where it was, and ends it for a signal that has come meanwhile.
 */
static void undo_calls(struct swvi_tracee *tracee)
{
    struct user_regs_struct regs =
        regs_at(tracee, tracee->landmarks->signal_return, tracee->frame + ARCH_CALL_PUSH);
    swvi_space_write(tracee->space, tracee->errno_address, &tracee->errno_value,
                     sizeof tracee->errno_value);
    set_regs(tracee, &regs);
    request(PTRACE_INTERRUPT, tracee, 0, 0);
    request(PTRACE_CONT, tracee, 0, 0);
    if (await_own_stop(tracee, swvi_clock_ns(CLOCK_MONOTONIC) + CALL_LIMIT_NS) < 0)
        return;
    struct iovec vectors = {tracee->vectors, tracee->vectors_size};
    request(PTRACE_SETREGSET, tracee, NT_X86_XSTATE, (uintptr_t)&vectors);
    swvi_tracee_set_mask(tracee, tracee->mask);
}

/*
 * Our calls have taken away the mask of a wait such as ppoll. A signal which that held back must
 * not end the wait, so its handler runs as if it had come just before.
 */
static void keep_wait_masked(struct swvi_tracee *tracee)
{
    uint64_t pending =
        swvi_status_signals(tracee->tid, "SigPnd") | swvi_status_signals(tracee->tid, "ShdPnd");
    uint64_t due = pending & ~tracee->mask;
    if (due & tracee->wait_mask && !(due & ~tracee->wait_mask & ~TICK_SIGNALS))
        tracee->resumed = swvi_wound_back(tracee);
}

/* Any handler makes the kernel forget a sleep's end, until the thread is back in that sleep. */
static bool may_fail_by_tick(const struct swvi_tracee *tracee)
{
    if (tracee->is_suspended || !swvi_is_restarting(&tracee->resumed))
        return false;
    uint64_t ticks = swvi_status_signals(tracee->tid, "SigCgt") & TICK_SIGNALS;
    if ((long)tracee->resumed.rax != RESTART_WHERE_IT_WAS)
        ticks &= swvi_status_signals(tracee->tid, "SigPnd");
    return ticks & ~swvi_status_signals(tracee->tid, "SigBlk");
}

static bool meets_tick_in_call(const struct swvi_tracee *tracee)
{
    siginfo_t info;
    struct user_regs_struct regs;
    return !request(PTRACE_GETSIGINFO, tracee, 0, (uintptr_t)&info) &&
           !request(PTRACE_GETREGS, tracee, 0, (uintptr_t)&regs) &&
           regs.rsp == tracee->resumed.rsp &&
           tracee->resumed.rip - regs.rip <= CALL_INSTRUCTION_BYTES &&
           swvi_is_tick(tracee->tid, &info);
}

/*
 * Lets the thread go on, and drops the ticks that would end its call. Once it sleeps again it is
 * left to our thread's end, which does not wake it.
 */
static void escort(struct swvi_tracee *tracee)
{
    uint64_t limit_ns = swvi_clock_ns(CLOCK_MONOTONIC) + ESCORT_LIMIT_NS;
    while (may_fail_by_tick(tracee)) {
        request(PTRACE_CONT, tracee, 0, 0);
        int stop;
        uint64_t now_ns;
        do {
            now_ns = swvi_clock_ns(CLOCK_MONOTONIC);
            stop = await_stop(tracee, now_ns + NS_PER_MS / 2);
        } while (stop == -ETIMEDOUT && now_ns < limit_ns && swvi_state_of(tracee->tid) != 'S');
        if (stop < 0)
            return;
        if (!meets_tick_in_call(tracee)) {
            request(PTRACE_DETACH, tracee, 0, signal_of(stop));
            return;
        }
    }
    request(PTRACE_DETACH, tracee, 0, 0);
}

void swvi_tracee_release(struct swvi_tracee *tracee)
{
    static const char zeros[STACK_ROOM];
    if (tracee->is_held && tracee->has_called)
        undo_calls(tracee);
    if (tracee->is_held) {
        swvi_mend_timeout(tracee);
        if (tracee->has_called)
            keep_wait_masked(tracee);
        set_regs(tracee, &tracee->resumed);
        if (tracee->borrowed_stack)
            swvi_space_write(tracee->space, tracee->borrowed_stack, zeros, sizeof zeros);
        tracee->pause_ns = swvi_clock_ns(CLOCK_MONOTONIC) - tracee->stopped_ns;
        escort(tracee);
    }
    tracee->is_held = false;
    free(tracee->vectors);
    tracee->vectors = NULL;
}
