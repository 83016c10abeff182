/* Has each new thread sampled from its first instruction, with no thread of ours to look for it. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <threads.h>

#include "base/util.h"
#include "runtime/agent/agent.h"

DECLARE_NEXT(pthread_create);
DECLARE_NEXT(thrd_create);

struct start {
    uintptr_t routine;
    void *argument;
    bool seems_blocked;
    struct start *next;
};

/* The next creator frees these: a new thread's first free would get it a malloc arena of 64 MB. */
static _Atomic(struct start *) used;

static void free_used(void)
{
    for (struct start *start = atomic_exchange(&used, NULL), *next; start; start = next) {
        next = start->next;
        free(start);
    }
}

/* NULL if the thread is to start unsampled. */
static struct start *new_start(uintptr_t routine, void *argument)
{
    free_used();
    struct start *start = swvi_agent_service ? malloc(sizeof *start) : NULL;
    if (start)
        *start = (struct start){routine, argument, swvi_agent_seems_blocked(), NULL};
    return start;
}

static NOINLINE void *begin_thread(struct start *start)
{
    int saved_errno = errno;
    void *argument = start->argument;
    swvi_agent_inherit_mask(start->seems_blocked);
    swvi_agent_service->add_thread(start->routine);
    start->next = used;
    while (!atomic_compare_exchange_weak(&used, &start->next, start))
        continue;
    errno = saved_errno;
    return argument;
}

/* These end in tail calls, so that no frame of ours stands in the thread's stacks. */
static void *run_pthread(void *start)
{
    void *(*routine)(void *) = (void *(*)(void *))((struct start *)start)->routine;
    return routine(begin_thread(start));
}

static int run_thrd(void *start)
{
    thrd_start_t routine = (thrd_start_t)((struct start *)start)->routine;
    return routine(begin_thread(start));
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                   void *argument)
{
    struct start *start = new_start((uintptr_t)routine, argument);
    if (!start)
        return NEXT(pthread_create)(thread, attributes, routine, argument);
    int error = NEXT(pthread_create)(thread, attributes, run_pthread, start);
    if (error)
        free(start);
    return error;
}

int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
    struct start *start = new_start((uintptr_t)routine, argument);
    if (!start)
        return NEXT(thrd_create)(thread, routine, argument);
    int result = NEXT(thrd_create)(thread, run_thrd, start);
    if (result != thrd_success)
        free(start);
    return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
