#include "tests/cli/attach/host.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"

atomic_bool is_ending;
static _Atomic uint64_t longest_stall_ns;
static volatile sig_atomic_t is_told;

void fail_at(const char *condition, int line)
{
    dprintf(STDERR_FILENO, "host: line %d: %s\n", line, condition);
    _exit(1);
}

void say_ready(void)
{
    close(open("ready", O_WRONLY | O_CREAT | O_CLOEXEC, 0644));
}

static void on_signal(int number)
{
    if (number == SIGTERM)
        is_ending = true;
    else
        is_told = true;
}

/* The sum lives in a vector register, and errno is set, for nearly all of the time. */
static KEPT_FRAME void adds_up(unsigned count)
{
    volatile int *error = &errno;
    int before = *error;
    *error = EDOM;
    double sum = 0;
    for (unsigned i = 1; i <= count; i++)
        sum += i;
    CHECK(sum == (double)count * (count + 1) / 2 && *error == EDOM);
    *error = before;
}

static KEPT_FRAME void allocates(void)
{
    unsigned char *volatile blocks[64];
    for (size_t i = 0; i < ARRAY_LENGTH(blocks); i++) {
        CHECK((blocks[i] = malloc(1100 + 523 * i)));
        blocks[i][1000] = (unsigned char)i;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(blocks); i++) {
        size_t at = i * 37 % ARRAY_LENGTH(blocks);
        CHECK(blocks[at][1000] == at);
        free(blocks[at]);
    }
    adds_up(300);
}

static KEPT_FRAME void loads(void)
{
    void *library = dlopen("libm.so.6", RTLD_NOW);
    CHECK(library);
    double (*root)(double) = (double (*)(double))dlsym(library, "sqrt");
    CHECK(root && root(49) == 7);
    CHECK(dlclose(library) == 0);
    adds_up(10000);
}

static KEPT_FRAME void computes(void)
{
    adds_up(20000);
    CHECK(errno != EDOM);
}

static void *repeat(void *work)
{
    for (uint64_t last_ns = swvi_clock_ns(CLOCK_MONOTONIC); !is_ending;) {
        ((void (*)(void))work)();
        uint64_t now_ns = swvi_clock_ns(CLOCK_MONOTONIC);
        if (now_ns - last_ns > longest_stall_ns)
            longest_stall_ns = now_ns - last_ns;
        last_ns = now_ns;
    }
    return NULL;
}

static pthread_t start(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, routine, argument) == 0);
    return thread;
}

/* No thread is idle, so that none is easy to stop. */
static void keep_busy(void (*work)(void), bool has_second_thread)
{
    pthread_t second = has_second_thread ? start(repeat, (void *)work) : 0;
    say_ready();
    repeat((void *)work);
    if (has_second_thread)
        pthread_join(second, NULL);
}

static void on_alarm(int number)
{
    (void)number;
    for (uint64_t end_ns = swvi_clock_ns(CLOCK_MONOTONIC) + 600000;
         swvi_clock_ns(CLOCK_MONOTONIC) < end_ns;)
        adds_up(1000);
}

/* Most of the time goes to a handler that has interrupted malloc. */
static void allocate_under_alarms(bool has_second_thread)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    keep_busy(allocates, has_second_thread);
}

static void stay_in_handler(int number)
{
    (void)number;
    say_ready();
    while (!is_ending)
        poll(NULL, 0, 1);
}

static void await_word(void)
{
    say_ready();
    while (!is_told && !is_ending)
        usleep(1000);
}

static KEPT_FRAME void works_later(void)
{
    computes();
    CHECK(errno != EDOM);
}

static KEPT_FRAME void works_masked(void)
{
    sigset_t mask;
    computes();
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGURG));
}

static KEPT_FRAME void works_in_old_child(void)
{
    computes();
    CHECK(errno != EDOM + 1000);
}

static KEPT_FRAME void works_in_new_child(void)
{
    computes();
    CHECK(errno != EDOM + 2000);
}

static pid_t fork_for(void (*work)(void))
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (child)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!work)
        execl("/proc/self/exe", "host", "compute", NULL);
    CHECK(work);
    repeat((void *)work);
    _exit(0);
}

static void end_child(pid_t child)
{
    int status;
    CHECK(kill(child, SIGTERM) == 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child);
    CHECK(status == 0);
}

