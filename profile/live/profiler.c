/*
 * The embedder's profiler: a sampler, and a thread that drains it into a recording in memory.
 *
 * That thread, the drainer, opens files to name frames. It has a descriptor table of its own, so
 * that it neither takes a number that the host counts on nor loses a file that the host closes. The
 * resolver keeps files open, and so no other thread may use it.
 *
 * A second thread, the anchor, only waits for the drainer. If the host's threads all end, the
 * anchor still has the host's descriptors, and the C library runs the exit handlers on it.
 */
#include <stackweave/profiler.h>

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/proc_stat.h"
#include "base/util.h"
#include "profile/command_line.h"
#include "profile/live/feed.h"
#include "profile/live/unread_vms.h"
#include "runtime/sampler/service.h"

#define DRAIN_INTERVAL_NS 20000000U

enum phase {
    STARTING,
    RUNNING,
    STOPPING,
    ENDED
};

/* A call of swv_profiler_take, which the drainer answers. */
struct taking {
    swv_profile **out;
    int error;
    bool is_done;
};

struct swv_profiler {
    pid_t pid;
    swv_sampler_options options;
    pthread_t anchor;
    sigset_t host_mask;            /* of the thread that started the profiler */
    pthread_mutex_t mutex;         /* guards the fields below */
    pthread_cond_t changed, ended; /* the anchor waits on the second, so that it never wakes */
    enum phase phase;
    bool wants_update;     /* of the recording, by the drainer */
    struct taking *taking; /* or NULL */
    bool host_has_ended;
    int error;
    swv_sampler *sampler;
    swv_resolver *resolver;
    struct swvi_feed feed;
    struct swvi_unread_vms unread;
    struct swvi_run run;
    char *program;
    uint32_t noted_troubles;
    swv_sampler_stats stats, taken; /* as of the last update, and of the last take */
};

static int take_sample(const swv_sample *sample, void *user)
{
    swv_profiler *profiler = user;
    swvi_unread_vms_see(&profiler->unread, sample->stack);
    return swvi_feed_sample(sample, &profiler->feed);
}

/* After an error the samples so far are kept, and the rest count as lost. */
static void drain(swv_profiler *profiler)
{
    swv_modules_index();
    if (!(profiler->options.capture_flags & SWV_CAPTURE_NATIVE_ONLY))
        swvi_unread_vms_look(&profiler->unread);
    if (!profiler->error)
        profiler->error = swv_sampler_drain(profiler->sampler, take_sample, profiler);
}

static void wait_for_interval(swv_profiler *profiler)
{
    uint64_t ns = swvi_clock_ns(CLOCK_MONOTONIC) + DRAIN_INTERVAL_NS;
    struct timespec deadline = swvi_from_ns(ns);
    pthread_cond_clockwait(&profiler->changed, &profiler->mutex, CLOCK_MONOTONIC, &deadline);
}

/*
 * Whether main has left by pthread_exit, and all other threads have ended. /proc/self/cwd is tried
 * first: that link disappears with the main thread, and reading it takes no descriptor that the
 * host may be counting on.
 */
static bool is_last_thread(const swv_profiler *profiler)
{
    const struct swvi_ring *ring = swvi_sampler_ring(profiler->sampler);
    char target;
    uint64_t fields[STAT_FIELDS];
    return readlink("/proc/self/cwd", &target, 1) < 0 && swvi_proc_stat(profiler->pid, fields) &&
           fields[STAT_STATE] == 'Z' &&
           fields[STAT_THREADS] == 3 + (ring ? ring->watcher_threads : 0);
}

static int open_recording(swv_profiler *profiler)
{
    int error = swv_resolver_create(NULL, &profiler->resolver);
    if (error)
        return error;
    profiler->program = swvi_own_program();
    if (!profiler->program)
        return -ENOMEM;
    profiler->feed.process_name = basename(profiler->program);
    profiler->run =
        swvi_run_begin(profiler->program, profiler->options.hz, profiler->options.clock);
    return swvi_writer_open(NULL, &profiler->run, &profiler->feed.writer, NULL);
}

static int start_sampler(swv_profiler *profiler)
{
    int error = swv_sampler_start(&profiler->options, &profiler->sampler);
    if (error)
        return error;
    struct swvi_process_desc desc = {.pid = profiler->pid,
                                     .named = swvi_sampler_named(profiler->sampler)};
    profiler->feed.process = swvi_process_open(profiler->resolver, &desc);
    if (profiler->feed.process)
        return 0;
    swv_sampler_destroy(profiler->sampler);
    profiler->sampler = NULL;
    return -ENOMEM;
}

