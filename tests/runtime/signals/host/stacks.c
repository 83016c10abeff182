/* Scenarios in which the host counts on the size of its stacks, or of its address space. */
#include "tests/runtime/sampler/host/host.h"

#include <limits.h>
#include <setjmp.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

/* More than any alternate stack of ours holds. */
#define MUCH_STACK (400 * 1024)

static __thread char *volatile raisers_frame;
static volatile sig_atomic_t handled;

static bool is_blocked(int number)
{
    sigset_t mask;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0);
    return sigismember(&mask, number);
}

/* NOLINTBEGIN(bugprone-signal-handler): its signals are raised, not asynchronous */
static REAL_FRAME void needs_own_stack(int number)
{
    volatile char room[MUCH_STACK];
    for (size_t i = sizeof room; i > 0; i -= 1024)
        room[i - 1] = 1;
    stack_t alternate;
    CHECK((uintptr_t)raisers_frame - (uintptr_t)&room[MUCH_STACK] < 64 * 1024);
    CHECK(sigaltstack(NULL, &alternate) == 0 && !(alternate.ss_flags & SS_ONSTACK));
    CHECK(is_blocked(number) && !is_blocked(SIGTERM));
    burn(20);
    handled++;
}
/* NOLINTEND(bugprone-signal-handler) */

static void set_onstack_handler(void)
{
    struct sigaction action = {.sa_handler = needs_own_stack, .sa_flags = SA_ONSTACK}, seen;
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && sigaction(SIGUSR1, NULL, &seen) == 0);
    CHECK(seen.sa_handler == needs_own_stack && !sigismember(&seen.sa_mask, SIGURG));
    CHECK((seen.sa_flags & (SA_ONSTACK | SA_SIGINFO | SA_RESTART)) == SA_ONSTACK);
}

static REAL_FRAME void *raises(void *number)
{
    raisers_frame = __builtin_frame_address(0);
    raise((int)(intptr_t)number);
    return NULL;
}

static REAL_FRAME void runs_onstack_handlers(void)
{
    burn(30); /* an embedded profiler lends this thread a stack at its second sample */
    raises((void *)SIGUSR1);
    CHECK(pthread_join(start_thread(raises, (void *)SIGUSR1), NULL) == 0);
    CHECK(handled == 2);
}

static void sets_onstack_handler_late(void)
{
    set_onstack_handler();
    runs_onstack_handlers();
}

static void raise_three(void)
{
    raise(SIGUSR1);
    raise(SIGUSR2);
    raise(SIGURG);
}

/* The kernel builds the second signal's frame on top of the first's, before either handler runs. */
static void takes_signals_together(void)
{
    sigset_t all, before;
    burn(30);
    set_onstack_handler();
    signal(SIGUSR2, needs_own_stack);
    signal(SIGURG, needs_own_stack);
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    raise_three();
    raisers_frame = __builtin_frame_address(0);
    CHECK(sigsuspend(&before) < 0 && handled == 3);
    raise_three();
    sigprocmask(SIG_SETMASK, &before, NULL);
    CHECK(handled == 6);
}

static void edits_its_context(int number, siginfo_t *info, void *context)
{
    CHECK(number == SIGALRM && info->si_code == SI_KERNEL);
    volatile double noise = 1.5;
    FOR_CPU_MS(3)
    noise = noise * 1.000001 + 3;
    sigaddset(&((ucontext_t *)context)->uc_sigmask, SIGTERM);
    handled++;
}

/* Samples write over the alternate stack meanwhile, so the registers must come back from the copy.
 */
