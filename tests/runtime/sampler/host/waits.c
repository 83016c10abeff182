/* Scenarios for the wall clock. They note real times, in milliseconds, for the test to compare. */
#include "tests/runtime/sampler/host/host.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/syscall.h>

#include "base/util.h"

#if EMBEDDED
#include <stackweave/sampler.h>
#endif

#define NOBODY 65534
#define IDLE_THREADS 500

static double now_ms(void)
{
    return cpu_ms(CLOCK_MONOTONIC);
}

static struct timespec span_of(int ms)
{
    return (struct timespec){.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000L};
}

static REAL_FRAME void in_nanosleep(int ms)
{
    struct timespec span = span_of(ms);
    CHECK(nanosleep(&span, NULL) == 0);
}

static REAL_FRAME void in_poll(int ms)
{
    CHECK(poll(NULL, 0, ms) == 0);
}

static REAL_FRAME void in_select(int ms)
{
    CHECK(select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = ms * 1000L}) == 0);
}

static REAL_FRAME void in_epoll_wait(int ms)
{
    int set = epoll_create1(EPOLL_CLOEXEC);
    CHECK(epoll_wait(set, &(struct epoll_event){0}, 1, ms) == 0);
    close(set);
}

static REAL_FRAME void in_sigtimedwait(int ms)
{
    struct timespec span = span_of(ms);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    CHECK(sigtimedwait(&set, NULL, &span) < 0 && errno == EAGAIN);
}

static const struct {
    const char *name;
    void (*wait)(int ms);
} waits[] = {{"in_nanosleep", in_nanosleep},
             {"in_poll", in_poll},
             {"in_select", in_select},
             {"in_epoll_wait", in_epoll_wait},
             {"in_sigtimedwait", in_sigtimedwait}};

/* How often the calling thread has blocked. */
static long count_waits(void)
{
    static const char key[] = "\nvoluntary_ctxt_switches:";
    char text[4096] = "";
    int fd = open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    CHECK(read(fd, text, sizeof text - 1) > 0 && strstr(text, key));
    close(fd);
    return strtol(strstr(text, key) + strlen(key), NULL, 10);
}

/*
 * A wait that blocks once and is not short has lasted as long as it would alone, however busy the
 * machine is: one that was woken and begun again blocks twice. So may a page fault, but not always.
 */
static double wait_undisturbed(void (*wait)(int ms))
{
    double total_ms = 0;
    for (int tries = 0, blockings = 0; blockings != 1; tries++) {
        CHECK(tries < 3);
        long before = count_waits();
        double start_ms = now_ms();
        wait(100);
        double taken_ms = now_ms() - start_ms;
        blockings = (int)(count_waits() - before);
        CHECK(taken_ms >= 100);
        total_ms += taken_ms;
    }
    return total_ms;
}

/* The ways take turns, so that a watcher that gets no CPU for a while misses none altogether. */
static void waits_in_every_way(void)
{
    double total_ms[ARRAY_LENGTH(waits)] = {0};
    for (int round = 0; round < 3; round++)
        for (size_t i = 0; i < ARRAY_LENGTH(waits); i++)
            total_ms[i] += wait_undisturbed(waits[i].wait);
    for (size_t i = 0; i < ARRAY_LENGTH(waits); i++)
        note_cpu(waits[i].name, total_ms[i]);
}

/* Each wait begins just after the thread was running, when a signal for it might be on its way. */
static REAL_FRAME void *works_and_waits(void *number)
{
    profile_this_thread();
    for (unsigned i = 0; i < 200; i++) {
        spin(1000 * (i % 97));
        double start_ms = now_ms();
        waits[(size_t)number].wait(1);
        CHECK(now_ms() - start_ms >= 1);
    }
    return NULL;
}

static void waits_briefly_and_often(void)
{
    run_threads(ARRAY_LENGTH(waits), works_and_waits);
}

