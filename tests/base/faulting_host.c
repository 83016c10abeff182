/*
 * faulting_host SCENARIO embedded|record|catch: a host whose captures read a page that is there and
 * one that is not. It forbids itself process_vm_readv on pain of death, so only a load can read the
 * first page, and then the same load has faulted on the second. It exits with 0 if it is unharmed.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <stackweave/stackweave.h>

#include "tests/base/faulting_host.h"

#define CAPTURES 20
#define STACK_BYTES ((size_t)128 << 10)

static uint8_t *hole, *bus_error;
static volatile bool spares_holes;
static bool embedded;
bool sampled;
static __thread volatile int captures, loads, wrong, to_send;
_Atomic int *loads_of_all;

static int read_around_hole(swv_walk *walk, void *user)
{
    (void)user;
    uint8_t byte = 0;
    bool loaded = swv_walk_read_wild(walk, &byte, (uintptr_t)hole - 1, 1);
    wrong += loaded && byte != 255;
    wrong += !spares_holes && (swv_walk_read_wild(walk, &byte, (uintptr_t)hole, 1) ||
                               swv_walk_read(walk, &byte, (uintptr_t)bus_error, 1));
    loads += loaded;
    *loads_of_all += loaded;
    if (to_send)
        wrong += raise(to_send) != 0;
    to_send = 0;
    captures++;
    return 0;
}

/* Waits for samples if there is a sampler. Returns whether the captures read by loads. */
static bool samples_load(void)
{
    for (int turn = 0; sampled && turn < 2; turn++) {
        captures = loads = 0;
        while (captures < CAPTURES)
            continue;
    }
    CHECK(!wrong);
    return loads >= CAPTURES - 1;
}

static bool own_capture_loads(void)
{
    char buffer[SWV_CAPTURE_BYTES(16)];
    const swv_stack *stack;
    int before = loads;
    CHECK(swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) > 0 && !wrong);
    return loads > before;
}

void expect_recovery(void)
{
    CHECK(own_capture_loads() && (!sampled || samples_load()));
}

void start(void)
{
    swv_sampler *sampler;
    if (embedded)
        CHECK(swv_fault_recovery_install() == 0 && swv_sampler_start(NULL, &sampler) == 0);
    filter_call(SYS_process_vm_readv, SECCOMP_RET_KILL_PROCESS);
}

/* The host faults on purpose, as a collector's barrier does, on this page alone. */
static uint8_t *guarded;
static volatile int host_faults;

static void on_host_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    CHECK(number == SIGSEGV && info->si_addr == guarded);
    host_faults++;
    mprotect(guarded, 1, PROT_READ);
}

static void handle_faults(int flags)
{
    struct sigaction action = {.sa_sigaction = on_host_fault, .sa_flags = SA_SIGINFO | flags};
    CHECK(sigaction(SIGSEGV, &action, NULL) == 0 && sigaction(SIGBUS, &action, NULL) == 0);
}

static void fault_on_purpose(void)
{
    for (int i = 0; i < 1000; i++) {
        int before = host_faults;
        CHECK(mprotect(guarded, 1, PROT_NONE) == 0);
        CHECK(*(volatile uint8_t *)guarded == 0 && host_faults == before + 1);
    }
}

static void with_no_handler(void)
{
    start();
    expect_recovery();
}

static void with_own_handler(void)
{
    handle_faults(0);
    start();
    expect_recovery();
    fault_on_purpose();
    expect_recovery();
}

static void *block_faults(void *everything)
{
    sigset_t set, after;
    sigemptyset(&set);
    sigaddset(&set, SIGSEGV);
    sigaddset(&set, SIGBUS);
    if (everything) {
        sigfillset(&set);
        sigdelset(&set, SIGURG);
    }
    CHECK(!embedded || swv_sampler_thread_attach() == 0);
    CHECK(pthread_sigmask(SIG_SETMASK, &set, NULL) == 0);
    own_capture_loads();
    CHECK(!sampled || samples_load());

    /* A signal that is sent must stay pending, whatever a sample does with the mask. */
    CHECK(raise(SIGSEGV) == 0);
    samples_load();
    CHECK(sigtimedwait(&set, NULL, &(struct timespec){0}) == SIGSEGV);
    /* So must one that comes in the middle of a sample. */
    to_send = sampled ? SIGBUS : 0;
    samples_load();
    CHECK(!sampled || sigtimedwait(&set, NULL, &(struct timespec){0}) == SIGBUS);

    CHECK(pthread_sigmask(SIG_UNBLOCK, &set, &after) == 0);
    CHECK(sigismember(&after, SIGSEGV) && sigismember(&after, SIGBUS));
    expect_recovery();
    return NULL;
}