static void returns_from_a_moved_frame(void)
{
    struct sigaction action = {.sa_sigaction = edits_its_context,
                               .sa_flags = (int)(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND)};
    burn(30);
    for (int round = 1; round <= 5; round++) {
        CHECK(sigaction(SIGALRM, &action, NULL) == 0);
        ualarm(2000, 0);
        double sum = 0;
        long turns = 0;
        for (; handled < round; turns++)
            sum += 0.5;
        CHECK(sum == 0.5 * (double)turns);
    }
    CHECK(is_blocked(SIGTERM));
    CHECK(sigaction(SIGALRM, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
}

#define HANDLER_USE 3000
#define AUTODISARM INT32_MIN /* SS_AUTODISARM, which glibc does not define */

static stack_t small_stack;
static sigjmp_buf way_out;
static enum {
    RETURNS,
    OPENS_SIGNALS,
    JUMPS
} manner;

/* It has room for one signal frame, this handler and its calls, but not for a second frame. */
static void set_small_stack(void)
{
    size_t frame = getauxval(AT_MINSIGSTKSZ);
    size_t size = (frame ? frame : 5120) + HANDLER_USE + (SANITIZED ? 64 * 1024 : 1024);
    small_stack = guarded_stack(size & -(size_t)16);
    CHECK(sigaltstack(&small_stack, NULL) == 0);
}

static REAL_FRAME void fills_its_stack(int number)
{
    static sigset_t none;
    volatile char room[HANDLER_USE];
    room[0] = (char)number;
    CHECK((size_t)((char *)__builtin_frame_address(0) - (char *)small_stack.ss_sp) <
          small_stack.ss_size);
    if (manner == OPENS_SIGNALS)
        sigprocmask(SIG_SETMASK, &none, NULL);
    burn(15);
    handled += room[0] == number;
    if (manner == JUMPS)
        siglongjmp(way_out, 1);
}

static REAL_FRAME void after_small_stack(void)
{
    burn(100);
}

static void computes_on_a_small_stack(void)
{
    set_small_stack();
    struct sigaction action = {.sa_handler = fills_its_stack, .sa_flags = SA_ONSTACK};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    for (manner = RETURNS; manner <= JUMPS; manner++)
        if (!sigsetjmp(way_out, 0))
            raise(SIGUSR1);
    sigprocmask(SIG_UNBLOCK, &(sigset_t){{1U << (SIGUSR1 - 1)}}, NULL);
    CHECK(handled == 3 && !is_blocked(SIGURG));
    after_small_stack();
    /* The kernel then has no alternate stack while the handler runs. An emulator lacks this flag.
     */
    small_stack.ss_flags = AUTODISARM;
    manner = OPENS_SIGNALS;
    if (sigaltstack(&small_stack, NULL) == 0)
        CHECK(raise(SIGUSR1) == 0 && handled == 4);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

/* Without SA_ONSTACK, also for the signals that we take on an alternate stack. */
static void keeps_handlers_off_its_small_stack(void)
{
    set_small_stack();
    const intptr_t numbers[] = {SIGURG, SIGSEGV, SIGBUS};
    for (int i = 0; i < 3; i++) {
        signal((int)numbers[i], needs_own_stack);
        raises((void *)numbers[i]);
    }
    CHECK(handled == 3);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

#define SMALL_BYTES (SANITIZED ? 64 * 1024 : 12 * 1024)
#define LARGE_BYTES (96 * 1024)

static stack_t own_stack;

static void set_own_stack(stack_t stack)
{
    own_stack = stack;
    CHECK(sigaltstack(&stack, NULL) == 0);
}

static void disable_own_stack(void)
{
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
}

static void on_stack(int number, sighandler_t handler)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    CHECK(sigaction(number, &action, NULL) == 0);
}

__attribute__((no_sanitize_address)) static REAL_FRAME void keeps_data_in_its_stack(void)
{
    volatile char *data = own_stack.ss_sp;
    for (size_t i = 0; i < own_stack.ss_size; i++)
        data[i] = 7;
    burn(20);
    for (size_t i = 0; i < own_stack.ss_size; i++)
        CHECK(data[i] == 7);
}

static REAL_FRAME void checks_its_stack(int number)
{
    stack_t seen;
    CHECK((size_t)((char *)__builtin_frame_address(0) - (char *)own_stack.ss_sp) <
          own_stack.ss_size);
    CHECK(sigaltstack(NULL, &seen) == 0 && seen.ss_flags == SS_ONSTACK);
    CHECK(seen.ss_sp == own_stack.ss_sp && seen.ss_size == own_stack.ss_size);
    CHECK(sigaltstack(&own_stack, NULL) < 0 && errno == EPERM);
    if (number == SIGUSR1)
        raise(SIGUSR2);
    handled++;
}

/* Without a profiler, only a handler with SA_ONSTACK writes on an alternate stack. */
static void uses_its_stack_between_signals(void)
{
    on_stack(SIGUSR1, checks_its_stack);
    on_stack(SIGUSR2, checks_its_stack);
    const size_t sizes[] = {SMALL_BYTES + 6 * 1024, LARGE_BYTES};
    for (int i = 0; i < 2; i++) {
        set_own_stack(guarded_stack(sizes[i]));
        keeps_data_in_its_stack();
        raise(SIGUSR1);
        keeps_data_in_its_stack();
    }
    CHECK(handled == 4);
    disable_own_stack();
}

/* What _FORTIFY_SOURCE makes of siglongjmp. */
_Noreturn void __longjmp_chk(sigjmp_buf place, int value);

static char *volatile handlers_frame;

/*
 * Each round must begin at the top of the stack again. A signal's frame is moved by a multiple of
 * its alignment, so where it lands depends by that much on where it arrived.
 */
static REAL_FRAME void jumps_with_checks(int number)
{
    const long alignment = 64;
    char *frame = __builtin_frame_address(0);
    if (!handlers_frame)
        handlers_frame = frame;
    CHECK(labs(frame - handlers_frame) <= alignment);
    __longjmp_chk(way_out, number);
}

static REAL_FRAME void jumps_out_of(stack_t stack)
{
    set_own_stack(stack);
    handlers_frame = NULL;
    for (volatile int round = 0; round < 3; round++)
        if (!sigsetjmp(way_out, 1))
            CHECK(raise(SIGUSR1) < 0);
    burn(30); /* one sample may still arrive on it */
    keeps_data_in_its_stack();
    disable_own_stack();
}

/* The jump is refused unless the kernel knows that the handler is on an alternate stack. */
__attribute__((no_sanitize_address)) static void jumps_down_from_its_stack(void)
{
    char memory[LARGE_BYTES];
    on_stack(SIGUSR1, jumps_with_checks);
    jumps_out_of((stack_t){.ss_sp = memory, .ss_size = SMALL_BYTES});
    jumps_out_of((stack_t){.ss_sp = memory, .ss_size = LARGE_BYTES});
}

/* It leaves 1.5 KiB: enough for abort, but not for a signal's frame or for a walk. */
static REAL_FRAME void gives_up_at_the_bottom(int number)
{
    size_t room = (size_t)((char *)__builtin_frame_address(0) - (char *)own_stack.ss_sp);
    volatile char *used = __builtin_alloca(room - 1536);
    used[0] = (char)number;
    if (used[0] == SIGSEGV)
        abort();
    _exit(3);
}

static int status_after(int number)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        set_own_stack(guarded_stack(12 * 1024));
        on_stack(number, gives_up_at_the_bottom);
        _exit(raise(number));
    }
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

static void gives_up_on_a_full_stack(void)
{
    int status = status_after(SIGSEGV);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    status = status_after(SIGBUS);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 3);
}

static volatile sig_atomic_t had_sigterm_blocked;

static void notes_its_mask(int number)
{
    (void)number;
    handled++;
    had_sigterm_blocked = is_blocked(SIGTERM); /* NOLINT(bugprone-signal-handler): it is safe */
}

/* It waits again if a second signal has come outside the wait. */
static bool blocks_sigterm_in_handler(const sigset_t *mask)
{
    bool blocked;
    do {
        handled = 0;
        CHECK((mask ? sigsuspend(mask) : pause()) < 0);
        blocked = had_sigterm_blocked;
    } while (handled != 1);
    return blocked;
}

/* A handler has the mask of the wait that it ends, and of no earlier wait. */
static void ends_a_masked_wait(void)
{
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGTERM);
    on_stack(SIGALRM, notes_its_mask);
    ualarm(5000, 5000);
    CHECK(blocks_sigterm_in_handler(&mask));
    CHECK(!blocks_sigterm_in_handler(NULL));
    ualarm(0, 0);
}

