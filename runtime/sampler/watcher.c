/*
 * The watcher opens files all the time, so it has a descriptor table of its own. A second thread,
 * the anchor, keeps the host's: if the host's threads all end, the C library runs the exit handlers
 * on the anchor. Both are the C library's threads, and neither allocates.
 */
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/close_range.h>
#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/descriptors.h"
#include "base/each_module.h"
#include "base/recovery.h"
#include "base/sparse.h"
#include "base/valgrind.h"
#include "runtime/sampler/off_cpu.h"
#include "runtime/signals/blocked.h"

/*
 * The host's allocator may be locked in the child of a fork. The C library allocates nothing for a
 * thread that takes over the stack of another, and at this odd size it picks our parent's.
 */
#define STACK_BYTES ((size_t)17 << 16)

/* After a round, the watcher rests for at least this many times as long. */
#define REST_SHARE 11
#define LONGEST_REST_NS NS_PER_SECOND

#define CHORES_NS (100 * NS_PER_MS)
#define PATIENCE_NS NS_PER_SECOND
#define NAP_US 50

/* The C library's own signals must reach every thread, or a change of user would hang. */
#define OUR_MASK (~(SIGNAL_BIT(32) | SIGNAL_BIT(33)))

enum role {
    ANCHOR,
    WATCHER,
    ROLE_COUNT
};

struct watch {
    size_t bytes; /* of this mapping, which ends with the poller's buffer */
    uint64_t host_mask;
    bool has_secure_bits; /* such as the one that keeps capabilities across a change of user */
    _Atomic int roles_taken;
    _Atomic pid_t tids[ROLE_COUNT];
    _Atomic uint32_t is_over; /* a futex */
    atomic_bool is_stopping, host_has_ended;
    uint64_t chores_ns;
    struct swvi_poller poller;
};

/* Held while the watcher starts or stops, and while it stands aside. */
static pthread_mutex_t control = PTHREAD_MUTEX_INITIALIZER;
static struct swvi_run_state *_Atomic watched_run;
static struct watch *current;
static bool is_barred;

static bool has_ended(pid_t tid)
{
    return tid && SYSTEM(tgkill, SYSTEM(getpid), tid, 0) == -ESRCH;
}

static void wait_on(_Atomic uint32_t *word, uint32_t value, uint64_t most_ns)
{
    struct timespec timeout = swvi_from_ns(most_ns);
    SYSTEM(futex, word, FUTEX_WAIT, value, &timeout);
}

/* With no table of its own, the watcher must keep no descriptor. */
static int open_tasks(void)
{
    bool may_leave = swvi_filter_spares_rare_calls() && !swvi_valgrind(VALGRIND_IS_RUNNING, 0, 0);
    if (!may_leave || SYSTEM(close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) != 0)
        return -1;
    long fd = SYSTEM(openat, AT_FDCWD, "/proc/self/task", O_PATH | O_DIRECTORY);
    return fd < 0 ? -1 : (int)fd;
}

/* A recorder finds only the threads that run, and nothing announces the end of the last one. */
static void do_chores(struct watch *watch, uint64_t now_ns, bool is_dormant)
{
    if (now_ns - watch->chores_ns < CHORES_NS)
        return;
    watch->chores_ns = now_ns;
    watch->host_has_ended = swvi_sight_main_left_with(&watch->poller, ROLE_COUNT);
    if (!watch->poller.run->desc.has_recorder || is_dormant)
        return;
    swvi_threads_lock();
    size_t count = 0;
    for (struct swvi_thread_entry *entry = swvi_thread_entries; entry; entry = entry->next)
        count += entry->tid != 0;
    if (count != swvi_thread_count())
        swvi_threads_scan();
    swvi_threads_unlock();
}

/* Rests vary at random, so that polls do not keep step with a host that waits at a fixed rate. */
static uint64_t rest_ns(const struct swvi_run_state *run, uint64_t now_ns, uint64_t cost_ns)
{
    uint64_t mean_ns = cost_ns < run->period_ns ? run->period_ns - cost_ns : 0;
    if (mean_ns < REST_SHARE * cost_ns)
        mean_ns = REST_SHARE * cost_ns < LONGEST_REST_NS ? REST_SHARE * cost_ns : LONGEST_REST_NS;
    return mean_ns / 2 + swvi_hash(run->salt, now_ns) % (mean_ns + 1);
}

