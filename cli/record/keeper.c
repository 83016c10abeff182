#include "cli/record/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "cli/rare_calls.h"
#include "cli/record/events.h"
#include "runtime/signals/system.h"

/*
 * No bell tells of a stranger, or of a thread that waits too often, so every image is also visited
 * in rounds. They grow rarer from the last sign of either, up to one of two limits.
 */
#define ROUND_NS (20 * NS_PER_MS)
#define LONGEST_ROUND_NS (250 * NS_PER_MS)
#define IDLE_ROUND_NS NS_PER_SECOND /* while no thread runs, and none is a stranger */

/* Listing thousands of threads is slow. It gets one part in this many of the keeper's time. */
#define SEEKING_SHARE 50

/* From Linux 5.16, futex_waitv waits on this many words. Before that, all but one are polled. */
#define MAX_BELLS 128
#define POLL_NS (2 * NS_PER_MS)
#define FUTEX_WAITV_CALL 449
#define FUTEX_OF_32_BITS 2

struct awaited_bell {
    uint64_t value, address;
    uint32_t flags, reserved;
};

struct kept {
    struct kept *next;
    uint32_t bell, calls; /* their values when the image was last served */
    struct swvi_events events;
};

struct swvi_keeper {
    pthread_t thread;
    pthread_mutex_t mutex; /* guards the fields below */
    _Atomic uint32_t bell; /* of the recorder's first thread */
    struct kept *images;   /* those that rang last come first, and their bells are waited on */
    struct swvi_event_table *heard; /* whose bell is waited on in place of ours, or NULL */
    bool stopping;
    bool may_open, may_inspect, may_wait_for_many; /* as far as a seccomp filter goes */
    uint64_t next_round_ns, next_seeking_ns;
    uint64_t alerted_ns; /* when a round last had cause to follow soon */
    int calls;           /* see swvi_keeper_calls */
};

static void hasten_round(struct swvi_keeper *keeper, uint64_t latest_ns)
{
    if (keeper->next_round_ns > latest_ns)
        keeper->next_round_ns = latest_ns;
}

static void pass_on_call(const struct swvi_keeper *keeper, struct kept *image)
{
    uint32_t calls = image->events.ring->calls;
    if (calls != image->calls)
        eventfd_write(keeper->calls, 1);
    image->calls = calls;
}

static void serve_all(struct swvi_keeper *keeper, bool even_silent, uint64_t now_ns)
{
    for (struct kept **place = &keeper->images, *image; (image = *place);) {
        uint32_t bell = image->events.ring->events.bell;
        bool rang = bell != image->bell;
        image->bell = bell;
        image->events.may_open &= keeper->may_open;
        image->events.may_inspect = keeper->may_inspect;
        if ((rang || even_silent) && swvi_events_serve(&image->events)) {
            keeper->alerted_ns = now_ns;
            hasten_round(keeper, now_ns + ROUND_NS);
        }
        if (rang) {
            pass_on_call(keeper, image);
            hasten_round(keeper, now_ns + LONGEST_ROUND_NS);
        }
        if (rang && image != keeper->images) {
            *place = image->next;
            image->next = keeper->images;
            keeper->images = image;
        } else {
            place = &image->next;
        }
    }
}

