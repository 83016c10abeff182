/*
 * Checked reads, and when they are loads that recover, in a program that calls swv_fault_recover
 * from its own handler. Each test has a process of its own, since what a process learns is kept.
 */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include <stackweave/stackweave.h>

#include "base/memory.h"
#include "base/recovery.h"
#include "tests/base/hazards.h"
#include "tests/support/test.h"

#define STACK_BYTES ((size_t)256 << 10)

typedef bool read_fn(struct swvi_memory *memory, void *to, uintptr_t from, size_t length);

static uint8_t *hole;
static volatile int recovered, not_recovered;

/* The test's own faults are all in the hole, which this mends. */
static void on_fault(int number, siginfo_t *info, void *context)
{
    if (swv_fault_recover(number, info, context)) {
        recovered++;
        return;
    }
    CHECK(++not_recovered < 10);
    mprotect(hole, 1, PROT_READ);
}

static void handle_faults(unsigned flags)
{
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = (int)flags};
    CHECK(sigaction(SIGSEGV, &action, NULL) == 0 && sigaction(SIGBUS, &action, NULL) == 0);
}

static void turn_recovery_on(void)
{
    handle_faults(SA_SIGINFO | SA_ONSTACK);
    CHECK(swv_fault_recovery_declare() == 0);
}

static bool can_read(read_fn *read, const void *from)
{
    uint64_t word;
    return read(&(struct swvi_memory){0}, &word, (uintptr_t)from, sizeof word);
}

/* Reads on both sides of the hole's edge, and says whether that made a load fault. */
static bool reads_by_loads(void)
{
    int before = recovered;
    CHECK(can_read(swvi_read, hole - 8) && !can_read(swvi_read, hole));
    CHECK(!can_read(swvi_read_wild, hole) && !not_recovered);
    return recovered > before;
}

#define LONGEST_SPAN 170

/* Returns how many of the reads failed. */
static int check_every_span(read_fn *read)
{
    int failed = 0;
    for (size_t back = 0; back <= LONGEST_SPAN; back++) {
        for (size_t length = 0; length <= LONGEST_SPAN;
             length += length < 26 || length < back ? 1 : 21) {
            uint8_t bytes[LONGEST_SPAN + 2] = {0};
            bool done = read(&(struct swvi_memory){0}, bytes + 1, (uintptr_t)hole - back, length);
            CHECK(done == (length <= back));
            CHECK(!done || memcmp(bytes + 1, hole - back, length) == 0);
            CHECK(bytes[0] == 0 && bytes[length + 1] == 0);
            failed += !done;
        }
    }
    return failed;
}

static void reads_up_to_a_hole_in_every_way(void)
{
    check_every_span(swvi_read);
    check_every_span(swvi_read_wild);
    turn_recovery_on();
    int failed = check_every_span(swvi_read) + check_every_span(swvi_read_wild);
    CHECK(recovered == failed && !not_recovered);
}

static void recovers_from_every_kind_of_fault(void)
{
    const void *addresses[] = {hole, make_bus_error(), (void *)0x00adbeefdeadbee8,
                               (void *)-(uintptr_t)8192};
    sigset_t before = {0}, after = {0};
    sigaddset(&before, SIGUSR1);
    sigprocmask(SIG_SETMASK, &before, NULL);
    turn_recovery_on();
    errno = EDOM;
    for (int i = 0; i < (int)ARRAY_LENGTH(addresses); i++)
        CHECK(!can_read(swvi_read_wild, addresses[i]) && recovered == i + 1);
    CHECK(errno == EDOM);
    sigprocmask(SIG_BLOCK, NULL, &after);
    CHECK(before.__val[0] == after.__val[0]);
}

static void leaves_other_signals_alone(void)
{
    turn_recovery_on();
    CHECK(*(volatile uint8_t *)hole == 0 && not_recovered == 1);

    /* A signal that was sent can arrive while the pc is at one of our loads. */
    ucontext_t context = {0};
    uintptr_t *pc = (uintptr_t *)swvi_context_pc(&context);
    *pc = (uintptr_t)swvi_recovery->copy;
    CHECK(!swv_fault_recover(SIGSEGV, &(siginfo_t){.si_code = SI_USER}, &context));
    CHECK(!swv_fault_recover(SIGSEGV, &(siginfo_t){.si_code = SI_TKILL}, &context));
    CHECK(!swv_fault_recover(SIGBUS, &(siginfo_t){.si_code = BUS_MCEERR_AO}, &context));
    CHECK(!swv_fault_recover(SIGTRAP, &(siginfo_t){.si_code = TRAP_TRACE}, &context));
    CHECK(!swv_fault_recover(SIGSEGV, NULL, NULL) && *pc == (uintptr_t)swvi_recovery->copy);
    CHECK(swv_fault_recover(SIGSEGV, &(siginfo_t){.si_code = SEGV_MAPERR}, &context));
}