static void poll_until_stopped(struct watch *watch)
{
    struct swvi_run_state *run = watch->poller.run;
    struct swvi_ring *ring = run->desc.ring;
    uint64_t cpu_ns = swvi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (bool was_dormant = ring->dormant;;) {
        uint32_t asked = ring->flushes_asked;
        bool is_dormant = ring->dormant;
        bool is_last = watch->is_stopping || watch->host_has_ended || ring->closed;
        bool flush = is_dormant || is_last || asked != ring->flushes_done;
        ring->holds_back |= !is_dormant;
        if (run->desc.before_capture)
            run->desc.before_capture(ring);
        if (!(is_dormant && was_dormant) && !swvi_poll_threads(&watch->poller, flush))
            return;
        ring->flushes_done = asked;
        ring->holds_back = !is_dormant && !is_last;
        if (is_last) {
            ring->watcher_threads = 0;
            return;
        }
        was_dormant = is_dormant;
        uint64_t now_ns = swvi_clock_ns(CLOCK_MONOTONIC);
        do_chores(watch, now_ns, is_dormant);
        uint64_t cost_ns = swvi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
        cpu_ns += cost_ns;
        if (is_dormant)
            wait_on(&ring->dormant, 1, 2 * CHORES_NS);
        else
            wait_on(&ring->flushes_asked, asked, rest_ns(run, now_ns, cost_ns));
    }
}

static void end_watch(struct watch *watch)
{
    watch->is_over = 1;
    SYSTEM(futex, &watch->is_over, FUTEX_WAKE, 1);
}

/* The watcher must have gone first, or the C library would take it for the last thread. */
static void anchor(struct watch *watch)
{
    while (!watch->is_over)
        SYSTEM(futex, &watch->is_over, FUTEX_WAIT, 0, NULL);
    while (watch->tids[WATCHER] && !has_ended(watch->tids[WATCHER]))
        swvi_nap_us(NAP_US);
    if (watch->host_has_ended)
        swvi_set_mask(watch->host_mask);
}

void *swvi_watcher_routine(void *argument)
{
    struct watch *watch = argument;
    swvi_threads_add_caller((uintptr_t)swvi_watcher_routine);
    swvi_set_mask(OUR_MASK); /* past the hooks, which would keep some signals open */
    SYSTEM(prctl, PR_SET_NAME, "stackweave");
    enum role role = watch->roles_taken++;
    watch->tids[role] = (pid_t)SYSTEM(gettid);
    if (role == ANCHOR) {
        anchor(watch);
        return NULL;
    }
    watch->poller.tasks = open_tasks();
    poll_until_stopped(watch);
    end_watch(watch);
    return NULL;
}

static int start_thread(struct watch *watch, size_t stack_bytes)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (stack_bytes)
        pthread_attr_setstacksize(&attributes, stack_bytes);
    /* The mask is inherited, since to put it in the attributes would allocate. */
    uint64_t mask = swvi_change_mask(SIG_BLOCK, OUR_MASK);
    int error = pthread_create(&thread, &attributes, swvi_watcher_routine, watch);
    swvi_set_mask(mask);
    pthread_attr_destroy(&attributes);
    return error;
}

/* A program's thread-local data may need more than our usual stack. */
static bool add_thread(struct watch *watch)
{
    int error = start_thread(watch, STACK_BYTES);
    return error == EINVAL ? start_thread(watch, 0) == 0 : !error;
}

/* Returns false if it is stuck: the mapping must then stay. */
static bool await_end(struct watch *watch, int threads)
{
    struct swvi_ring *ring = watch->poller.run->desc.ring;
    uint64_t start_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    watch->is_stopping = true;
    for (int role = threads - 1; role >= 0; role--) {
        while (watch->tids[role] != SYSTEM(gettid) && !has_ended(watch->tids[role])) {
            swvi_ring_ask_flush(ring);
            SYSTEM(futex, &ring->dormant, FUTEX_WAKE, INT_MAX);
            swvi_nap_us(NAP_US);
            if (swvi_clock_ns(CLOCK_MONOTONIC) - start_ns > PATIENCE_NS &&
                (watch->is_over ||
                 atomic_compare_exchange_strong(&watch->poller.capture, &(int){CAPTURE_UNDER_WAY},
                                                CAPTURE_ABANDONED)))
                return false;
        }
    }
    return true;
}

