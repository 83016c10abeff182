/* Scenarios of forks, execs, descriptors and sandboxes. */
#include "tests/runtime/sampler/host/host.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/util.h"
#include "runtime/sampler/ring.h"

static REAL_FRAME void just_burns(void)
{
    burn(100);
}

static REAL_FRAME void in_child(double ms)
{
    burn(ms);
    _exit(0);
}

static REAL_FRAME void forks_large_heap(void)
{
    size_t size = (size_t)128 << 20;
    char *heap = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(heap != MAP_FAILED);
    madvise(heap, size, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < size; i += 4096)
        heap[i] = 1;
    for (int i = 0; i < 4; i++) {
        pid_t child = fork();
        if (child == 0)
            in_child(20);
        wait_for_success(child);
    }
}

/* The new image has no agent, and so no handler. */
static void exec_with_signal_pending(void)
{
    block_sigurg_until_pending();
    syscall(SYS_execve, "/proc/self/exe", (char *[]){"host", "unblock", NULL}, (char *[]){NULL});
    CHECK(!"exec failed");
}

/* Past every hook, so that our clocks run on. */
static bool gets_perf_signal(void)
{
    uint64_t urgent = 1U << (SIGURG - 1);
    bool got = false;
    mask_sigurg(SIG_BLOCK);
    for (int i = 0; i < 10; i++) {
        burn(2);
        siginfo_t info;
        while (syscall(SYS_rt_sigtimedwait, &urgent, &info, &(struct timespec){0}, sizeof urgent) >
               0)
            got |= info.si_code == POLL_IN;
    }
    mask_sigurg(SIG_UNBLOCK);
    return got;
}

static void exec_with_perf_event(void)
{
    for (int i = 0; i < 50 && !gets_perf_signal(); i++)
        continue;
    syscall(SYS_execve, "/proc/self/exe", (char *[]){"host", "no-event", NULL}, (char *[]){NULL});
    CHECK(!"exec failed");
}

static void has_no_perf_event(void)
{
    CHECK(!gets_perf_signal());
}

static void unblock(void)
{
    mask_sigurg(SIG_UNBLOCK);
    burn(20);
}

static void *starts_and_ends(void *unused)
{
    profile_this_thread();
    return unused;
}

static void reuses_descriptors(void)
{
    burn(20);
    closefrom(3);
    int fds[32];
    for (size_t i = 0; i < ARRAY_LENGTH(fds); i++)
        fds[i] = memfd_create("the host's", 0);
    run_threads(20, starts_and_ends); /* each opens a perf event */
    just_burns();
    for (size_t i = 0; i < ARRAY_LENGTH(fds); i++) {
        struct stat status;
        CHECK(fstat(fds[i], &status) == 0 && status.st_size == 0);
        CHECK(!(fcntl(fds[i], F_GETFL) & O_ASYNC));
    }
}

void filter_calls(const int *numbers, size_t count, uint32_t listed, uint32_t others)
{
    struct sock_filter code[128] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)}, *next = code + 1;
    for (size_t i = 0; i < count; i++) {
        *next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, (uint32_t)numbers[i], 0, 1);
        *next++ = (struct sock_filter)BPF_STMT(BPF_RET, listed);
    }
    *next++ = (struct sock_filter)BPF_STMT(BPF_RET, others);
    struct sock_fprog program = {(unsigned short)(next - code), code};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

