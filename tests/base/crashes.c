/*
 * A real crash must leave the core that it would have left without us. A core holds the signal and
 * the registers of the last delivery, and the first delivery comes before any handler has run. So
 * the host traces a child of its own, and compares the two.
 */
#include <elf.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "tests/base/faulting_host.h"

/* The child raises this when the faults that it recovers from are over. */
#define ABOUT_TO_CRASH SIGWINCH

struct delivery {
    siginfo_t info;
    struct user_regs_struct regs;
};

static void read_hole(void)
{
    (void)*(volatile uint8_t *)make_hole();
}

static void read_past_file(void)
{
    (void)*(volatile uint8_t *)make_bus_error();
}

static void call_hole(void)
{
    ((void (*)(void))make_hole())();
}

static NOINLINE int recurse(int depth)
{
    volatile char room[512];
    room[0] = (char)depth;
    return depth < 0 ? 0 : recurse(depth + 1) + room[0];
}

static void overflow_stack(void)
{
    recurse(0);
}

static void send_signal(void)
{
    kill(getpid(), SIGSEGV);
}

static _Noreturn void run_child(void (*crash)(void))
{
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0);
    CHECK(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
    start();
    expect_recovery();
    raise(ABOUT_TO_CRASH);
    crash();
    _exit(0);
}

static struct delivery delivery_to(pid_t child)
{
    struct delivery delivery = {0};
    struct iovec regs = {&delivery.regs, sizeof delivery.regs};
    CHECK(ptrace(PTRACE_GETSIGINFO, child, NULL, &delivery.info) == 0);
    CHECK(ptrace(PTRACE_GETREGSET, child, (void *)NT_PRSTATUS, &regs) == 0);
#ifdef __x86_64__
    delivery.regs.orig_rax = 0; /* the kernel's note of a system call, and no register */
#endif
    return delivery;
}

static void expect_same_death(void (*crash)(void), int number)
{
    pid_t child = fork();
    if (child == 0)
        run_child(crash);
    struct delivery first = {0}, last = {0};
    int status, deliveries = 0, loads_before = 0;
    for (bool crashing = false; waitpid(child, &status, 0) == child && WIFSTOPPED(status);) {
        crashing |= WSTOPSIG(status) == ABOUT_TO_CRASH;
        if (crashing && WSTOPSIG(status) == number) {
            last = delivery_to(child);
            if (!deliveries++) {
                first = last;
                loads_before = *loads_of_all;
            }
        }
        /* The faults of a sample could not be told from the crash. */
        long passed = crashing && WSTOPSIG(status) == SIGURG ? 0 : WSTOPSIG(status);
        CHECK(ptrace(PTRACE_CONT, child, NULL, (void *)passed) == 0);
    }
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == number && deliveries);
    CHECK(first.info.si_code == last.info.si_code && first.info.si_addr == last.info.si_addr);
    CHECK(memcmp(&first.regs, &last.regs, sizeof first.regs) == 0);
    /* Under catch, the report's capture has recovered from faults of its own in between. */
    CHECK(sampled || *loads_of_all > loads_before);
}

void crash_in_every_way(void)
{
    expect_same_death(read_hole, SIGSEGV);
    expect_same_death(read_past_file, SIGBUS);
    expect_same_death(call_hole, SIGSEGV);
    expect_same_death(overflow_stack, SIGSEGV);
    expect_same_death(send_signal, SIGSEGV);
}
