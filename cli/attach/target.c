#include "cli/attach/target.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/handed_descriptor.h"
#include "base/proc_stat.h"
#include "base/util.h"
#include "cli/attach/inject.h"
#include "cli/attach/status.h"
#include "cli/cli.h"
#include "cli/program.h"
#include "profile/command_line.h"

#define KERNEL_THREAD_FLAG 0x00200000
#define SOCKET_TYPE (SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK)

bool swvi_target_fail(struct swvi_target *target, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(target->why, sizeof target->why, format, arguments);
    va_end(arguments);
    return false;
}

int swvi_target_complain(const struct swvi_target *target)
{
    swvi_error("cannot attach to %s%s%d%s: %s", *target->name ? target->name : "process",
               *target->name ? " (" : " ", target->pid, *target->name ? ")" : "", target->why);
    return SWVI_EXIT_FAILURE;
}

static int yama_scope(void)
{
    FILE *file = swvi_proc_open("/proc/sys/kernel/yama/ptrace_scope");
    int digit = file ? fgetc(file) : '0';
    if (file)
        fclose(file);
    return digit - '0';
}

bool swvi_target_deny(struct swvi_target *target)
{
    static const char other_way[] = "start it under `stackweave record --serve`";
    char users[64];
    swvi_proc_field(target->pid, "status", "Uid", users, sizeof users);
    unsigned long user = strtoul(users, NULL, 10);
    int scope = yama_scope();
    if (scope > 2)
        return swvi_target_fail(target, "kernel.yama.ptrace_scope forbids all debugging; %s",
                                other_way);
    if (geteuid() == 0)
        return swvi_target_fail(target,
                                "we may not debug it; get CAP_SYS_PTRACE (a container must be "
                                "given that), or %s",
                                other_way);
    if (user != geteuid())
        return swvi_target_fail(target, "it belongs to user %lu; run as that user, or as root",
                                user);
    if (scope > 0)
        return swvi_target_fail(target,
                                "kernel.yama.ptrace_scope is %d; set it to 0, run as root, or %s",
                                scope, other_way);
    return swvi_target_fail(target,
                            "its owner may not debug it, as after a change of user or "
                            "PR_SET_DUMPABLE; run as root, or %s",
                            other_way);
}

static bool check_program(struct swvi_target *target, pid_t tid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", tid);
    int memory = open(path, O_RDWR | O_CLOEXEC);
    if (memory < 0)
        return errno == EACCES || errno == EPERM
                   ? swvi_target_deny(target)
                   : swvi_target_fail(target, "%s: %s", path, strerror(errno));
    close(memory);
    snprintf(path, sizeof path, "/proc/%d/exe", tid);
    struct swvi_obstacle obstacle = swvi_obstacle_find(AT_FDCWD, path);
    if (obstacle.kind == OBSTACLE_MUSL)
        return swvi_target_fail(target, "%s; build it with glibc, or profile it with perf",
                                swvi_obstacle_text(obstacle));
    /* The others concern only a start. The loader tells if its version will not do. */
    return obstacle.kind == OBSTACLE_NONE || obstacle.kind > OBSTACLE_ARCHITECTURE ||
           swvi_target_fail(target, "%s", swvi_obstacle_text(obstacle));
}

static bool check_state(struct swvi_target *target, pid_t tid)
{
    uint64_t tracer = swvi_status_number(tid, "TracerPid");
    char features[64];
    target->may_pass = true;
    if (tracer)
        return swvi_target_fail(target, "process %d is debugging it; detach that first",
                                (int)tracer);
    if (swvi_state_of(tid) == 'T')
        return swvi_target_fail(target, "it is stopped; continue it first, with `kill -CONT %d`",
                                target->pid);
    if (syscall(SYS_kcmp, tid, (pid_t)swvi_status_number(tid, "PPid"), KCMP_VM, 0, 0) == 0)
        return swvi_target_fail(target, "it still has its parent's memory; try again");
    target->may_pass = false;
    swvi_proc_field(tid, "status", "x86_Thread_features", features, sizeof features);
    return !strstr(features, "shstk") ||
           swvi_target_fail(target, "it has a shadow stack, which forbids the calls that we would "
                                    "have it make; start it under `stackweave record --serve`");
}