static void stop_threads(int threads)
{
    struct watch *watch = current;
    current = NULL;
    if (!watch)
        return;
    struct swvi_ring *ring = watch->poller.run->desc.ring;
    if (await_end(watch, threads))
        munmap(watch, watch->bytes);
    ring->holds_back = ring->watcher_threads = 0;
}

static void start_threads(struct swvi_run_state *run)
{
    size_t bytes = sizeof(struct watch) + BUFFER_BYTES(run->desc.sampling.max_depth);
    struct watch *watch = is_barred ? NULL : swvi_map_sparse(bytes, 0);
    int threads = 0;
    if (watch) {
        madvise(watch, bytes, MADV_DONTFORK);
        watch->bytes = bytes;
        watch->host_mask = swvi_change_mask(SIG_BLOCK, 0);
        watch->has_secure_bits = SYSTEM(prctl, PR_GET_SECUREBITS) != 0;
        watch->poller.run = run;
        watch->poller.buffer = watch + 1;
        run->desc.ring->holds_back = !run->desc.ring->dormant;
        while (threads < ROLE_COUNT && add_thread(watch))
            threads++;
    }
    current = watch;
    run->is_unwatched = threads < ROLE_COUNT;
    run->desc.ring->watcher_threads = (uint32_t)threads;
    if (!run->is_unwatched)
        return;
    if (watch)
        end_watch(watch);
    stop_threads(threads);
    swvi_trouble(run, SWV_TROUBLE_NO_WATCHER);
}

static int stop_listing(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)info, (void)size, (void)user;
    return 1;
}

void swvi_watcher_start(struct swvi_run_state *run)
{
    /* The first listing registers fork handlers, which the watcher must not wait to do. */
    if (!run->desc.just_forked)
        swvi_each_module(stop_listing, NULL);
    if (run->desc.has_recorder)
        swvi_filter_set_verdict(run->desc.sampling.filter_kills);
    pthread_mutex_lock(&control);
    watched_run = run;
    start_threads(run);
    pthread_mutex_unlock(&control);
}

void swvi_watcher_stop(void)
{
    if (!watched_run)
        return;
    pthread_mutex_lock(&control);
    stop_threads(ROLE_COUNT);
    watched_run = NULL;
    pthread_mutex_unlock(&control);
}

void swvi_watcher_after_fork(void)
{
    control = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    watched_run = NULL;
    current = NULL;
}

static bool read_capabilities(pid_t tid, struct __user_cap_data_struct sets[static 2])
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, tid};
    return SYSTEM(capget, &header, sets) == 0;
}

/* If so, a change of user or group does to our threads what it does to the caller. */
static bool shares_rights_with(const struct watch *watch)
{
    struct __user_cap_data_struct callers[2] = {0}, ours[2] = {0};
    pid_t tid = watch->tids[WATCHER];
    return tid && SYSTEM(prctl, PR_GET_SECUREBITS) == 0 && !watch->has_secure_bits &&
           read_capabilities(0, callers) && read_capabilities(tid, ours) &&
           memcmp(callers, ours, sizeof ours) == 0;
}

bool swvi_watcher_step_aside(bool only_if_rights_differ)
{
    if (!watched_run || !swvi_signals_in_own_process())
        return false;
    pthread_mutex_lock(&control);
    if (only_if_rights_differ && (!current || shares_rights_with(current))) {
        pthread_mutex_unlock(&control);
        return false;
    }
    stop_threads(ROLE_COUNT);
    return true;
}

void swvi_watcher_step_back(bool may_return)
{
    int saved_errno = errno;
    struct swvi_run_state *run = watched_run;
    /* Only the agent reads a filter that the host installs, and so knows what it would kill for. */
    is_barred |= !may_return || (run && !run->desc.has_recorder && !swvi_recovery->began_filtered &&
                                 swvi_thread_is_filtered());
    if (run && !run->desc.ring->closed)
        start_threads(run);
    pthread_mutex_unlock(&control);
    errno = saved_errno;
}