/* Brings the recording up to date, with its totals and notes. */
static void update(swv_profiler *profiler)
{
    struct swvi_ring *ring = swvi_sampler_ring(profiler->sampler);
    if (ring) {
        swvi_ring_ask_flush(ring);
        swvi_ring_await_flush(ring, swvi_clock_ns(CLOCK_MONOTONIC));
    }
    swv_sampler_stats stats = {.size = sizeof stats};
    swv_sampler_stats_get(profiler->sampler, &stats);
    uint64_t cpu_ns = stats.cpu_ns; /* read now, since the host runs on while samples are named */
    drain(profiler);
    swv_sampler_stats_get(profiler->sampler, &stats);
    stats.cpu_ns = cpu_ns;
    profiler->stats = stats;
    stats = swvi_stats_since(&stats, &profiler->taken);
    swvi_run_update(&profiler->run, &stats);
    swvi_writer_set_run(profiler->feed.writer, &profiler->run);
    swvi_note_troubles(profiler->feed.writer, stats.troubles & ~profiler->noted_troubles);
    profiler->noted_troubles = stats.troubles;
    swvi_unread_vms_note(&profiler->unread, profiler->feed.writer, profiler->feed.process_name);
    profiler->wants_update = false;
    pthread_cond_broadcast(&profiler->changed);
}

static int make_profile(swv_profiler *profiler, swv_profile **out)
{
    return profiler->error == -ENOMEM ? -ENOMEM
                                      : swvi_writer_snapshot(profiler->feed.writer, out, NULL);
}

/* Hands out the recording as of the last update, and begins another. On an error it goes on. */
static int take_and_reset(swv_profiler *profiler, swv_profile **out)
{
    struct swvi_run next = swvi_run_after(&profiler->run);
    struct swvi_writer *writer;
    int error = swvi_writer_open(NULL, &next, &writer, NULL);
    if (!error && out)
        error = make_profile(profiler, out);
    if (error) {
        swvi_writer_free(writer);
        return error;
    }
    swvi_writer_free(profiler->feed.writer);
    profiler->feed.writer = writer;
    profiler->run = next;
    profiler->taken = profiler->stats;
    profiler->error = 0;
    profiler->noted_troubles = 0;
    swvi_unread_vms_free(&profiler->unread);
    if (profiler->phase != ENDED)
        swvi_resolver_tidy(profiler->resolver);
    return 0;
}

static void answer_taking(swv_profiler *profiler)
{
    if (!profiler->taking)
        return;
    profiler->taking->error = take_and_reset(profiler, profiler->taking->out);
    profiler->taking->is_done = true;
    profiler->taking = NULL;
}

static void drain_until_stopped(swv_profiler *profiler)
{
    profiler->phase = RUNNING;
    pthread_cond_broadcast(&profiler->changed);
    while (profiler->phase == RUNNING && !profiler->host_has_ended) {
        wait_for_interval(profiler);
        if (profiler->phase == RUNNING && profiler->wants_update) {
            update(profiler);
            answer_taking(profiler);
        } else if (profiler->phase == RUNNING) {
            drain(profiler);
        }
        profiler->host_has_ended = is_last_thread(profiler);
    }
    swv_sampler_stop(profiler->sampler);
    if (profiler->wants_update || profiler->host_has_ended)
        update(profiler);
}

static void announce_end(swv_profiler *profiler)
{
    profiler->phase = ENDED;
    pthread_cond_broadcast(&profiler->changed);
    pthread_cond_signal(&profiler->ended);
}

static void *run_drainer(void *argument)
{
    swv_profiler *profiler = argument;
    swvi_descriptors_leave();
    pthread_mutex_lock(&profiler->mutex);
    profiler->error = open_recording(profiler);
    if (!profiler->error)
        profiler->error = start_sampler(profiler);
    if (profiler->sampler)
        drain_until_stopped(profiler);
    swvi_feed_release(&profiler->feed);
    swvi_unread_vms_free(&profiler->unread);
    swv_resolver_destroy(profiler->resolver);
    announce_end(profiler);
    pthread_mutex_unlock(&profiler->mutex);
    return NULL;
}

static void *run_anchor(void *argument)
{
    swv_profiler *profiler = argument;
    pthread_setname_np(pthread_self(), "stackweave");
    /* Past our own hooks, which keep the sampler's signal open in a thread that blocks all. */
    uint64_t urgent = UINT64_C(1) << (SIGURG - 1);
    swvi_syscall(SYS_rt_sigprocmask, SIG_BLOCK, (long)&urgent, 0, sizeof urgent, 0, 0);
    pthread_t drainer;
    pthread_mutex_lock(&profiler->mutex);
    int error = pthread_create(&drainer, NULL, run_drainer, profiler);
    if (error) {
        profiler->error = -error;
        announce_end(profiler);
    }
    while (profiler->phase != ENDED)
        pthread_cond_wait(&profiler->ended, &profiler->mutex);
    pthread_mutex_unlock(&profiler->mutex);
    if (!error)
        pthread_join(drainer, NULL);
    /* libc is about to run the host's exit handlers on this thread, so give it the host's mask. */
    if (profiler->host_has_ended)
        pthread_sigmask(SIG_SETMASK, &profiler->host_mask, NULL);
    return NULL;
}