bool swvi_target_check(struct swvi_target *target)
{
    if (!swvi_can_inject)
        return swvi_target_fail(target, "attaching works only on x86-64; start the program under "
                                        "`stackweave record --serve`, or `stackweave catch "
                                        "--dump-signal`");
    uint64_t fields[STAT_FIELDS];
    if (!swvi_proc_stat(target->pid, fields))
        return swvi_target_fail(target, "there is no such process");
    swvi_name_of(target->pid, target->name);
    pid_t tid = swvi_living_thread(target->pid);
    if (!tid)
        return swvi_target_fail(target, "it has ended");
    if (fields[STAT_FLAGS] & KERNEL_THREAD_FLAG)
        return swvi_target_fail(target, "it is a thread of the kernel");
    if (target->pid == getpid())
        return swvi_target_fail(target, "it is this very command");
    return check_program(target, tid) && check_state(target, tid);
}

int swvi_target_choose(struct swvi_target *target, const char *option, const char *word)
{
    pid_t id = (pid_t)swvi_parse_count(option, word, 1, INT32_MAX);
    pid_t pid = (pid_t)swvi_status_number(id, "Tgid"); /* a thread's id stands for its process */
    *target = (struct swvi_target){.pid = pid ? pid : id, .patience_ns = USUAL_PATIENCE_NS};
    char self[16] = "";
    if (readlink("/proc/self", self, sizeof self - 1) < 0 || strtol(self, NULL, 10) != getpid())
        swvi_target_fail(target, "/proc does not show our own pid namespace; mount one that does");
    else if (swvi_target_check(target))
        return 0;
    return swvi_target_complain(target);
}

char *swvi_target_command_line(const struct swvi_target *target, bool full)
{
    char path[32], text[8192] = "", *words[256] = {(char *)target->name};
    snprintf(path, sizeof path, "/proc/%d/cmdline", target->pid);
    FILE *file = swvi_proc_open(path);
    size_t size = file ? fread(text, 1, sizeof text - 1, file) : 0, count = 0;
    if (file)
        fclose(file);
    /* A program that sets its title leaves one word, which may hold its arguments. */
    if (!full && strchr(text, ' '))
        size = 0;
    for (char *at = text; at < text + size && count < ARRAY_LENGTH(words) - 1; at += strlen(at) + 1)
        if (*at)
            words[count++] = at;
    return swvi_command_line(words, full);
}

static bool join(pid_t tid, const char *kind)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/ns/%s", tid, kind);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool has_joined = setns(fd, 0) == 0;
    if (fd >= 0)
        close(fd);
    return has_joined;
}

/* An ordinary user must join the user namespace first, which only a process of one thread can. */
static int make_socket_beside(pid_t tid)
{
    int ends[2], fd = -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return -1;
    pid_t child = fork();
    if (child == 0) {
        if (join(tid, "net") || (join(tid, "user") && join(tid, "net")))
            swvi_send_with(ends[1], "", 1, socket(AF_UNIX, SOCKET_TYPE, 0));
        _exit(0);
    }
    close(ends[1]);
    swvi_receive_with(ends[0], &(char){0}, 1, &fd);
    close(ends[0]);
    if (child > 0)
        waitpid(child, NULL, 0);
    return fd;
}

int swvi_target_socket(struct swvi_target *target)
{
    pid_t tid = swvi_living_thread(target->pid);
    bool is_near = swvi_share_namespace(getpid(), tid, "net");
    int fd = is_near ? socket(AF_UNIX, SOCKET_TYPE, 0) : make_socket_beside(tid);
    if (fd < 0 && is_near)
        swvi_target_fail(target, "cannot make a socket: %s", strerror(errno));
    else if (fd < 0)
        swvi_target_fail(target, "we may not enter its network namespace; get CAP_SYS_ADMIN, or "
                                 "run stackweave in that namespace");
    return fd;
}