static ucontext_t fiber, scheduler;

static void yields(int number)
{
    volatile int kept = number;
    CHECK(swapcontext(&fiber, &scheduler) == 0); /* NOLINT(bugprone-signal-handler): raised */
    handled += kept == number;
}

static void is_preempted(void)
{
    raise(SIGUSR1);
    setcontext(&scheduler);
}

static void start_fiber(void)
{
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = guarded_stack(SMALL_BYTES);
    makecontext(&fiber, is_preempted, 0);
    CHECK(swapcontext(&scheduler, &fiber) == 0);
}

static void preempts_a_small_fiber(void)
{
    on_stack(SIGUSR1, yields);
    burn(30);
    start_fiber();
    burn(20);
    CHECK(swapcontext(&scheduler, &fiber) == 0 && handled == 1);
}

static void *kernels_stack(void)
{
    stack_t stack;
    CHECK(syscall(SYS_sigaltstack, NULL, &stack) == 0);
    return stack.ss_sp;
}

static void *resumes_fiber(void *cpu_ms_after)
{
    void *before = kernels_stack();
    CHECK(swapcontext(&scheduler, &fiber) == 0 && handled == 1);
    if (cpu_ms_after)
        burn((int)(intptr_t)cpu_ms_after);
    CHECK(kernels_stack() == before);
    return NULL;
}

