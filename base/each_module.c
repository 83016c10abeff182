#include "base/each_module.h"

#include <pthread.h>
#include <stdbool.h>

#include "base/clock.h"
#include "base/util.h"

/*
 * Listings share it, and a fork takes it alone. Neither waits for more than a second, since the
 * other may in turn be waiting for a lock that the host holds across its fork.
 */
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;

/* Other fork handlers may list modules while this thread has the gate. */
static SIGNAL_SAFE_TLS bool is_forking;

static struct timespec deadline(void)
{
    return swvi_from_ns(swvi_clock_ns(CLOCK_MONOTONIC) + NS_PER_SECOND);
}

static void before_fork(void)
{
    struct timespec end = deadline();
    is_forking = pthread_rwlock_clockwrlock(&gate, CLOCK_MONOTONIC, &end) == 0;
}

static void after_fork(void)
{
    if (is_forking)
        pthread_rwlock_unlock(&gate);
    is_forking = false;
}

static void after_fork_in_child(void)
{
    gate = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
    is_forking = false;
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

int swvi_each_module(int (*each)(struct dl_phdr_info *info, size_t size, void *user), void *user)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct timespec end = deadline();
    bool entered = !is_forking && pthread_rwlock_clockrdlock(&gate, CLOCK_MONOTONIC, &end) == 0;
    int result = dl_iterate_phdr(each, user);
    if (entered)
        pthread_rwlock_unlock(&gate);
    return result;
}