static void with_faults_blocked(void)
{
    pthread_t thread;
    start();
    block_faults(NULL);
    CHECK(pthread_create(&thread, NULL, block_faults, "everything") == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}

static void capture_in_handler(int number)
{
    (void)number;
    volatile uint64_t canary[64];
    for (size_t i = 0; i < 64; i++)
        canary[i] = i;
    CHECK(own_capture_loads());
    for (size_t i = 0; i < 64; i++)
        CHECK(canary[i] == i);
}

static void with_own_alternate_stack(void)
{
    stack_t stack = {.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES}, after;
    CHECK(sigaltstack(&stack, NULL) == 0);
    handle_faults(SA_ONSTACK);
    start();
    expect_recovery();
    fault_on_purpose();
    struct sigaction action = {.sa_handler = capture_in_handler, .sa_flags = SA_ONSTACK};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0);
    CHECK(sigaltstack(NULL, &after) == 0 && after.ss_sp == stack.ss_sp && !after.ss_flags);
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
    free(stack.ss_sp);
}

/* By the system call itself, which no hook sees. The handler must never get a fault of ours. */
static void replace_handler(void)
{
    uintptr_t action[4];
    CHECK(swvi_syscall(SYS_rt_sigaction, SIGSEGV, 0, (long)action, 8, 0, 0) == 0);
    action[0] = (uintptr_t)on_host_fault;
    CHECK(swvi_syscall(SYS_rt_sigaction, SIGSEGV, (long)action, 0, 8, 0, 0) == 0);
}

static void with_handler_replaced(void)
{
    start();
    expect_recovery();
    replace_handler();
    CHECK(!own_capture_loads() && (!sampled || !samples_load()));
    fault_on_purpose();
    CHECK(swv_fault_recovery_install() == 0);
    expect_recovery();
    fault_on_purpose();
}

/* No read fails until then, so nothing else has made the samples ask who handles faults. */
static void with_page_gone_too(void)
{
    spares_holes = true;
    start();
    expect_recovery();
    replace_handler();
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    CHECK(mprotect(hole - page, page, PROT_NONE) == 0);
    CHECK(!sampled || !samples_load());
}

static void *sleep_for_ever(void *unused)
{
    while (pause())
        continue;
    return unused;
}

static void with_thread_dump(void)
{
    pthread_t thread;
    start();
    CHECK(pthread_create(&thread, NULL, sleep_for_ever, NULL) == 0);
    int before = *loads_of_all, own_before = loads;
    CHECK(swv_crash_dump_threads(memfd_create("dump", MFD_CLOEXEC)) == 0);
    CHECK(loads > own_before && *loads_of_all - before > loads - own_before && !wrong);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"no-handler", with_no_handler},     {"own-handler", with_own_handler},
        {"blocked", with_faults_blocked},    {"alternate-stack", with_own_alternate_stack},
        {"replaced", with_handler_replaced}, {"dump", with_thread_dump},
        {"page-gone", with_page_gone_too},   {"crashes", crash_in_every_way}};
    CHECK(argc == 3);
    embedded = strcmp(argv[2], "embedded") == 0;
    sampled = strcmp(argv[2], "catch") != 0;
    loads_of_all = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    hole = make_hole();
    guarded = make_hole();
    bus_error = make_bus_error();
    swv_vm *vm;
    swv_vm_desc desc = {.size = sizeof desc, .name = "reader", .walk = read_around_hole};
    CHECK(swv_vm_register(&desc, &vm) == 0);
    for (size_t i = 0; i < ARRAY_LENGTH(scenarios); i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
