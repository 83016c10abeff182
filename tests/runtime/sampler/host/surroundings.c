/* Scenarios of descriptor numbers, filters that kill, and threads that no hook sees. */
#include "tests/runtime/sampler/host/host.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/util.h"

static atomic_bool finished;

static REAL_FRAME void *works_briefly(void *unused)
{
    profile_this_thread();
    burn(5);
    return unused;
}

static void *starts_threads_and_programs(void *unused)
{
    for (int i = 0; i < 40; i++) {
        run_threads(1, works_briefly);
        pid_t child;
        CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
        wait_for_success(child);
    }
    finished = true;
    return unused;
}

/* No other thread of the host opens anything, so whatever shows up as descriptor 0 is ours. */
static void keeps_lowest_descriptor_free(void)
{
    close(0);
    pthread_t starter = start_thread(starts_threads_and_programs, NULL);
    while (!finished)
        CHECK(fcntl(0, F_GETFD) < 0);
    pthread_join(starter, NULL);
}

static REAL_FRAME void *works_in_sandbox(void *unused)
{
    prctl(PR_SET_NAME, "worker");
    profile_this_thread();
    burn(200);
    return unused;
}

static void kill_for(int number)
{
    filter_calls(&number, 1, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
}

static void kill_for_rare_calls(void)
{
    kill_for(SYS_perf_event_open);
    kill_for(SYS_close_range);
    kill_for(SYS_get_robust_list);
}

static void starts_thread(void)
{
    run_threads(1, works_in_sandbox);
}

static void filters_then_starts_thread(void)
{
    kill_for_rare_calls();
    starts_thread();
}

/* Runs the command in SANDBOXED under that filter. */
static void filters_then_runs(void)
{
    kill_for_rare_calls();
    execl("/bin/sh", "sh", "-c", getenv("SANDBOXED"), NULL);
}

static void kills_for_sockets(void)
{
    kill_for(SYS_socket);
    starts_thread();
    pid_t child = fork();
    if (child == 0)
        _exit(execl("/bin/true", "true", NULL));
    wait_for_success(child);
}

static REAL_FRAME void kills_for_new_timers(void)
{
    kill_for(SYS_timer_create);
    kill_for(SYS_munlock);
    starts_thread();
    burn(100);
}

static REAL_FRAME void before_sandbox(void)
{
    burn(100);
}

static void allows_only_exit(void)
{
    static const int allowed[] = {SYS_exit_group};
    before_sandbox();
    filter_calls(allowed, ARRAY_LENGTH(allowed), SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    spin(100000000);
    _exit(0);
}

/* A thread that holds SIGURG open would have to queue the host's own again. */
static void kills_for_queueing(void)
{
    sigset_t all;
    before_sandbox();
    kill_for(SYS_rt_sigqueueinfo);
    sigfillset(&all);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0 && kill(getpid(), SIGURG) == 0);
}

static void becomes_undumpable(void)
{
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    starts_thread();
}

/* Each time, the thread has run long enough to have its perf event again. */
static void blocks_and_reads(void)
{
    sigset_t urgent;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    struct pollfd pending = {.fd = signalfd(-1, &urgent, 0), .events = POLLIN};
    for (int i = 0; i < 4; i++) {
        burn(50 << i);
        CHECK(sigprocmask(SIG_BLOCK, &urgent, NULL) == 0);
        burn(5);
        CHECK(poll(&pending, 1, 0) == 0);
        CHECK(sigprocmask(SIG_UNBLOCK, &urgent, NULL) == 0);
    }
}

static pthread_barrier_t all_started;

static void *waits_for_all(void *unused)
{
    spin(5000000); /* so that its kind does not pass for brief */
    pthread_barrier_wait(&all_started);
    pthread_barrier_wait(&all_started);
    return unused;
}

static void works_beside_many_threads(void)
{
    enum {
        COUNT = 300
    };
    pthread_barrier_init(&all_started, NULL, COUNT + 1);
    for (int i = 0; i < COUNT; i++)
        start_thread(waits_for_all, NULL);
    pthread_barrier_wait(&all_started);
    starts_thread();
}

static void *never_wakes(void *unused)
{
    CHECK(poll(NULL, 0, -1) == 0);
    return unused;
}

/* PLUGIN_CALL names the plugin's function. */
static void call_plugin(void *plugin)
{
    CHECK(plugin);
    start_thread(never_wakes, NULL);
    const char *name = getenv("PLUGIN_CALL");
    CHECK(name && ((bool (*)(void))dlsym(plugin, name))());
}

static void binds_deeply(void)
{
    call_plugin(dlopen(PLUGIN_DIR "/libsampler_starter.so", RTLD_LAZY | RTLD_DEEPBIND));
}

static void binds_deeply_at_once(void)
{
    call_plugin(dlopen(PLUGIN_DIR "/libsampler_starter.so", RTLD_NOW | RTLD_DEEPBIND));
}

static void opens_namespace(void)
{
    call_plugin(dlmopen(LM_ID_NEWLM, PLUGIN_DIR "/libsampler_starter.so", RTLD_NOW));
}

static void *works_until_finished(void *unused)
{
    while (!finished)
        spin(100000);
    return unused;
}

static void opens_namespace_while_busy(void)
{
    start_thread(works_until_finished, NULL);
    opens_namespace();
    finished = true;
}

/* The C library starts this thread, with all signals blocked. */
static REAL_FRAME void is_notified(union sigval done)
{
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    burn(400);
    sem_post(done.sival_ptr);
}

static void notifies_by_thread(void)
{
    static sem_t done;
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                             .sigev_notify_function = is_notified,
                             .sigev_value.sival_ptr = &done};
    CHECK(sem_init(&done, 0, 0) == 0 && timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL) == 0);
    CHECK(sem_wait(&done) == 0);
}

