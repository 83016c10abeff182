#include "runtime/agent/filter.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/arch.h"
#include "base/util.h"

#define SOME_POINTER 0x10000
#define SOME_DESCRIPTOR 3
/* Such ids are negative, and filters often allow only the others. */
#define THREAD_CPU_CLOCK (-10)
#define PROCESS_CPU_CLOCK (-14)
#define THREAD_FLAGS 0x3d0f00 /* those of glibc */
#define READ_WRITE (PROT_READ | PROT_WRITE)

/* The calls of docs/safety.md, with the arguments that filters are known to look at. */
static const struct call {
    enum swvi_work work;
    int number;
    int arguments[4];
} calls[] = {
    {WORK_SAMPLING, SYS_rt_sigreturn, {0}},
    {WORK_SAMPLING, SYS_rt_sigprocmask, {SIG_BLOCK, SOME_POINTER, SOME_POINTER, 8}},
    {WORK_SAMPLING, SYS_rt_sigaction, {SIGSEGV, 0, SOME_POINTER, 8}},
    {WORK_SAMPLING, SYS_rt_sigpending, {SOME_POINTER, 8}},
    {WORK_SAMPLING, SYS_rt_sigtimedwait, {SOME_POINTER, SOME_POINTER, SOME_POINTER, 8}},
    {WORK_SAMPLING, SYS_rt_sigqueueinfo, {0, SIGURG, SOME_POINTER}},
    {WORK_SAMPLING, SYS_rt_tgsigqueueinfo, {0, 0, SIGURG, SOME_POINTER}},
    {WORK_SAMPLING, SYS_sigaltstack, {0, SOME_POINTER}},
    {WORK_SAMPLING, SYS_sigaltstack, {SOME_POINTER, 0}},
    {WORK_SAMPLING, SYS_clock_gettime, {THREAD_CPU_CLOCK, SOME_POINTER}},
    {WORK_SAMPLING, SYS_prctl, {PR_GET_NAME, SOME_POINTER}},
    {WORK_SAMPLING, SYS_prctl, {PR_GET_SECCOMP}},
    {WORK_SAMPLING, SYS_gettid, {0}},
    {WORK_SAMPLING, SYS_getpid, {0}},
    {WORK_SAMPLING, SYS_futex, {SOME_POINTER, FUTEX_WAKE, 1}},
    {WORK_SAMPLING, SYS_futex, {SOME_POINTER, FUTEX_WAIT, 1, SOME_POINTER}},
    {WORK_SAMPLING, SYS_timer_settime, {0, 0, SOME_POINTER}},
    {WORK_SAMPLING, SYS_timer_delete, {0}},
    {WORK_SAMPLING, SYS_mmap, {0, 4096, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS}},
    {WORK_SAMPLING, SYS_munmap, {SOME_POINTER, 4096}},

    {WORK_THREADS, SYS_prlimit64, {0, RLIMIT_AS, 0, SOME_POINTER}},
    {WORK_THREADS, SYS_timer_create, {THREAD_CPU_CLOCK, SOME_POINTER, SOME_POINTER}},
    {WORK_THREADS, SYS_mmap, {0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE}},
    {WORK_THREADS, SYS_tgkill, {0}},
    {WORK_THREADS, SYS_munlock, {SOME_POINTER, 4096}},
    {WORK_THREADS, SYS_mprotect, {SOME_POINTER, 4096, READ_WRITE}},

    {WORK_PROCESSES, SYS_socket, {AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK}},
    {WORK_PROCESSES, SYS_connect, {SOME_DESCRIPTOR, SOME_POINTER}},
    {WORK_PROCESSES, SYS_getsockopt, {SOME_DESCRIPTOR, SOL_SOCKET, SO_PEERCRED, SOME_POINTER}},
    {WORK_PROCESSES, SYS_sendmsg, {SOME_DESCRIPTOR, SOME_POINTER, MSG_NOSIGNAL}},
    {WORK_PROCESSES, SYS_memfd_create, {SOME_POINTER, MFD_CLOEXEC | MFD_ALLOW_SEALING}},
    {WORK_PROCESSES, SYS_fchmod, {SOME_DESCRIPTOR, 0600}},
    {WORK_PROCESSES, SYS_ftruncate, {SOME_DESCRIPTOR, 4096}},
    {WORK_PROCESSES, SYS_fcntl, {SOME_DESCRIPTOR, F_ADD_SEALS, F_SEAL_SHRINK}},
    {WORK_PROCESSES, SYS_mmap, {0, 4096, READ_WRITE, MAP_SHARED}},
    {WORK_PROCESSES, SYS_madvise, {SOME_POINTER, 4096, MADV_DONTFORK}},
    {WORK_PROCESSES, SYS_madvise, {SOME_POINTER, 4096, MADV_DONTDUMP}},
    {WORK_PROCESSES, SYS_madvise, {SOME_POINTER, 4096, MADV_WIPEONFORK}},
    {WORK_PROCESSES, SYS_close, {SOME_DESCRIPTOR}},
    {WORK_PROCESSES, SYS_clock_gettime, {PROCESS_CPU_CLOCK, SOME_POINTER}},
    {WORK_PROCESSES, SYS_getcwd, {SOME_POINTER, 4096}},
    {WORK_PROCESSES, SYS_sched_getaffinity, {0, 32, SOME_POINTER}},
};