static void refuse_probes_and_perf(void)
{
    static const int refused[] = {SYS_perf_event_open, SYS_process_vm_readv};
    filter_calls(refused, ARRAY_LENGTH(refused), SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
}

static REAL_FRAME void *sandboxed(void *unused)
{
    profile_this_thread();
    burn(100);
    return unused;
}

static void in_new_thread(void)
{
    run_threads(1, sandboxed);
}

/* The agent samples only if a filter would also let it queue a signal of the host's again. */
#if EMBEDDED
#define QUEUEING_CALLS SYS_rt_sigpending
#else
#define QUEUEING_CALLS \
    SYS_rt_sigpending, SYS_rt_sigtimedwait, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo
#endif

/* The rows of the table in docs/safety.md. */
#define HANDLER_CALLS                                                                           \
    SYS_rt_sigreturn, SYS_clock_gettime, SYS_prctl, SYS_gettid, SYS_getpid, SYS_rt_sigprocmask, \
        SYS_rt_sigaction, QUEUEING_CALLS, SYS_sigaltstack, SYS_futex, SYS_timer_settime,        \
        SYS_timer_delete, SYS_mmap, SYS_munmap
#define THREAD_CALLS SYS_prlimit64, SYS_timer_create, SYS_munlock, SYS_mprotect, SYS_tgkill
#define FORK_CALLS                                                                      \
    SYS_socket, SYS_connect, SYS_getsockopt, SYS_sendmsg, SYS_memfd_create, SYS_fchmod, \
        SYS_ftruncate, SYS_fcntl, SYS_madvise, SYS_close, SYS_getcwd, SYS_sched_getaffinity

static REAL_FRAME void *under_kill_filter(void *unused)
{
    static const int allowed[] = {HANDLER_CALLS, SYS_exit};
    profile_this_thread();
    filter_calls(allowed, ARRAY_LENGTH(allowed), SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    burn(100);
    syscall(SYS_exit, 0);
    return unused;
}

static REAL_FRAME void *born_under_kill_filter(void *unused)
{
    profile_this_thread();
    burn(40);
    return unused;
}

static void *breeds_under_kill_filter(void *unused)
{
    static const int allowed[] = {HANDLER_CALLS, THREAD_CALLS, FORK_CALLS,
                                  /* The host's own. */
                                  SYS_brk, SYS_getrandom, SYS_clone, SYS_clone3,
                                  SYS_set_robust_list, SYS_rseq, SYS_wait4, SYS_exit,
                                  SYS_exit_group};
    filter_calls(allowed, ARRAY_LENGTH(allowed), SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    run_threads(1, born_under_kill_filter);
    pid_t child = fork();
    if (child == 0)
        in_child(40);
    wait_for_success(child);
    return unused;
}

static void kill_filter(void)
{
    run_threads(1, breeds_under_kill_filter);
    run_threads(1, under_kill_filter); /* last, since the agent then takes on no more threads */
}

static REAL_FRAME void as_daemon(void)
{
    CHECK(daemon(0, 0) == 0);
    closefrom(3);
    usleep(50000);
    burn(100);
    _exit(0);
}

static REAL_FRAME void as_nobody(void)
{
    clearenv();
    pid_t worker = fork();
    if (worker == 0) {
        CHECK(setgid(65534) == 0 && setuid(65534) == 0);
        burn(60);
        pid_t helper = fork();
        if (helper == 0)
            in_child(60);
        wait_for_success(helper);
        _exit(0);
    }
    wait_for_success(worker);
}

/* NOLINTNEXTLINE(misc-no-recursion): its depth is the point */
static REAL_FRAME void recurse(int depth, double ms)
{
    if (depth)
        recurse(depth - 1, ms);
    else
        burn(ms);
}

/* Each way starts this program again, to burn. */
static void runs_with_no_environment(void)
{
    char self[4096] = "", command[4200];
    CHECK(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    snprintf(command, sizeof command, "'%s' burn >/dev/null", self);
    char *arguments[] = {self, "burn", NULL}, *none[] = {NULL};
    clearenv();
    CHECK(system(command) == 0 && pclose(popen(command, "r")) == 0); /* NOLINT(cert-env33-c) */
    pid_t child = fork();
    if (child == 0)
        _exit(fexecve(open(self, O_RDONLY), arguments, none));
    wait_for_success(child);
    CHECK(execveat(AT_FDCWD, self, arguments, none, 0) == 0);
}

/* At this rate and depth, it spends much of its time in writing samples. */
static void is_killed_while_writing(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    just_burns();
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 20000000}, NULL) == 0);
    recurse(1000, 1e6);
}

static void *burns_a_while(void *unused)
{
    profile_this_thread();
    spin(1000000);
    return unused;
}

static bool holds_perf_event(void)
{
    uint64_t id;
    for (int fd = 3; fd < 16; fd++)
        if (ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0)
            return true;
    return false;
}

static atomic_bool forking;

static void *starts_threads(void *unused)
{
    while (forking)
        run_threads(1, burns_a_while);
    return unused;
}

/* Each new thread opens a perf event, and each child counts the descriptors that it was born with.
 */
static void forks_while_threads_start(void)
{
    /* Not while the profiler's thread or a sanitizer may hold a lock that fork takes. */
    bool may_skip_handlers = !(SANITIZED + EMBEDDED);
    forking = true;
    pthread_t starter = start_thread(starts_threads, NULL);
    for (int i = 0; i < 600; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(holds_perf_event());
        wait_for_success(child);
        /* With no fork handlers, it may be born believing that an event is being opened. */
        if (may_skip_handlers && _Fork() == 0)
            _exit(fork() < 0);
        while (wait(NULL) > 0)
            continue;
    }
    forking = false;
    pthread_join(starter, NULL);
}

static void is_killed(void)
{
    just_burns();
    raise(SIGKILL);
}

static void kills_recorder(void)
{
    CHECK(kill(getppid(), SIGKILL) == 0);
    pid_t child = fork();
    if (child == 0)
        in_child(20);
    wait_for_success(child);
    for (int i = 0; i < 30 && gets_perf_signal(); i++)
        burn(100);
    CHECK(!gets_perf_signal()); /* what could slow it is off */
    CHECK(mkdir("survived", 0700) == 0);
}

static void *recurse_far(void *ms)
{
    profile_this_thread();
    recurse(100000, *(const double *)ms);
    return NULL;
}

static void burn_deep(double ms)
{
    pthread_attr_t large;
    pthread_t thread;
    pthread_attr_init(&large);
    pthread_attr_setstacksize(&large, (size_t)64 << 20);
    CHECK(pthread_create(&thread, &large, recurse_far, &ms) == 0);
    pthread_join(thread, NULL);
}

static void deep_recursion(void)
{
    burn_deep(600);
}

static void brief_deep_recursion(void)
{
    burn_deep(100);
}

/* Leaves its line of the memory map in `line`. */
static void *find_ring(char line[512])
{
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    do
        CHECK(fgets(line, 512, maps));
    while (!strstr(line, "memfd:stackweave"));
    fclose(maps);
    return (void *)strtoull(line, NULL, 16);
}

/* Deep stacks, so that the ring fills. */
static void stops_recorder(void)
{
    char line[512];
    const struct swvi_ring *ring = find_ring(line);
    CHECK(kill(getppid(), SIGSTOP) == 0);
    while (!ring->lost)
        recurse(1000, 100);
    CHECK(kill(getppid(), SIGCONT) == 0);
}

static void scribbles_on_ring(void)
{
    just_burns();
    char line[512];
    uint64_t *start = find_ring(line);
    struct stat status;
    char path[64];
    snprintf(path, sizeof path, "/proc/self/map_files/%.*s", (int)strcspn(line, " "), line);
    CHECK(stat(path, &status) ? errno == EPERM : (status.st_mode & 077) == 0);
    for (uint64_t i = 3; i < 20000; i++) /* from the chunks' lengths on */
        start[i] = i < 60 ? swvi_hash(1, i) & 0xfff80000fff8U : swvi_hash(1, i);
    burn(50);
}

const struct scenario process_scenarios[] = {{"burn", just_burns, NULL},
                                             {"fork", forks_large_heap, NULL},
                                             {"exec", exec_with_signal_pending, NULL},
                                             {"unblock", unblock, NULL},
                                             {"exec-event", exec_with_perf_event, NULL},
                                             {"no-event", has_no_perf_event, NULL},
                                             {"reuses-descriptors", reuses_descriptors, NULL},
                                             {"refusals", in_new_thread, refuse_probes_and_perf},
                                             {"kill-filter", kill_filter, NULL},
                                             {"daemon", as_daemon, NULL},
                                             {"nobody", as_nobody, NULL},
                                             {"fork-threads", forks_while_threads_start, NULL},
                                             {"killed", is_killed, NULL},
                                             {"killed-writing", is_killed_while_writing, NULL},
                                             {"no-environment", runs_with_no_environment, NULL},
                                             {"kills-recorder", kills_recorder, NULL},
                                             {"stops-recorder", stops_recorder, NULL},
                                             {"scribbles", scribbles_on_ring, NULL},
                                             {"deep", deep_recursion, NULL},
                                             {"briefly-deep", brief_deep_recursion, NULL},
                                             {0}};