static void declares_only_handlers_that_can_recover(void)
{
    CHECK(swv_fault_recovery_declare() == -EINVAL);
    handle_faults(0);
    CHECK(swv_fault_recovery_declare() == -EINVAL);
    handle_faults(SA_SIGINFO | SA_RESETHAND);
    CHECK(swv_fault_recovery_declare() == -EINVAL);
    handle_faults(SA_SIGINFO);
    CHECK(!reads_by_loads());
    CHECK(swv_fault_recovery_declare() == 0 && reads_by_loads());
}

static void loads_only_while_a_fault_would_reach_us(void)
{
    static const int numbers[] = {SIGSEGV, SIGBUS};
    turn_recovery_on();
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, numbers[i]);
        sigprocmask(SIG_BLOCK, &set, NULL);
        CHECK(!reads_by_loads());
        sigprocmask(SIG_UNBLOCK, &set, NULL);
        CHECK(reads_by_loads());
        signal(numbers[i], SIG_DFL);
        CHECK(!reads_by_loads());
        handle_faults(SA_SIGINFO | SA_RESETHAND);
        CHECK(!reads_by_loads());
        handle_faults(SA_SIGINFO);
        CHECK(reads_by_loads());
    }
}

static uint64_t calls_to_read(read_fn *read, const void *from)
{
    uint64_t before = swvi_system_calls;
    CHECK(can_read(read, from));
    return swvi_system_calls - before;
}

/* Kept answers run out by the clock, which a busy machine may let happen at any read. */
static void wait_for_kept_answers(void)
{
    for (int tries = 0; calls_to_read(swvi_read, hole - 8) != 1; tries++)
        CHECK(tries < 100);
}

static void asks_in_full_unless_all_is_as_before(void)
{
    turn_recovery_on();
    wait_for_kept_answers();
    CHECK(!can_read(swvi_read_wild, hole) && calls_to_read(swvi_read, hole - 8) == 4);
    wait_for_kept_answers();
    CHECK(calls_to_read(swvi_read_wild, &hole) == 4);
    wait_for_kept_answers();
    usleep(120000);
    CHECK(calls_to_read(swvi_read, hole - 8) == 4);
}

/* A load from the hole would now kill the process. */
static void relies_on_kept_answers_for_familiar_pages_only(void)
{
    static read_fn *const reads[] = {swvi_read, swvi_read_wild};
    for (size_t i = 0; i < 2 * ARRAY_LENGTH(reads); i++) {
        turn_recovery_on();
        wait_for_kept_answers();
        signal(SIGSEGV, SIG_DFL);
        CHECK(!can_read(reads[i / 2], i % 2 ? hole : hole - 4));
    }
}

static void installs_in_front_of_the_hosts_handler(void)
{
    handle_faults(SA_SIGINFO);
    CHECK(swv_fault_recovery_install() == 0 && swvi_recovery_ask() == ANSWER_YES);
    check_every_span(swvi_read_wild);
    CHECK(!recovered && !not_recovered);
    CHECK(*(volatile uint8_t *)hole == 0 && not_recovered == 1);
}

static char *map_stack(void)
{
    char *stack =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(stack != MAP_FAILED);
    return stack;
}

static void expect_no_loads(void *unused)
{
    (void)unused;
    CHECK(!reads_by_loads());
}

static stack_t alternate;

/* From another stack, a fault would begin again at the top of this one, over this very frame. */
static void on_alternate_stack(int number)
{
    (void)number;
    CHECK(reads_by_loads());
    swvi_call_on_stack(NULL, expect_no_loads, map_stack() + STACK_BYTES);
    swvi_call_on_stack(NULL, expect_no_loads,
                       (char *)alternate.ss_sp + (swvi_recovery->fault_room & ~(size_t)15));
}