/* Returns the longest time that may pass until the next search. */
static uint64_t seek_strangers(struct swvi_keeper *keeper, uint64_t now_ns)
{
    if (now_ns < keeper->next_seeking_ns)
        return keeper->next_seeking_ns - now_ns;
    uint64_t cpu_ns = swvi_clock_ns(CLOCK_THREAD_CPUTIME_ID), longest_ns = IDLE_ROUND_NS;
    for (struct kept *image = keeper->images; image; image = image->next) {
        struct swvi_events *events = &image->events;
        bool has_run = swvi_events_have_run(events);
        if (has_run)
            swvi_events_seek_strangers(events);
        if (has_run || events->has_strangers)
            longest_ns = LONGEST_ROUND_NS;
        if (has_run && events->has_strangers)
            keeper->alerted_ns = now_ns;
    }
    keeper->next_seeking_ns =
        now_ns + SEEKING_SHARE * (swvi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
    return longest_ns;
}

static void work(struct swvi_keeper *keeper)
{
    uint64_t now_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    bool round_is_due = now_ns >= keeper->next_round_ns;
    serve_all(keeper, round_is_due, now_ns);
    if (!round_is_due)
        return;
    uint64_t longest_ns = seek_strangers(keeper, now_ns);
    uint64_t length_ns = (now_ns - keeper->alerted_ns) / 2;
    if (length_ns > longest_ns)
        length_ns = longest_ns;
    keeper->next_round_ns = now_ns + (length_ns > ROUND_NS ? length_ns : ROUND_NS);
}

static struct awaited_bell awaited(const _Atomic uint32_t *bell, uint32_t value)
{
    return (struct awaited_bell){value, (uintptr_t)bell, FUTEX_OF_32_BITS, 0};
}

/*
 * The two waits let go of the mutex meanwhile. A ring that is unmapped by then just ends the wait.
 * The first returns false if the kernel refuses it.
 */
static bool wait_for_bells(struct swvi_keeper *keeper)
{
    struct awaited_bell bells[MAX_BELLS] = {awaited(&keeper->bell, keeper->bell)};
    long count = 1;
    const struct kept *image = keeper->images;
    for (; image && count < MAX_BELLS; image = image->next)
        bells[count++] = awaited(&image->events.ring->events.bell, image->bell);
    if (image) /* whose bell will not be heard */
        hasten_round(keeper, swvi_clock_ns(CLOCK_MONOTONIC) + ROUND_NS);
    struct timespec deadline = swvi_from_ns(keeper->next_round_ns);
    pthread_mutex_unlock(&keeper->mutex);
    long result =
        swvi_syscall(FUTEX_WAITV_CALL, (long)bells, count, 0, (long)&deadline, CLOCK_MONOTONIC, 0);
    pthread_mutex_lock(&keeper->mutex);
    return result >= 0 || result == -EAGAIN || result == -ETIMEDOUT || result == -EFAULT ||
           result == -EINTR;
}

static void wait_for_one_bell(struct swvi_keeper *keeper)
{
    const struct kept *image = keeper->images;
    keeper->heard = image ? &image->events.ring->events : NULL;
    const _Atomic uint32_t *bell = image ? &keeper->heard->bell : &keeper->bell;
    uint32_t value = image ? image->bell : keeper->bell;
    uint64_t now_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    uint64_t left_ns = keeper->next_round_ns > now_ns ? keeper->next_round_ns - now_ns : 0;
    uint64_t poll_ns = keeper->may_open ? POLL_NS : ROUND_NS;
    struct timespec left =
        swvi_from_ns(image && image->next && poll_ns < left_ns ? poll_ns : left_ns);
    pthread_mutex_unlock(&keeper->mutex);
    SYSTEM(futex, bell, FUTEX_WAIT, value, &left);
    pthread_mutex_lock(&keeper->mutex);
    keeper->heard = NULL;
}

/* PERF_DESCRIPTOR is then always free, and no child of the recorder inherits an event. */
static bool take_own_descriptors(unsigned kept)
{
    return close_range(kept + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0 && close_range(0, kept - 1, 0) == 0;
}

static void *run(void *argument)
{
    struct swvi_keeper *keeper = argument;
    keeper->may_open = keeper->may_open && take_own_descriptors((unsigned)keeper->calls);
    pthread_mutex_lock(&keeper->mutex);
    while (!keeper->stopping) {
        work(keeper);
        if (keeper->may_wait_for_many)
            keeper->may_wait_for_many = wait_for_bells(keeper);
        else
            wait_for_one_bell(keeper);
    }
    pthread_mutex_unlock(&keeper->mutex);
    return NULL;
}

/* The standard descriptors are all open, so this one is above them. */
static int open_calls(void)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd != PERF_DESCRIPTOR)
        return fd;
    int other = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    close(fd);
    return other;
}

struct swvi_keeper *swvi_keeper_start(void)
{
    struct swvi_keeper *keeper = malloc(sizeof *keeper);
    if (!keeper)
        return NULL;
    *keeper = (struct swvi_keeper){.mutex = PTHREAD_MUTEX_INITIALIZER,
                                   .may_open = swvi_survives_call(SYS_perf_event_open) &&
                                               swvi_survives_call(SYS_close_range),
                                   .may_inspect = swvi_survives_call(SYS_get_robust_list),
                                   .may_wait_for_many = swvi_survives_call(FUTEX_WAITV_CALL)};
    keeper->calls = open_calls();
    /* The thread inherits the mask that leaves signals to the recorder's signalfd. */
    if (keeper->calls >= 0 && pthread_create(&keeper->thread, NULL, run, keeper) == 0)
        return keeper;
    if (keeper->calls >= 0)
        close(keeper->calls);
    free(keeper);
    return NULL;
}

int swvi_keeper_calls(const struct swvi_keeper *keeper)
{
    return keeper ? keeper->calls : -1;
}

/* Also before a ring goes, since its bell could not be rung afterwards. */
static void end_wait_for_one_bell(struct swvi_keeper *keeper)
{
    if (keeper->heard)
        swvi_ring_bell(keeper->heard);
    keeper->heard = NULL;
}

static void unlock_and_wake(struct swvi_keeper *keeper)
{
    end_wait_for_one_bell(keeper);
    keeper->bell++;
    pthread_mutex_unlock(&keeper->mutex);
    SYSTEM(futex, &keeper->bell, FUTEX_WAKE, 1);
}

void swvi_keeper_stop(struct swvi_keeper *keeper)
{
    if (!keeper)
        return;
    pthread_mutex_lock(&keeper->mutex);
    keeper->stopping = true;
    unlock_and_wake(keeper);
    pthread_join(keeper->thread, NULL);
    close(keeper->calls);
    free(keeper);
}

bool swvi_keeper_add(struct swvi_keeper *keeper, pid_t pid, struct swvi_ring *ring)
{
    struct kept *image = keeper ? calloc(1, sizeof *image) : NULL;
    if (!image || !swvi_events_init(&image->events, pid, ring)) {
        free(image);
        return false;
    }
    pthread_mutex_lock(&keeper->mutex);
    image->next = keeper->images;
    keeper->images = image;
    keeper->alerted_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    hasten_round(keeper, keeper->alerted_ns + ROUND_NS);
    unlock_and_wake(keeper);
    return true;
}

void swvi_keeper_remove(struct swvi_keeper *keeper, const struct swvi_ring *ring)
{
    if (!keeper)
        return;
    pthread_mutex_lock(&keeper->mutex);
    struct kept **place = &keeper->images;
    while (*place && (*place)->events.ring != ring)
        place = &(*place)->next;
    struct kept *image = *place;
    if (image)
        *place = image->next;
    end_wait_for_one_bell(keeper);
    pthread_mutex_unlock(&keeper->mutex);
    if (image)
        swvi_events_free(&image->events);
    free(image);
}
