/* Scenarios of signals, and of the stacks that they arrive on. */
#include "tests/runtime/sampler/host/host.h"

#include <poll.h>
#include <sys/auxv.h>
#include <ucontext.h>

/* Its unwind data points far past the stack, so every walk has a read that fails. */
static REAL_FRAME void watch_errno(volatile int *error)
{
    __asm__ volatile(".cfi_adjust_cfa_offset 0x70000000" ::: "memory");
    for (int i = 0; i < 200000 && *error == EDOM; i++)
        __asm__ volatile("");
    __asm__ volatile(".cfi_adjust_cfa_offset -0x70000000" ::: "memory");
}

static void keeps_errno(void)
{
    FOR_CPU_MS(100)
    {
        errno = EDOM;
        watch_errno(&errno);
        CHECK(errno == EDOM);
    }
}

static void *echo(void *ends)
{
    const int *fds = ends;
    for (char byte; read(fds[0], &byte, 1) == 1;)
        CHECK(write(fds[3], &byte, 1) == 1);
    return NULL;
}

static REAL_FRAME void never_retries(void)
{
    int fds[4];
    char byte = 0;
    CHECK(pipe(fds) == 0 && pipe(fds + 2) == 0);
    pthread_t thread = start_thread(echo, fds);
    for (int i = 0; i < 500; i++) {
        spin(1000000); /* long enough for the perf event to stay on */
        CHECK(ppoll(NULL, 0, &(struct timespec){.tv_nsec = 1000}, NULL) == 0);
        CHECK(nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL) == 0);
        CHECK(write(fds[1], &byte, 1) == 1 && read(fds[2], &byte, 1) == 1);
    }
    close(fds[1]);
    pthread_join(thread, NULL);
}

static REAL_FRAME void sleeps(void)
{
    CHECK(nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL) == 0);
}

static REAL_FRAME void in_fiber(void)
{
    burn(80);
}

/* Smaller than any signal frame. */
static void small_fiber(void)
{
    static ucontext_t back, fiber;
    getcontext(&fiber);
    fiber.uc_stack = guarded_stack(SANITIZED ? 64 * 1024 : 768);
    fiber.uc_link = &back;
    makecontext(&fiber, in_fiber, 0);
    CHECK(swapcontext(&back, &fiber) == 0);
}

static void small_fiber_after_own_alternate_stack(void)
{
    stack_t own = guarded_stack(64 * 1024);
    CHECK(sigaltstack(&own, NULL) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
    CHECK(sigaltstack(NULL, &own) == 0 && own.ss_flags == SS_DISABLE);
    if (EMBEDDED)
        burn(30); /* it takes a tick to notice */
    small_fiber();
}

static stack_t own_stack;

/* The kernel saves them in the signal frame only once they are in use. */
static void use_widest_registers(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        __asm__ volatile("vpternlogd $0xff, %zmm31, %zmm31, %zmm31");
#endif
}

/* Room for the kernel's frame, and 512 bytes for us. */
static void install_small_stack(void)
{
    size_t frame = getauxval(AT_MINSIGSTKSZ);
    own_stack = guarded_stack((frame ? frame : 5120) + (SANITIZED ? 64 * 1024 : 512));
    CHECK(sigaltstack(&own_stack, NULL) == 0);
}

static REAL_FRAME void small_alternate_stack(void)
{
    stack_t now;
    use_widest_registers();
    burn(80);
    CHECK(sigaltstack(NULL, &now) == 0 && now.ss_sp == own_stack.ss_sp);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

/* The kernel accepts this one, though its frame may not fit. */
static REAL_FRAME void *on_tiny_alternate_stack(void *unused)
{
    stack_t tiny = guarded_stack(2048);
    if (sigaltstack(&tiny, NULL) == 0) {
        stack_t seen;
        CHECK(sigaltstack(NULL, &seen) == 0 && seen.ss_sp == tiny.ss_sp);
        pid_t child = fork();
        burn(40);
        if (child == 0)
            _exit(0);
        wait_for_success(child);
    }
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    return unused;
}

static void tiny_alternate_stack(void)
{
    run_threads(1, on_tiny_alternate_stack);
}

static REAL_FRAME void read_clock(void)
{
    struct timespec now;
    FOR_CPU_MS(100)
    for (int i = 0; i < 2000; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

static REAL_FRAME void inner_handler(int number)
{
    (void)number;
    read_clock();
}

static REAL_FRAME void outer_handler(int number)
{
    (void)number;
    raise(SIGUSR2);
}

static REAL_FRAME void nested_handlers(void)
{
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE},
                NULL); /* a sanitizer's, where none is sampled */
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = outer_handler}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = inner_handler, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGUSR1);
}

const struct scenario signal_scenarios[] = {
    {"errno", keeps_errno, NULL},
    {"no-eintr", never_retries, NULL},
    {"sleeps", sleeps, NULL},
    {"small-fiber", small_fiber, NULL},
    {"disables-alternate-stack", small_fiber_after_own_alternate_stack, NULL},
    {"small-alternate-stack", small_alternate_stack, install_small_stack},
    {"tiny-alternate-stack", tiny_alternate_stack, NULL},
    {"nested-handlers", nested_handlers, NULL},
    {0}};
