/*
 * Timer signals land anywhere in a chain of calls in which each function has one caller. This
 * needs no trap flag, so it is also what holds aarch64's leaves, prologues and epilogues to
 * account.
 */
#include <alloca.h>
#include <sys/time.h>

#include "tests/native/frames.h"

#define SAMPLES (EMULATED ? 600 : 3000)

void subject_throw(void *unused);
int undescribed_leaf(int value);
extern const char undescribed_leaf_end[];

/* A CPU retires several instructions at once, so signals may never land in a shorter leaf. */
__asm__(".text\n"
        ".globl undescribed_leaf, undescribed_leaf_end\n"
        ".p2align 4\n"
        "undescribed_leaf:\n"
        ".rept 32; nop; .endr\n"
        "ret\n"
        "undescribed_leaf_end:\n");

static volatile int sink;

static REAL_FRAME int leaf(int value)
{
    for (int i = 0; i < 4; i++)
        value ^= sink;
    return value * 3;
}

static REAL_FRAME int with_registers(int value)
{
    int a = leaf(value), b = leaf(a), c = leaf(b);
    undescribed_leaf(c);
    return a * b + c;
}

static REAL_FRAME int with_alloca(int value)
{
    volatile char *bytes = alloca((size_t)sink + 16);
    bytes[0] = (char)with_registers(value & 1);
    return bytes[0];
}

static REAL_FRAME int with_large_frame(int value)
{
    volatile char bytes[9000];
    bytes[sink] = (char)with_alloca(value);
    return bytes[sink];
}

static REAL_FRAME void ordinary(void)
{
    with_large_frame(sink);
}

static jmp_buf landing;

static REAL_FRAME void jumps(void)
{
    if (!_setjmp(landing))
        _longjmp(landing, 1);
}

static REAL_FRAME void throws(void)
{
    subject_throw(NULL);
}

static ucontext_t outer, fiber;
static _Alignas(16) char fiber_stack[512 * 1024];

static REAL_FRAME void fiber_main(void)
{
    for (;;)
        swapcontext(&fiber, &outer);
}

static REAL_FRAME void switches(void)
{
    swapcontext(&outer, &fiber);
}

static void (*work)(void);
static volatile bool armed;
static volatile int samples, whole, wrong, in_leaf, in_undescribed;
static struct frames seen, first_wrong;

/* The work asks for each signal, so it gets on however slow a handler is. */
static REAL_FRAME void arm(void)
{
    static uint64_t seed;
    long delay = (long)(30 + next_random(&seed) % 64) * (EMULATED ? 8 : 1);
    armed = true;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = delay}, NULL);
}

static REAL_FRAME void drive(void)
{
    for (;;) {
        /* It is read once: the last signal could come between two reads. */
        if (!armed) {
            if (samples >= SAMPLES)
                return;
            arm();
        }
        work();
    }
}

static uintptr_t function_of(const swv_native_frame *frame)
{
    uintptr_t start = 0, address = frame->pc - !(frame->flags & SWV_FRAME_EXACT_PC);
    size_t length;
    if (address >= (uintptr_t)undescribed_leaf && address < (uintptr_t)undescribed_leaf_end)
        return (uintptr_t)undescribed_leaf;
    swv_function_range(address, &start, &length);
    return start;
}

static uintptr_t only_caller(uintptr_t function)
{
    const void *const calls[][2] = {{leaf, with_registers},
                                    {undescribed_leaf, with_registers},
                                    {with_registers, with_alloca},
                                    {with_alloca, with_large_frame},
                                    {with_large_frame, ordinary},
                                    {subject_throw, throws},
                                    {work, drive}};
    for (size_t i = 0; i < ARRAY_LENGTH(calls); i++)
        if ((uintptr_t)calls[i][0] == function)
            return (uintptr_t)calls[i][1];
    return 0;
}

static bool is_true(const struct frames *frames)
{
    bool reached_work = function_of(frames->at) == (uintptr_t)drive;
    for (int i = 0; i + 1 < frames->count; i++) {
        uintptr_t function = function_of(&frames->at[i]), caller = only_caller(function);
        if (caller && function_of(&frames->at[i + 1]) != caller)
            return false;
        reached_work |= function == (uintptr_t)work || function == (uintptr_t)arm ||
                        function == (uintptr_t)fiber_main;
    }
    return end_of(frames) == SWV_END_ROOT ? reached_work : work != ordinary;
}

static void sample(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    if ((!walk_every_way(context, &seen) || !is_true(&seen)) && !wrong++)
        first_wrong = seen;
    whole += end_of(&seen) == SWV_END_ROOT;
    in_leaf += function_of(seen.at) == (uintptr_t)leaf;
    in_undescribed += function_of(seen.at) == (uintptr_t)undescribed_leaf;
    samples++;
    armed = false;
}

static void interrupt(void (*function)(void))
{
    samples = whole = wrong = in_leaf = in_undescribed = 0;
    work = function;
    handle(SIGALRM, sample, SA_RESTART);
    drive();
    for (int i = 0; wrong && i < first_wrong.count; i++)
        print_message("%#zx in %#zx\n", first_wrong.at[i].pc, function_of(&first_wrong.at[i]));
    print_message("%d of %d whole\n", whole, samples);
    assert_int_equal(wrong, 0);
    assert_true(whole > 0);
}

static void every_caller_appears_exactly_once(void **state)
{
    (void)state;
    interrupt(ordinary);
    assert_int_equal(whole, SAMPLES);
    assert_true(in_leaf > 0 && in_undescribed > 0);
}

static void stack_switches_are_right_or_marked(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("the sanitizer replaces these functions with its own");
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = fiber_stack, .ss_size = sizeof fiber_stack};
    makecontext(&fiber, fiber_main, 0);
    interrupt(jumps);
    interrupt(throws);
    interrupt(switches);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_caller_appears_exactly_once),
                                       cmocka_unit_test(stack_switches_are_right_or_marked)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
