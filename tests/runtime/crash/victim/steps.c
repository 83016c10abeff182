/* What servers do to their descriptors and their rights. VICTIM_STEPS lists the steps to take. */
#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/arch.h"
#include "tests/runtime/crash/victim/victim.h"

#define NOBODY 65534
#define WORKERS 4

static char *steps_left;

static void close_stderr(void)
{
    CHECK(close(STDERR_FILENO) == 0);
}

static void null_stderr(void)
{
    CHECK(dup2(open("/dev/null", O_WRONLY), STDERR_FILENO) == STDERR_FILENO);
}

static void data_on_stderr(void)
{
    CHECK(dup2(open("data", O_RDWR), STDERR_FILENO) == STDERR_FILENO);
}

static void close_all(void)
{
    closefrom(STDERR_FILENO + 1);
}

/* The host's data is then open on every number that it may use. */
static void use_all_descriptors(void)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024}) == 0);
    while (open("data", O_WRONLY | O_APPEND) >= 0)
        continue;
    CHECK(errno == EMFILE);
}

static void open_lowest(void)
{
    CHECK(open("/", O_PATH) == STDERR_FILENO + 1);
}

static void delete_log(void)
{
    CHECK(unlink("log") == 0);
}

static void rotate_log(void)
{
    CHECK(rename("log", "log.1") == 0);
}

static void link_log_to_data(void)
{
    CHECK(symlink("data", "log") == 0);
}

static void limit_files(rlim_t size)
{
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){size, size}) == 0);
}

static void allow_no_bytes(void)
{
    limit_files(0);
}

/* With its heading, the raw stack is shorter than this, and the whole report is longer. */
static void allow_raw_stack(void)
{
    limit_files(700 + 20 * ARCH_REG_COUNT);
}

static void change_user(void)
{
    CHECK(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
}

static void change_user_unseen(void)
{
    CHECK(syscall(SYS_setgid, NOBODY) == 0 && syscall(SYS_setuid, NOBODY) == 0);
}

static void change_root(void)
{
    errno = EDOM;
    CHECK(chroot("jail") == 0 && errno == EDOM && chdir("/") == 0);
}

static void run_again(void)
{
    CHECK(setenv("VICTIM_STEPS", steps_left, 1) == 0);
    CHECK(execl("/proc/self/exe", "victim", "steps", (char *)NULL) == 0);
}

static void await_crashes(int count)
{
    int status;
    for (; count; count--)
        CHECK(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
    _exit(0);
}

static void fork_workers(void)
{
    for (int i = 0; i < WORKERS; i++)
        if (fork() == 0)
            return;
    await_crashes(WORKERS);
}

/* The child goes on once its parent has ended. */
static void leave_parent(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    if (fork() != 0)
        _exit(0);
    CHECK(close(ends[1]) == 0 && read(ends[0], ends, 1) == 0);
}

static void adopt_orphans(void)
{
    CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
}

static void have_no_child(void)
{
    CHECK(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
}

static void new_pid_namespace(void)
{
    CHECK(unshare(CLONE_NEWPID) == 0);
}

static void start_init(void)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(getpid() != 1);
    CHECK(child > 0 && wait(&status) == child && status == 0);
}

static void forbid_clone(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog program = {ARRAY_LENGTH(code), code};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

REAL_FRAME static void crash_in_plugin(void)
{
    void *plugin = dlopen(getenv("VICTIM_PLUGIN"), RTLD_NOW);
    CHECK(plugin);
    ((void (*)(void (*)(void)))dlsym(plugin, "call_back"))(segv);
}

REAL_FRAME static void ask_for_dump(void)
{
    CHECK(raise(SIGUSR1) == 0);
}

static void leave(void)
{
    _exit(0);
}

static const struct scene known[] = {
    NAMED(close_stderr),      NAMED(null_stderr),         NAMED(data_on_stderr),
    NAMED(close_all),         NAMED(use_all_descriptors), NAMED(open_lowest),
    NAMED(delete_log),        NAMED(rotate_log),          NAMED(allow_no_bytes),
    NAMED(allow_raw_stack),   NAMED(change_user),         NAMED(change_user_unseen),
    NAMED(change_root),       NAMED(run_again),           NAMED(fork_workers),
    NAMED(leave_parent),      NAMED(adopt_orphans),       NAMED(have_no_child),
    NAMED(new_pid_namespace), NAMED(start_init),          NAMED(forbid_clone),
    NAMED(crash_in_plugin),   NAMED(ask_for_dump),        NAMED(leave),
    NAMED(link_log_to_data)};

/* It crashes after the last step. */
REAL_FRAME static void steps(void)
{
    steps_left = getenv("VICTIM_STEPS");
    CHECK(steps_left);
    for (const char *name; (name = strtok_r(NULL, " ", &steps_left));) {
        const struct scene *step = known;
        while (strcmp(step->name, name) != 0)
            CHECK(++step < known + ARRAY_LENGTH(known));
        step->run();
    }
    segv();
}

SCENES(NAMED(steps))
