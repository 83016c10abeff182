/* A plugin that starts threads. It is loaded so that it finds the C library before any hook. */
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/signalfd.h>

#include "tests/support/budget.h"

bool plugin_works(void), plugin_faults(void), plugin_overflows(void), plugin_calls_its_own(void);

static pthread_key_t key;
static volatile bool key_is_unset = true;
static volatile int *volatile nowhere;

static void *works_in_plugin(void *unused)
{
    FOR_CPU_MS(400)
    for (unsigned i = 0; i < 100000; i++)
        __asm__ volatile("");
    key_is_unset &= !pthread_getspecific(key);
    return unused;
}

static void *faults_in_plugin(void *unused)
{
    *nowhere = 1;
    return unused;
}

/* NOLINTNEXTLINE(misc-no-recursion): its depth is the point */
static __attribute__((noinline)) void *overflows_in_plugin(void *above)
{
    void *volatile here = above;
    if (key_is_unset)
        overflows_in_plugin((void *)&here);
    return here;
}

static bool run(void *(*routine)(void *))
{
    pthread_t thread;
    return pthread_create(&thread, NULL, routine, NULL) == 0 && pthread_join(thread, NULL) == 0;
}

/* A second C library gives out the same keys as the first, and must find no value of ours there. */
bool plugin_works(void)
{
    return pthread_key_create(&key, NULL) == 0 && !pthread_getspecific(key) &&
           run(works_in_plugin) && key_is_unset;
}

/* This signalfd is that of bundled.c. */
bool plugin_calls_its_own(void)
{
    return signalfd(1000, &(sigset_t){0}, 234) == 1234;
}

bool plugin_faults(void)
{
    return run(faults_in_plugin);
}

bool plugin_overflows(void)
{
    return run(overflows_in_plugin);
}
