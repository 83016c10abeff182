/* Scenarios in which the host counts on the size of its stacks, or of its address space. */
#include "tests/runtime/sampler/host/host.h"

#include <setjmp.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>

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
    {"wide-limit", fills_a_wide_limit, NULL},
    {"narrow-limit", fills_a_narrow_limit, NULL},
    {0}};