static volatile unsigned char raw_stack[65536] __attribute__((aligned(16)));

static int works_as_raw_clone(void *unused)
{
    (void)unused;
    burn(300);
    return 0;
}

/* The thread shares its creator's thread-local data. A signal's frame would show on its stack. */
static void clones_raw(void)
{
    static volatile pid_t tid = 1;
    burn(1);
    CHECK(clone(works_as_raw_clone, (void *)(raw_stack + sizeof raw_stack),
                CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                    CLONE_CHILD_CLEARTID,
                NULL, NULL, NULL, &tid) > 0);
    while (tid)
        syscall(SYS_futex, &tid, FUTEX_WAIT, 1, NULL);
    for (size_t i = 0; i < sizeof raw_stack - 768; i++)
        CHECK(raw_stack[i] == 0);
}

const struct scenario surroundings_scenarios[] = {
    {"lowest-descriptor", keeps_lowest_descriptor_free, NULL},
    {"filter-before", starts_thread, kill_for_rare_calls},
    {"filter-after", filters_then_starts_thread, NULL},
    {"filter-then-run", filters_then_runs, NULL},
    {"filter-sockets", kills_for_sockets, NULL},
    {"filter-timers", kills_for_new_timers, NULL},
    {"filter-queueing", kills_for_queueing, NULL},
    {"filter-all", allows_only_exit, NULL},
    {"one-thread", starts_thread, NULL},
    {"undumpable", becomes_undumpable, NULL},
    {"blocks-and-reads", blocks_and_reads, NULL},
    {"beside-many", works_beside_many_threads, NULL},
    {"deepbind", binds_deeply, NULL},
    {"deepbind-now", binds_deeply_at_once, NULL},
    {"namespace", opens_namespace, NULL},
    {"namespace-busy", opens_namespace_while_busy, NULL},
    {"notified", notifies_by_thread, NULL},
    {"raw-clone", clones_raw, NULL},
    {0}};