/* The threads start with all signals blocked, so that they receive none of the host's. */
static int start_threads(swv_profiler *profiler)
{
    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, NULL, &profiler->host_mask);
    pthread_attr_init(&attributes);
    int error = pthread_attr_setsigmask_np(&attributes, &all);
    if (!error)
        error = pthread_create(&profiler->anchor, &attributes, run_anchor, profiler);
    pthread_attr_destroy(&attributes);
    if (error)
        return -error;

    pthread_mutex_lock(&profiler->mutex);
    while (profiler->phase == STARTING)
        pthread_cond_wait(&profiler->changed, &profiler->mutex);
    error = profiler->sampler ? 0 : profiler->error;
    pthread_mutex_unlock(&profiler->mutex);
    if (error)
        pthread_join(profiler->anchor, NULL);
    return error;
}

static void destroy(swv_profiler *profiler)
{
    swv_sampler_destroy(profiler->sampler);
    if (profiler->feed.writer)
        swvi_writer_free(profiler->feed.writer);
    free(profiler->program);
    free(profiler);
}

int swv_profiler_start(const swv_sampler_options *theirs, swv_profiler **out)
{
    swv_sampler_options options;
    int error = swvi_copy_sized(&options, sizeof options, theirs);
    if (error)
        return error;
    if (!out || options.clock > SWV_CLOCK_WALL || options.hz > SWV_MAX_HZ ||
        (options.flags & SWV_SAMPLER_SKIP_CALLER))
        return -EINVAL;
    options.size = sizeof options;
    options.flags |= SWV_SAMPLER_SKIP_CALLER;

    swv_profiler *profiler = malloc(sizeof *profiler);
    if (!profiler)
        return -ENOMEM;
    *profiler = (swv_profiler){.pid = getpid(),
                               .options = options,
                               .mutex = PTHREAD_MUTEX_INITIALIZER,
                               .changed = PTHREAD_COND_INITIALIZER,
                               .ended = PTHREAD_COND_INITIALIZER};
    error = swv_sampler_thread_attach();
    if (!error)
        error = start_threads(profiler);
    if (error) {
        destroy(profiler);
        return error;
    }
    swv_sampler_thread_attach(); /* again, to start this thread's clock now that the sampler runs */
    *out = profiler;
    return 0;
}

int swv_profiler_snapshot(swv_profiler *profiler, swv_profile **out)
{
    if (!profiler || !out)
        return -EINVAL;
    if (profiler->pid != getpid())
        return -ECHILD;
    pthread_mutex_lock(&profiler->mutex);
    profiler->wants_update = true;
    pthread_cond_broadcast(&profiler->changed);
    while (profiler->wants_update && profiler->phase != ENDED)
        pthread_cond_wait(&profiler->changed, &profiler->mutex);
    int error = make_profile(profiler, out);
    pthread_mutex_unlock(&profiler->mutex);
    return error;
}

int swv_profiler_take(swv_profiler *profiler, swv_profile **out)
{
    if (!profiler)
        return -EINVAL;
    if (profiler->pid != getpid())
        return -ECHILD;
    /* The drainer writes to this frame, so the thread must not be cancelled out of it. */
    struct taking taking = {.out = out};
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&profiler->mutex);
    while (profiler->taking)
        pthread_cond_wait(&profiler->changed, &profiler->mutex);
    profiler->taking = &taking;
    profiler->wants_update = true;
    pthread_cond_broadcast(&profiler->changed);
    while (!taking.is_done && profiler->phase != ENDED)
        pthread_cond_wait(&profiler->changed, &profiler->mutex);
    if (!taking.is_done) { /* an exit handler is calling, and the drainer is gone */
        taking.error = take_and_reset(profiler, out);
        profiler->taking = NULL;
        pthread_cond_broadcast(&profiler->changed);
    }
    pthread_mutex_unlock(&profiler->mutex);
    pthread_setcancelstate(cancel_state, NULL);
    return taking.error;
}

int swv_profiler_stop(swv_profiler *profiler, swv_profile **out)
{
    if (!profiler)
        return -EINVAL;
    /* The fork may have caught the drainer half way through a change, so nothing can be freed. */
    if (profiler->pid != getpid())
        return -ECHILD;
    pthread_mutex_lock(&profiler->mutex);
    if (profiler->phase == RUNNING)
        profiler->phase = STOPPING;
    profiler->wants_update = out != NULL;
    pthread_cond_broadcast(&profiler->changed);
    pthread_mutex_unlock(&profiler->mutex);
    /* An exit handler of the host may be calling us on the anchor. */
    if (!pthread_equal(profiler->anchor, pthread_self()))
        pthread_join(profiler->anchor, NULL);
    int error = out ? make_profile(profiler, out) : 0;
    destroy(profiler);
    return error;
}