static void migrate_fiber(void *cpu_ms_after)
{
    burn(30);
    start_fiber();
    CHECK(pthread_join(start_thread(resumes_fiber, cpu_ms_after), NULL) == 0);
}

static void migrates_in_onstack_handler(void)
{
    on_stack(SIGUSR1, yields);
    migrate_fiber(NULL);
}

/* We do not see this handler, so it takes a sample to put the thread's own stack back. */
static void migrates_in_plain_handler(void)
{
    signal(SIGUSR1, yields);
    migrate_fiber((void *)30);
}

static pthread_key_t last_key;

/* As AddressSanitizer does: in the last round of destructors, and past the hooks. */
static void unmaps_kernels_stack(void *value)
{
    uintptr_t round = (uintptr_t)value;
    stack_t old;
    if (round < PTHREAD_DESTRUCTOR_ITERATIONS) {
        pthread_setspecific(last_key, (void *)(round + 1));
        return;
    }
    CHECK(syscall(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, &old) == 0);
    if (old.ss_size)
        munmap(old.ss_sp, old.ss_size);
    handled++;
}

static void *has_destructor(void *unused)
{
    pthread_setspecific(last_key, (void *)1);
    burn(5);
    return unused;
}

static void frees_stacks_as_threads_end(void)
{
    CHECK(pthread_key_create(&last_key, unmaps_kernels_stack) == 0);
    for (int i = 0; i < 3; i++)
        CHECK(pthread_join(start_thread(has_destructor, NULL), NULL) == 0);
    CHECK(handled == 3);
}

static pthread_barrier_t all_started;

static void *idles(void *unused)
{
    pthread_barrier_wait(&all_started);
    for (;;)
        pause();
    return unused;
}

static REAL_FRAME void within_its_limit(void)
{
    burn(40);
}

/* The limit is a tenth over what the threads and the block need. */
static void fill_address_space(int count, size_t block)
{
    const size_t stack = (size_t)PTHREAD_STACK_MIN + 48 * 1024, page = (size_t)getpagesize();
    burn(30);
    usleep(100000); /* for an embedded profiler to have made its own allocations */
    rlim_t limit = ((rlim_t)status_kb("VmSize:") * 1024 + (stack + page) * count + block) / 10 * 11;
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){limit, RLIM_INFINITY}) == 0);
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, stack);
    pthread_barrier_init(&all_started, NULL, (unsigned)count + 1);
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&thread, &small, idles, NULL) == 0);
    pthread_barrier_wait(&all_started);
    within_its_limit();
    CHECK(mmap(NULL, block, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) == 0);
}

static void fills_a_wide_limit(void)
{
    fill_address_space(700, (size_t)900 << 20);
}

static void fills_a_narrow_limit(void)
{
    fill_address_space(700, (size_t)20 << 20);
}

const struct scenario stack_scenarios[] = {
    {"onstack-early", runs_onstack_handlers, set_onstack_handler},
    {"onstack-late", sets_onstack_handler_late, NULL},
    {"signals-together", takes_signals_together, NULL},
    {"moved-frame", returns_from_a_moved_frame, NULL},
    {"full-alternate-stack", computes_on_a_small_stack, NULL},
    {"unused-alternate-stack", keeps_handlers_off_its_small_stack, NULL},
    {"idle-alternate-stack", uses_its_stack_between_signals, NULL},
    {"checked-jump", jumps_down_from_its_stack, NULL},
    {"gives-up-on-full-stack", gives_up_on_a_full_stack, NULL},
    {"mask-of-wait", ends_a_masked_wait, NULL},
    {"preempted-fiber", preempts_a_small_fiber, NULL},
    {"migrates-onstack", migrates_in_onstack_handler, NULL},
    {"migrates-plain", migrates_in_plain_handler, NULL},
    {"frees-stacks", frees_stacks_as_threads_end, NULL},
    {"wide-limit", fills_a_wide_limit, NULL},
    {"narrow-limit", fills_a_narrow_limit, NULL},
    {0}};
