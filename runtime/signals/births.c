/* Following threads from their first instruction to their last, and through forks. */
#include <errno.h>
#include <limits.h>

#include "runtime/signals/owner.h"

static int prepare_error;

static bool ask_for_round(uintptr_t round)
{
    return pthread_setspecific(swvi_signals.end_key, (void *)round) == 0;
}

/*
 * The key's value is the number of this round of destructors. The host's destructors take time and
 * may overflow too, so the thread keeps its entry for all rounds but the last. In the last,
 * a sanitizer's destructor unmaps whatever alternate stack the kernel has, which must not be ours.
 */
static void at_thread_end(void *value)
{
    uintptr_t round = (uintptr_t)value;
    struct swvi_thread_entry *self = swvi_own_entry;
    if (!self || (round < PTHREAD_DESTRUCTOR_ITERATIONS - 1 && ask_for_round(round + 1)) ||
        !swvi_signals_in_own_process())
        return;
    swvi_threads_lock();
    swvi_entry_end(self);
    if (swvi_stack_take_back(self))
        swvi_entry_release(self);
    swvi_own_entry = NULL;
    swvi_threads_unlock();
}

/*
 * A C library that dlmopen has loaded gives out keys from 0 again, and all the libraries keep their
 * values in the same place in a thread. So ours is the last of the keys that are kept in place.
 */
static int create_last_key(pthread_key_t *key)
{
    pthread_key_t taken[KEYS_IN_PLACE];
    size_t count = 0;
    int error;
    while (!(error = pthread_key_create(key, at_thread_end)) && *key < KEYS_IN_PLACE - 1 &&
           count < KEYS_IN_PLACE)
        taken[count++] = *key;
    while (count)
        pthread_key_delete(taken[--count]);
    return error;
}

static void prepare(void)
{
    swvi_signals.pid = (pid_t)SYSTEM(getpid);
    prepare_error = -create_last_key(&swvi_signals.end_key);
    if (!prepare_error)
        prepare_error = -pthread_atfork(NULL, NULL, swvi_signals_after_fork);
}

int swvi_births_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    return prepare_error;
}

/* Nothing here may allocate or free: glibc would reserve an arena of 64 MB for a new thread. */
static int attach(struct swvi_thread_entry *reserved, uintptr_t routine)
{
    swvi_threads_lock();
    struct swvi_thread_entry *self = swvi_entry_assign(reserved, (pid_t)SYSTEM(gettid));
    swvi_own_entry = self;
    if (self && routine)
        self->routine = routine;
    swvi_thread_lend_stack();
    swvi_threads_unlock();
    if (!self || (!pthread_getspecific(swvi_signals.end_key) && !ask_for_round(1)))
        return -ENOMEM;
    return swvi_mask_adopt();
}

int swvi_threads_add_caller(uintptr_t routine)
{
    int error = swvi_births_prepare();
    if (error || !swvi_signals_in_own_process())
        return error;
    swvi_signals_lend_stacks();
    return attach(NULL, routine);
}

/* Returns the argument for the host's routine. */
static NOINLINE void *begin_thread(struct swvi_thread_entry *reserved)
{
    int saved_errno = errno;
    void *argument = reserved->argument;
    if (!swvi_signals.keeps_still)
        attach(reserved, reserved->routine);
    errno = saved_errno;
    return argument;
}

/* These end in tail calls, so that no frame of ours stands in the thread's stacks. */
static void *run_pthread(void *reserved)
{
    void *(*routine)(void *) = (void *(*)(void *))((struct swvi_thread_entry *)reserved)->routine;
    return routine(begin_thread(reserved));
}

static int run_c11_thread(void *reserved)
{
    thrd_start_t routine = (thrd_start_t)((struct swvi_thread_entry *)reserved)->routine;
    return routine(begin_thread(reserved));
}

/* NULL if the thread is to start without us. */
static struct swvi_thread_entry *reserve(uintptr_t routine, void *argument)
{
    if (!swvi_signals.follows_threads || !swvi_signals_in_own_process())
        return NULL;
    swvi_threads_lock();
    struct swvi_thread_entry *entry = swvi_entry_reserve();
    swvi_threads_unlock();
    if (entry) {
        entry->routine = routine;
        entry->argument = argument;
    }
    return entry;
}

static void unreserve(struct swvi_thread_entry *entry)
{
    swvi_threads_lock();
    swvi_entry_release(entry);
    swvi_threads_unlock();
}

/* A new thread inherits its creator's mask, which must be the host's true one. */
int swvi_create_thread(swvi_pthread_create_fn *next, pthread_t *thread,
                       const pthread_attr_t *attributes, void *(*start)(void *), void *argument)
{
    struct swvi_thread_entry *entry = reserve((uintptr_t)start, argument);
    uint64_t closed = swvi_mask_close();
    int error = next(thread, attributes, entry ? run_pthread : start, entry ? entry : argument);
    swvi_mask_reopen(closed);
    if (error && entry)
        unreserve(entry);
    return error;
}

int swvi_create_c11_thread(swvi_thrd_create_fn *next, thrd_t *thread, thrd_start_t start,
                           void *argument)
{
    struct swvi_thread_entry *entry = reserve((uintptr_t)start, argument);
    uint64_t closed = swvi_mask_close();
    int result = next(thread, entry ? run_c11_thread : start, entry ? entry : argument);
    swvi_mask_reopen(closed);
    if (result != thrd_success && entry)
        unreserve(entry);
    return result;
}