/* What the wall clock's threads need besides all of the above. */
static const struct call watcher_calls[] = {
    {.number = SYS_clone3},
    {.number = SYS_rseq},
    {.number = SYS_set_robust_list},
    {.number = SYS_get_robust_list},
    {.number = SYS_close_range},
    {.number = SYS_exit},
    {.number = SYS_capget},
    {.number = SYS_prctl, .arguments = {PR_GET_SECUREBITS}},
    {.number = SYS_nanosleep},
    {.number = SYS_newfstatat},
    {.number = SYS_read, .arguments = {SOME_DESCRIPTOR}},
    {.number = SYS_openat, .arguments = {SOME_DESCRIPTOR, SOME_POINTER, O_RDONLY | O_CLOEXEC}},
    {.number = SYS_getdents64, .arguments = {SOME_DESCRIPTOR}},
    {.number = SYS_lseek, .arguments = {SOME_DESCRIPTOR}},
    {.number = SYS_madvise, .arguments = {SOME_POINTER, 4096, MADV_DONTNEED}},
    {.number = SYS_prctl, .arguments = {PR_SET_NAME, SOME_POINTER}},
};

/* What a thread needs on top of those to load the agent into a running process, and serve it. */
static const struct call guest_calls[] = {
    {.number = SYS_recvmsg, .arguments = {SOME_DESCRIPTOR}},
    {.number = SYS_sendto, .arguments = {SOME_DESCRIPTOR}},
    {.number = SYS_pread64, .arguments = {SOME_DESCRIPTOR}},
    {.number = SYS_process_vm_readv},
    {.number = SYS_clone, .arguments = {THREAD_FLAGS}},
    {.number = SYS_fstat, .arguments = {SOME_DESCRIPTOR}},
    {.number = SYS_brk},
    {.number = SYS_mremap},
    {.number = SYS_clock_getres},
    {.number = SYS_clock_nanosleep},
    {.number = SYS_readlinkat},
#ifdef SYS_readlink
    {.number = SYS_readlink},
#endif
    {.number = SYS_mmap,
     .arguments = {0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS}},
    {.number = SYS_mmap, .arguments = {0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED}},
};

/* The machine of classic BPF. */
struct machine {
    uint32_t a, x, memory[BPF_MEMWORDS];
    const struct seccomp_data *data;
};

static uint32_t load(const struct machine *machine, struct sock_filter step)
{
    uint32_t word = step.k;
    if (BPF_MODE(step.code) == BPF_ABS && step.k <= sizeof *machine->data - sizeof word)
        memcpy(&word, (const char *)machine->data + step.k, sizeof word);
    if (BPF_MODE(step.code) == BPF_MEM)
        word = machine->memory[step.k % BPF_MEMWORDS];
    return BPF_MODE(step.code) == BPF_LEN ? sizeof *machine->data : word;
}