static REAL_FRAME void *competes(void *number)
{
    profile_this_thread();
    double start_ms = now_ms();
    burn(150);
    note_cpu(number ? "second-cpu" : "first-cpu", cpu_ms(CLOCK_THREAD_CPUTIME_ID));
    note_cpu(number ? "second" : "first", now_ms() - start_ms);
    return NULL;
}

/* While one of the two runs, the other is queued. */
static void shares_one_cpu(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    run_threads(2, competes);
}

static pthread_barrier_t idle_barrier;

static REAL_FRAME void *idles(void *unused)
{
    pthread_barrier_wait(&idle_barrier);
    pthread_barrier_wait(&idle_barrier);
    return unused;
}

/* The threads are still waiting when the profile ends. */
static void leaves_threads_idle(void)
{
    pthread_barrier_init(&idle_barrier, NULL, IDLE_THREADS + 1);
    for (int i = 0; i < IDLE_THREADS; i++)
        start_thread(idles, NULL);
    pthread_barrier_wait(&idle_barrier);
    in_poll(1000);
}

/* The C library's poll leaves the frame pointer where it is, and the kernel does not tell it. */
static REAL_FRAME void keeps_frame_pointer(void)
{
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
    in_poll(100);
}

static REAL_FRAME void has_frame_of_varying_size(void)
{
    static volatile size_t size = 100;
    __asm__ volatile("" : : "r"(__builtin_alloca(size)) : "memory");
    in_poll(100);
}

static void waits_below_frame_pointers(void)
{
    keeps_frame_pointer();
    has_frame_of_varying_size();
    __asm__ volatile(""); /* no tail call */
}

static void waits_with_a_label(void)
{
#if EMBEDDED
    CHECK(swv_label_set("route", "/slow") == 0);
    in_poll(100);
    CHECK(swv_label_set("route", NULL) == 0);
    in_select(100);
#endif
}

static void waits_undumpable(void)
{
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    in_poll(200);
}

/* The C library aborts if a thread that lacks the kept capabilities cannot follow. */
static void waits_as_nobody(void)
{
    uint32_t header[] = {_LINUX_CAPABILITY_VERSION_3, 0}, sets[6];
    CHECK(syscall(SYS_capget, header, sets) == 0 && prctl(PR_SET_KEEPCAPS, 1) == 0);
    CHECK(setuid(NOBODY) == 0 && syscall(SYS_capset, header, sets) == 0);
    CHECK(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0);
    in_poll(200);
}

/* The kernel refuses this to a process with several threads. */
static void waits_in_a_user_namespace(void)
{
    CHECK(unshare(CLONE_NEWUSER) == 0);
    in_poll(200);
}

static void waits_in_a_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        in_select(200);
        _exit(0);
    }
    wait_for_success(child);
}

static void says_goodbye(void)
{
    CHECK(write(STDOUT_FILENO, "7\n", 2) == 2);
}

static void *outlives_main(void *unused)
{
    in_poll(100);
    return unused;
}

/* The process ends with its last thread, and its exit handlers still have their descriptors. */
static void leaves_by_pthread_exit(void)
{
    CHECK(atexit(says_goodbye) == 0);
    start_thread(outlives_main, NULL);
    pthread_exit(NULL);
}

const struct scenario wait_scenarios[] = {{"every-wait", waits_in_every_way, NULL},
                                          {"brief-waits", waits_briefly_and_often, NULL},
                                          {"one-cpu", shares_one_cpu, NULL},
                                          {"idle-threads", leaves_threads_idle, NULL},
                                          {"wait-fp", waits_below_frame_pointers, NULL},
                                          {"wait-label", waits_with_a_label, NULL},
                                          {"wait-undumpable", waits_undumpable, NULL},
                                          {"wait-nobody", waits_as_nobody, NULL},
                                          {"wait-unshared", waits_in_a_user_namespace, NULL},
                                          {"wait-child", waits_in_a_child, NULL},
                                          {"wait-last-thread", leaves_by_pthread_exit, NULL},
                                          {0}};
