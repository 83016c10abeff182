#include "cli/attach/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/major.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"
#include "cli/attach/status.h"

struct swvi_timeout swvi_call_timeout(long number)
{
    switch (number) {
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        return (struct swvi_timeout){3, false};
    case SYS_epoll_pwait2:
    case SYS_semtimedop:
        return (struct swvi_timeout){3, true};
    case SYS_rt_sigtimedwait:
        return (struct swvi_timeout){2, true};
    case SYS_io_getevents:
        return (struct swvi_timeout){4, true};
    default:
        return (struct swvi_timeout){-1, false};
    }
}

/* All zero if the descriptor is not open. */
static struct stat status_of(pid_t tid, uintptr_t fd)
{
    char path[48];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, (int)fd);
    return stat(path, &status) == 0 ? status : (struct stat){0};
}

/* /dev/zero, /dev/urandom and their kin give all that is asked for, unless a signal comes. */
static bool is_endless(pid_t tid, uintptr_t fd)
{
    struct stat status = status_of(tid, fd);
    unsigned number = minor(status.st_rdev);
    return S_ISCHR(status.st_mode) && major(status.st_rdev) == MEM_MAJOR && number >= 5 &&
           number <= 9;
}

/* On any other socket, a short result is a whole message. */
static bool is_stream(pid_t tid, uintptr_t fd)
{
    char path[48], protocol[32] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, (int)fd);
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return strncmp(protocol, "TCP", 3) == 0 || strcmp(protocol, "UNIX-STREAM") == 0;
}

enum swvi_transfer swvi_call_transfer(pid_t tid, long number, const uintptr_t arguments[6])
{
    switch (number) {
    case SYS_read:
    case SYS_pread64:
        return is_endless(tid, arguments[0]) ? TRANSFER_BUFFER : TRANSFER_NONE;
    case SYS_readv:
        return is_endless(tid, arguments[0]) ? TRANSFER_VECTOR : TRANSFER_NONE;
    case SYS_getrandom:
        return TRANSFER_RANDOM;
    case SYS_sendfile:
        return is_stream(tid, arguments[0]) ? TRANSFER_FILE : TRANSFER_NONE;
    case SYS_write:
        return TRANSFER_BUFFER;
    case SYS_writev:
        return TRANSFER_VECTOR;
    case SYS_sendto:
        return arguments[3] & MSG_DONTWAIT ? TRANSFER_NONE : TRANSFER_BUFFER;
    case SYS_sendmsg:
        return arguments[2] & MSG_DONTWAIT ? TRANSFER_NONE : TRANSFER_MESSAGE;
    case SYS_recvfrom:
        return (arguments[3] & (MSG_WAITALL | MSG_PEEK | MSG_DONTWAIT)) == MSG_WAITALL &&
                       is_stream(tid, arguments[0])
                   ? TRANSFER_BUFFER
                   : TRANSFER_NONE;
    default:
        return TRANSFER_NONE;
    }
}

static bool is_among(long number, const long *list, size_t count)
{
    while (count && list[count - 1] != number)
        count--;
    return count > 0;
}

/* Waits that the kernel takes up again where they were. */
static bool is_resumed(long number)
{
    static const long calls[] = {
        SYS_futex,  SYS_nanosleep, SYS_clock_nanosleep, SYS_restart_syscall, SYS_poll,
        SYS_ppoll,  SYS_select,    SYS_pselect6,        SYS_pause,           SYS_rt_sigsuspend,
        SYS_wait4,  SYS_waitid,    SYS_flock,           SYS_fcntl,           SYS_openat,
        SYS_msgrcv, SYS_msgsnd,    SYS_semop,           SYS_mq_timedreceive, SYS_mq_timedsend};
    return is_among(number, calls, ARRAY_LENGTH(calls));
}

/* Those that are resumed too, but on a socket that has a timeout. */
static bool awaits_descriptor(long number)
{
    static const long calls[] = {SYS_read,   SYS_readv,   SYS_recvfrom, SYS_recvmsg,
                                 SYS_accept, SYS_accept4, SYS_connect,  SYS_pread64};
    return is_among(number, calls, ARRAY_LENGTH(calls));
}

