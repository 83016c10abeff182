#include "jitreg/reclaim.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/copies.h"
#include "jitreg/guard.h"

/*
 * One grace period runs at a time, for the `waiting` blocks. Blocks that are retired meanwhile
 * collect in `fresh`, and wait for the next one.
 */
static struct swvi_retired *fresh, *waiting;
static swvi_grace grace;

void swvi_retire(struct swvi_retired *block)
{
    block->next = fresh;
    fresh = block;
}

void swvi_reclaim(void)
{
    while (waiting || fresh) {
        if (!waiting) {
            waiting = fresh;
            fresh = NULL;
            grace = SWVI_GRACE_BEGIN;
        }
        if (!swvi_grace_poll(&grace))
            return;
        while (waiting) {
            struct swvi_retired *block = waiting;
            waiting = block->next;
            free(block);
        }
    }
}

/*
 * We do not make fork wait for a writer, because the writer may need a lock that the allocator's
 * own fork handler has taken. The child therefore finds the registry as any reader would, which is
 * whole. Only these two lists may be half updated, so the child abandons them if a writer was at
 * work.
 */
static void in_child(void)
{
    if (swvi_guard_forked())
        fresh = waiting = NULL;
}

__attribute__((constructor(SWVI_CLAIM_PRIORITY))) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, in_child);
}