static void loads_only_where_a_fault_has_room(void)
{
    turn_recovery_on();
    swvi_call_on_stack(NULL, expect_no_loads, map_stack() + STACK_BYTES);
    alternate = (stack_t){.ss_sp = map_stack(), .ss_size = swvi_recovery->fault_room - 16};
    CHECK(sigaltstack(&alternate, NULL) == 0 && !reads_by_loads());
    alternate.ss_size = STACK_BYTES;
    CHECK(sigaltstack(&alternate, NULL) == 0 && reads_by_loads());
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_handler = on_alternate_stack, .sa_flags = SA_ONSTACK}, NULL);
    CHECK(raise(SIGUSR1) == 0 && recovered == 4);
}

static void use_up_alternate_stack(int number)
{
    (void)number;
    char *near_end = (char *)alternate.ss_sp + swvi_recovery->fault_room - 64;
    volatile char *filler = alloca((size_t)((char *)__builtin_frame_address(0) - near_end));
    filler[0] = 0;
    CHECK(swvi_recovery_ask() == ANSWER_NO && !filler[0]);
}

/* The thread's own stack has room under such a stack, but the kernel will not use it. */
static void minds_an_alternate_stack_that_is_a_local_variable(void)
{
    char stack[STACK_BYTES / 4];
    alternate = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    CHECK(sigaltstack(&alternate, NULL) == 0);
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_handler = use_up_alternate_stack, .sa_flags = SA_ONSTACK},
              NULL);
    turn_recovery_on();
    wait_for_kept_answers();
    CHECK(raise(SIGUSR1) == 0);
}

/* With no kernel's copy, only a load could succeed in reading the wild address. */
static void expect_wild_reads_to_fail(void)
{
    CHECK(!can_read(swvi_read_wild, hole - 8) && !can_read(swvi_read_stack, hole - 8));
    CHECK(can_read(swvi_read, hole - 8));
    turn_recovery_on();
    CHECK(can_read(swvi_read_wild, hole - 8) && can_read(swvi_read_stack, hole - 8));
}

static void fails_a_read_that_the_kernel_refuses(void)
{
    swvi_recovery->began_filtered = true;
    filter_call(SYS_process_vm_readv, SECCOMP_RET_ERRNO | ENOSYS);
    expect_wild_reads_to_fail();
}

static void asks_a_new_sandbox_for_no_copy(void)
{
    CHECK(can_read(swvi_read_wild, hole - 8));
    swvi_recovery->began_filtered = false; /* even if the tests run in a container */
    filter_call(SYS_process_vm_readv, SECCOMP_RET_KILL_PROCESS);
    expect_wild_reads_to_fail();
}

static void asks_a_container_for_copies_until_recovery_is_on(void)
{
    swvi_recovery->began_filtered = true;
    filter_call(SYS_reboot, SECCOMP_RET_ERRNO | EPERM);
    CHECK(can_read(swvi_read_wild, hole - 8));
    turn_recovery_on();
    signal(SIGSEGV, SIG_DFL);
    filter_call(SYS_process_vm_readv, SECCOMP_RET_KILL_PROCESS);
    CHECK(!can_read(swvi_read_wild, hole - 8));
}

static void walk_a_fiber(void)
{
    volatile char pages[3 * PROBE_UNIT];
    swv_native_frame frames[8];
    pages[0] = 0;
    int count = swv_unwind(NULL, frames, 8);
    CHECK(count >= 2 && frames[count - 1].end == SWV_END_ROOT && !pages[0]);
}

static void walks_an_unknown_stack_without_copies(void)
{
    ucontext_t fiber, home;
    if (!EMULATED)
        filter_call(SYS_process_vm_readv, SECCOMP_RET_KILL_PROCESS);
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = map_stack(), .ss_size = STACK_BYTES};
    fiber.uc_link = &home;
    makecontext(&fiber, walk_a_fiber, 0);
    CHECK(swapcontext(&home, &fiber) == 0);
}

static uintptr_t stale_address;

static REAL_FRAME int note_return_address(void)
{
    stale_address = (uintptr_t)__builtin_extract_return_addr(__builtin_return_address(0));
    return 0;
}