static uint32_t calculate(unsigned operation, uint32_t a, uint32_t b)
{
    switch (operation) {
    case BPF_ADD:
        return a + b;
    case BPF_SUB:
        return a - b;
    case BPF_MUL:
        return a * b;
    case BPF_DIV:
        return b ? a / b : 0;
    case BPF_OR:
        return a | b;
    case BPF_AND:
        return a & b;
    case BPF_XOR:
        return a ^ b;
    case BPF_LSH:
        return a << (b & 31);
    case BPF_RSH:
        return a >> (b & 31);
    default:
        return -a;
    }
}

static uint32_t jump_distance(struct sock_filter step, uint32_t a, uint32_t b)
{
    switch (BPF_OP(step.code)) {
    case BPF_JEQ:
        return a == b ? step.jt : step.jf;
    case BPF_JGT:
        return a > b ? step.jt : step.jf;
    case BPF_JGE:
        return a >= b ? step.jt : step.jf;
    case BPF_JSET:
        return a & b ? step.jt : step.jf;
    default:
        return step.k;
    }
}

/* Jumps go forward only. What this makes of a program that the kernel rejects does not matter. */
static uint32_t run(const struct sock_fprog *filter, const struct seccomp_data *data)
{
    struct machine machine = {.data = data};
    for (size_t at = 0; at < filter->len; at++) {
        struct sock_filter step = filter->filter[at];
        uint32_t operand = BPF_SRC(step.code) == BPF_X ? machine.x : step.k;
        switch (BPF_CLASS(step.code)) {
        case BPF_LD:
            machine.a = load(&machine, step);
            break;
        case BPF_LDX:
            machine.x = load(&machine, step);
            break;
        case BPF_ST:
        case BPF_STX:
            machine.memory[step.k % BPF_MEMWORDS] = step.code == BPF_ST ? machine.a : machine.x;
            break;
        case BPF_ALU:
            machine.a = calculate(BPF_OP(step.code), machine.a, operand);
            break;
        case BPF_JMP:
            at += jump_distance(step, machine.a, operand);
            break;
        case BPF_MISC:
            machine.a = machine.x = BPF_MISCOP(step.code) == BPF_TAX ? machine.a : machine.x;
            break;
        default:
            return BPF_RVAL(step.code) == BPF_A ? machine.a : step.k;
        }
    }
    return SECCOMP_RET_ALLOW;
}

static bool is_harmless(const struct sock_fprog *filter, const struct call *call)
{
    struct seccomp_data data = {.nr = call->number, .arch = ARCH_AUDIT_ID};
    for (size_t i = 0; i < ARRAY_LENGTH(call->arguments); i++)
        data.args[i] = (uint64_t)call->arguments[i];
    uint32_t action = run(filter, &data) & SECCOMP_RET_ACTION_FULL;
    /* A handler that cannot return crashes. */
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
           (action == SECCOMP_RET_ERRNO && call->number != SYS_rt_sigreturn);
}

enum swvi_work swvi_filter_allows(const struct sock_fprog *filter)
{
    for (size_t i = 0; i < ARRAY_LENGTH(calls); i++)
        if (!is_harmless(filter, &calls[i]))
            return calls[i].work - 1;
    return WORK_PROCESSES;
}

static bool are_harmless(const struct sock_fprog *filter, const struct call *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!is_harmless(filter, &list[i]))
            return false;
    return true;
}

bool swvi_filter_allows_watcher(const struct sock_fprog *filter)
{
    return are_harmless(filter, watcher_calls, ARRAY_LENGTH(watcher_calls));
}

bool swvi_filter_allows_guest(const struct sock_fprog *filter)
{
    return swvi_filter_allows(filter) == WORK_PROCESSES && swvi_filter_allows_watcher(filter) &&
           are_harmless(filter, guest_calls, ARRAY_LENGTH(guest_calls));
}