/* One child is there from the start. A thread, a fork and a new program follow on SIGUSR1. */
static void grow_family(void)
{
    pid_t old = fork_for(works_in_old_child);
    await_word();
    /* A child that is ended while it calls exec would miss the signal, or die of it. */
    if (!is_told) {
        end_child(old);
        return;
    }
    pid_t children[] = {old, fork_for(works_in_new_child), fork_for(NULL)};
    pthread_join(start(repeat, (void *)works_later), NULL);
    for (size_t i = 0; i < ARRAY_LENGTH(children); i++)
        end_child(children[i]);
}

/* What it prints comes out only when the exit handlers run, on whichever thread is the last. */
static void *outlive_main(void *main_thread)
{
    pthread_join((pthread_t)main_thread, NULL);
    say_ready();
    repeat((void *)works_later);
    fputs("the last words", stdout);
    return NULL;
}

static void mask_a_worker(void)
{
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &usual);
    pthread_t worker = start(repeat, (void *)works_masked);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    say_ready();
    pthread_join(worker, NULL);
}

/* As PostgreSQL does. The descriptor must give each SIGURG that is sent, and no other. */
static KEPT_FRAME void read_sigurg(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGURG);
    sigprocmask(SIG_BLOCK, &set, NULL);
    int fd = signalfd(-1, &set, SFD_NONBLOCK);
    say_ready();
    for (struct signalfd_siginfo info; !is_ending;) {
        computes();
        CHECK(read(fd, &info, sizeof info) < 0 && raise(SIGURG) == 0);
        CHECK(read(fd, &info, sizeof info) == sizeof info);
    }
}

static void run_script_later(const char *library_path)
{
    static const char script[] = "local function late() for i = 1, 1e6 do end end late()";
    await_word();
    void *library = dlopen(library_path, RTLD_NOW);
    CHECK(library);
    void *state = ((void *(*)(void))dlsym(library, "luaL_newstate"))();
    while (!is_ending) {
        ((int (*)(void *, const char *))dlsym(library, "luaL_loadstring"))(state, script);
        ((void (*)(void *, int, int))dlsym(library, "lua_call"))(state, 0, 0);
    }
}

static KEPT_FRAME void forks(void)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        loads();
        _exit(0);
    }
    CHECK(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0);
}

static void kill_for(unsigned number)
{
    struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                &(struct sock_fprog){ARRAY_LENGTH(steps), steps}) == 0);
}

/* What some scenarios do before they only compute. */
static void set_the_scene(const char *name)
{
    if (strcmp(name, "strict-filter") == 0)
        kill_for(SYS_socket);
    if (strcmp(name, "mild-filter") == 0)
        kill_for(SYS_reboot);
    if (strcmp(name, "undumpable") == 0)
        prctl(PR_SET_DUMPABLE, 0);
    if (strcmp(name, "late-filter") == 0) {
        await_word();
        kill_for(SYS_gettid);
        pthread_join(start(repeat, (void *)computes), NULL);
    }
    if (strcmp(name, "no-main") == 0) {
        start(outlive_main, (void *)pthread_self());
        pthread_exit(NULL);
    }
    if (strcmp(name, "exec") == 0) {
        await_word();
        execl("/proc/self/exe", "host", "malloc", NULL);
    }
    if (strcmp(name, "stuck") == 0) {
        signal(SIGUSR2, stay_in_handler);
        raise(SIGUSR2);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    const char *name = argv[1];
    bool has_second_thread = argc > 2;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* for Yama, since the command is not our parent */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGTERM, on_signal);
    signal(SIGUSR1, on_signal);
    set_the_scene(name);
    if (strcmp(name, "wait") == 0)
        wait_once(argv[2]);
    else if (strcmp(name, "nap") == 0)
        nap_for_ever(argv[2]);
    else if (strcmp(name, "move") == 0)
        move_for_ever(argv[2]);
    else if (strcmp(name, "family") == 0)
        grow_family();
    else if (strcmp(name, "reader") == 0)
        read_sigurg();
    else if (strcmp(name, "late-vm") == 0)
        run_script_later(argv[2]);
    else if (strcmp(name, "fork") == 0)
        keep_busy(forks, false);
    else if (strcmp(name, "masked") == 0)
        mask_a_worker();
    else if (strcmp(name, "handler") == 0)
        allocate_under_alarms(has_second_thread);
    else
        keep_busy(strcmp(name, "malloc") == 0   ? allocates
                  : strcmp(name, "dlopen") == 0 ? loads
                                                : computes,
                  has_second_thread);
    printf("%.1f\n", (double)longest_stall_ns / NS_PER_MS);
    return 0;
}