/* Scans from code that nothing describes, and counts the frames at the address of a past call. */
static int scan_from_stale_address(void)
{
    static char buffer[SWV_CAPTURE_BYTES(4)];
    uintptr_t *words = (uintptr_t *)map_stack();
    words[0] = stale_address;
    ucontext_t context = {0};
    *(uintptr_t *)swvi_context_reg(&context, ARCH_RA) = stale_address;
    *(uintptr_t *)swvi_context_reg(&context, ARCH_SP) = (uintptr_t)words;
    *(uintptr_t *)swvi_context_pc(&context) = (uintptr_t)map_stack() + 1024;
    const swv_stack *stack;
    swv_capture_options options = {.size = sizeof options, .max_scan = 1};
    CHECK(swv_capture(&context, &options, buffer, sizeof buffer, &stack) >= 1);
    int count = 0;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));)
        count += frame->pc == stale_address;
    return count;
}

/* As if another thread's dlclose came between the reads of the library's code and of its headers.
 */
static void reads_the_library_of_a_stale_address_as_wild(void)
{
    void *library = dlopen(TEST_LIB_DIR "/libplugin-24-sha1.so", RTLD_NOW);
    int (*call)(int (*)(void)) = (int (*)(int (*)(void)))dlsym(library, "plugin_call");
    Dl_info info;
    CHECK(call && dladdr((void *)call, &info));
    call(note_return_address);
    turn_recovery_on();
    CHECK(scan_from_stale_address() == 1);
    CHECK(mprotect(info.dli_fbase, 1, PROT_NONE) == 0);
    CHECK(scan_from_stale_address() == 0 && !not_recovered);
}

/* Answers as qemu-user did before 2022: an invalid `how` fails before the set is read. */
static void answer_invalid_how_first(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_rt_sigprocmask, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
        BPF_JUMP(BPF_JMP | BPF_JGT, SIG_SETMASK, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    install_filter(code, ARRAY_LENGTH(code));
    CHECK(syscall(SYS_rt_sigprocmask, -1, hole, NULL, KERNEL_SIGSET_SIZE) < 0 && errno == EINVAL);
}

static void replaces_a_probe_that_passes_every_page(void)
{
    answer_invalid_how_first();
    check_every_span(swvi_read);
    CHECK(!swvi_probe((uintptr_t)make_bus_error()));
    uint64_t calls = swvi_system_calls;
    CHECK(swvi_probe((uintptr_t)map_stack()) && swvi_system_calls == calls + 1);
}

static void reads_nothing_if_no_probe_works(void)
{
    answer_invalid_how_first();
    filter_call(SYS_futex, SECCOMP_RET_ERRNO | EAGAIN);
    CHECK(!can_read(swvi_read, hole));
}

struct scenario {
    void (*run)(void);
    bool needs_seccomp;
};

static void run_in_child(void **state)
{
    const struct scenario *scenario = *state;
    if (scenario->needs_seccomp && EMULATED)
        skip_because("the emulator has no seccomp");
    pid_t child = fork();
    if (child == 0) {
        signal(SIGSEGV, SIG_DFL);
        signal(SIGBUS, SIG_DFL);
        signal(SIGSYS, SIG_DFL);
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
        hole = make_hole();
        scenario->run();
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

#define TEST(function, needs_seccomp)                                                     \
    {                                                                                     \
        .name = #function, .test_func = run_in_child, .initial_state = &(struct scenario) \
        {                                                                                 \
            function, needs_seccomp                                                       \
        }                                                                                 \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(reads_up_to_a_hole_in_every_way, false),
        TEST(recovers_from_every_kind_of_fault, false),
        TEST(leaves_other_signals_alone, false),
        TEST(declares_only_handlers_that_can_recover, false),
        TEST(loads_only_while_a_fault_would_reach_us, false),
        TEST(asks_in_full_unless_all_is_as_before, false),
        TEST(relies_on_kept_answers_for_familiar_pages_only, false),
        TEST(installs_in_front_of_the_hosts_handler, false),
        TEST(loads_only_where_a_fault_has_room, false),
        TEST(minds_an_alternate_stack_that_is_a_local_variable, false),
        TEST(fails_a_read_that_the_kernel_refuses, true),
        TEST(asks_a_new_sandbox_for_no_copy, true),
        TEST(asks_a_container_for_copies_until_recovery_is_on, true),
        TEST(walks_an_unknown_stack_without_copies, false),
        TEST(reads_the_library_of_a_stale_address_as_wild, false),
        TEST(replaces_a_probe_that_passes_every_page, true),
        TEST(reads_nothing_if_no_probe_works, true),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
