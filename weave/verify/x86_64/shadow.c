#include "weave/verify/x86_64/shadow.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define TRAP_FLAG 0x100
#define MAX_DEPTH 65536

void swvi_stepped_call(void (*call)(void *), void *user);

enum transfer {
    NONE,
    CALL,
    RETURN,
    INDIRECT_JUMP
};

static atomic_flag busy = ATOMIC_FLAG_INIT;

static struct {
    pthread_t thread;
    swvi_step_fn *step;
    void *data;
    struct swvi_true_frame *frames;
    size_t depth;
    enum transfer last; /* what the instruction that has just run was */
    int error;
} run;

static bool is_prefix(uint8_t byte)
{
    static const uint8_t legacy[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3};
    return (byte & 0xf0) == 0x40 || memchr(legacy, byte, sizeof legacy);
}

static enum transfer decode(const uint8_t *code)
{
    /* The instruction after a system call runs without a trap of its own. */
    while (code[0] == 0x0f && code[1] == 0x05)
        code += 2;
    while (is_prefix(*code))
        code++;
    if (*code == 0xc2 || *code == 0xc3)
        return RETURN;
    if (*code == 0xe8) /* a call to the next instruction only reads the pc */
        return code[1] | code[2] | code[3] | code[4] ? CALL : NONE;
    unsigned operation = *code == 0xff ? code[1] >> 3 & 7 : 0;
    return operation == 2 ? CALL : operation == 4 ? INDIRECT_JUMP : NONE;
}

static void enter(const ucontext_t *context, uintptr_t sp)
{
    static const uint8_t callee_saved[] = {ARCH_CALLEE_SAVED};
    struct swvi_true_frame *frame = &run.frames[run.depth];
    frame->depth = run.depth++;
    frame->cfa = sp + ARCH_CALL_PUSH;
    frame->return_address = *(const uintptr_t *)sp;
    for (size_t i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++)
        frame->callee_saved[i] = *swvi_context_reg(context, callee_saved[i]);
}

/* A longjmp or a landing exception leaves sp inside an outer frame. */
static void leave_abandoned(uintptr_t sp)
{
    if (!run.depth || sp < run.frames[run.depth - 1].cfa)
        return;
    for (size_t depth = run.depth - 1; depth > 0; depth--) {
        if (run.frames[depth].cfa <= sp && sp < run.frames[depth - 1].cfa) {
            run.depth = depth;
            return;
        }
    }
}

static void follow(const ucontext_t *context)
{
    uintptr_t pc = *swvi_context_pc(context), sp = *swvi_context_reg(context, ARCH_SP);
    if (run.last == CALL && run.depth == MAX_DEPTH)
        run.error = -EOVERFLOW;
    else if (run.last == CALL)
        enter(context, sp);
    else if (run.last != NONE && run.depth && run.frames[run.depth - 1].return_address == pc)
        run.depth--;
    else if (run.last != NONE)
        leave_abandoned(sp);
    run.last = decode((const uint8_t *)pc);
}

static bool keep_stepping(const ucontext_t *context)
{
    if (!pthread_equal(pthread_self(), run.thread))
        return false;
    follow(context);
    return !run.error && (!run.depth || run.step(context, &run.frames[run.depth - 1], run.data));
}

static void on_trap(int signal, siginfo_t *info, void *data)
{
    (void)signal, (void)info;
    ucontext_t *context = data;
    int saved_errno = errno;
    if (!keep_stepping(context))
        context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    errno = saved_errno;
}

static void call_with_handler(void (*call)(void *), void *user)
{
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK}, old;
    sigset_t trap, mask;
    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    sigaction(SIGTRAP, &action, &old);
    pthread_sigmask(SIG_UNBLOCK, &trap, &mask);
    swvi_stepped_call(call, user);
    if (sigismember(&mask, SIGTRAP))
        pthread_sigmask(SIG_BLOCK, &trap, NULL);
    sigaction(SIGTRAP, &old, NULL);
}

int swvi_shadow_run(void (*call)(void *), void *user, swvi_step_fn *step, void *data)
{
    if (atomic_flag_test_and_set(&busy))
        return -EBUSY;
    run = (__typeof__(run)){.thread = pthread_self(), .step = step, .data = data};
    run.frames = malloc(MAX_DEPTH * sizeof *run.frames);
    if (run.frames)
        call_with_handler(call, user);
    int error = run.frames ? run.error : -ENOMEM;
    free(run.frames);
    atomic_flag_clear(&busy);
    return error;
}