enum swvi_call_kind swvi_call_kind(pid_t tid, long number, const uintptr_t arguments[6])
{
    /* Conditions, semaphores and joins wait in the one way, and libc's own locks in the other. */
    if (number == SYS_futex || number == SYS_restart_syscall) {
        bool is_lock = number == SYS_futex && (arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET;
        return is_lock ? CALL_LOCK : CALL_PLAIN;
    }
    return is_resumed(number) || awaits_descriptor(number) || number == SYS_io_uring_enter ||
                   swvi_call_timeout(number).argument >= 0 ||
                   swvi_call_transfer(tid, number, arguments)
               ? CALL_PLAIN
               : CALL_OTHER;
}

/* A socket or a terminal may have a timeout of its own. */
static bool may_time_out(pid_t tid, uintptr_t fd)
{
    mode_t mode = status_of(tid, fd).st_mode;
    return S_ISSOCK(mode) || S_ISCHR(mode);
}

static bool has_timeout(const struct swvi_glimpse *glimpse)
{
    struct swvi_timeout timeout = swvi_call_timeout(glimpse->number);
    uintptr_t value = timeout.argument < 0 ? 0 : glimpse->arguments[timeout.argument];
    return timeout.is_timespec ? value != 0 : (int)value > 0;
}

enum swvi_stop_cost swvi_stop_cost(pid_t tid, const struct swvi_glimpse *glimpse)
{
    long number = glimpse->number;
    if (number < 0)
        return STOP_RUNNING;
    if (has_timeout(glimpse))
        return glimpse->asleep_since_ns ? STOP_MENDED : STOP_LENGTHENS;
    if (is_resumed(number))
        return STOP_FREE;
    if (swvi_call_timeout(number).argument >= 0)
        return STOP_MENDED;
    if (number == SYS_recvmsg && glimpse->arguments[2] & MSG_WAITALL)
        return STOP_CUTS;
    bool is_transfer = swvi_call_transfer(tid, number, glimpse->arguments);
    if (is_transfer || awaits_descriptor(number))
        return may_time_out(tid, glimpse->arguments[0]) ? STOP_LENGTHENS
               : is_transfer                            ? STOP_MENDED
                                                        : STOP_FREE;
    /* Having submitted anything, it returns without waiting. */
    return number == SYS_io_uring_enter && !glimpse->arguments[1] ? STOP_LENGTHENS : STOP_CUTS;
}

/* When the thread last ran, on the scheduler's clock of the processor that it ran on; or 0. */
static uint64_t last_ran_ns(pid_t tid)
{
    char text[64], *fraction;
    if (!swvi_proc_field(tid, "sched", "se.exec_start", text, sizeof text))
        return 0;
    uint64_t milliseconds = strtoull(text, &fraction, 10);
    return milliseconds * NS_PER_MS + (*fraction == '.' ? strtoull(fraction + 1, NULL, 10) : 0);
}

/* Only a thread that runs on a processor can read its clock, which leaves out stolen time. */
static uint64_t asleep_since_ns(pid_t tid)
{
    uint64_t then_ns = last_ran_ns(tid), now_ns = 0, since_ns = 0;
    int processor = swvi_last_processor(tid);
    cpu_set_t usual, one;
    CPU_ZERO(&one);
    if (!then_ns || processor < 0 || sched_getaffinity(0, sizeof usual, &usual))
        return 0;
    CPU_SET((size_t)processor, &one);
    if (sched_setaffinity(0, sizeof one, &one) == 0) {
        swvi_clock_ns(CLOCK_THREAD_CPUTIME_ID); /* which brings our own figure up to date */
        now_ns = last_ran_ns(gettid());
        since_ns = swvi_clock_ns(CLOCK_MONOTONIC) - (now_ns - then_ns);
        sched_setaffinity(0, sizeof usual, &usual);
    }
    return now_ns > then_ns ? since_ns : 0;
}

static uint64_t count_sleeps(pid_t tid)
{
    return swvi_status_number(tid, "voluntary_ctxt_switches");
}

/* The file holds "running"; or -1, sp and pc; or a call's number, its arguments, sp and pc. */
static int read_call(pid_t tid, struct swvi_glimpse *glimpse)
{
    char text[256], *at = text;
    snprintf(text, sizeof text, "/proc/%d/syscall", tid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
    int error = size < 0 ? -errno : 0;
    if (fd >= 0)
        close(fd);
    *glimpse = (struct swvi_glimpse){.number = -1, .is_running = size > 0 && *text == 'r'};
    if (size <= 0 || glimpse->is_running)
        return error;
    text[size] = '\0';
    glimpse->number = strtol(at, &at, 10);
    for (size_t i = 0; glimpse->number >= 0 && i < ARRAY_LENGTH(glimpse->arguments); i++)
        glimpse->arguments[i] = strtoull(at, &at, 16);
    glimpse->sp = strtoull(at, &at, 16);
    glimpse->pc = strtoull(at, &at, 16);
    return 0;
}

int swvi_glimpse(pid_t tid, struct swvi_glimpse *glimpse)
{
    int error = read_call(tid, glimpse);
    if (error || !has_timeout(glimpse))
        return error;
    /* The count comes first, so that it tells if the thread has woken since any of the rest. */
    uint64_t sleeps = count_sleeps(tid), since_ns = asleep_since_ns(tid);
    error = read_call(tid, glimpse);
    glimpse->taken_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    glimpse->sleeps = sleeps;
    glimpse->asleep_since_ns = since_ns;
    return error;
}

/* The stop counts as one more. */
bool swvi_glimpse_held(pid_t tid, const struct swvi_glimpse *glimpse)
{
    return !glimpse->is_running && count_sleeps(tid) == glimpse->sleeps + 1;
}
