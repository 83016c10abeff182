/*
 * The resolver's state. A resolver has processes; a process has modules; a module is a file at an
 * address. Files, and all that is looked up in them, are shared between processes. Everything
 * under the entry points in resolve.h and symbols.h runs with the lock held.
 */
#ifndef SWV_SYMBOLS_RESOLVER_H
#define SWV_SYMBOLS_RESOLVER_H

#include <pthread.h>

#include "symbols/pool.h"
#include "symbols/resolve.h"

struct swv_resolver {
    pthread_mutex_t lock;
    struct pool pool;
    swv_resolver_options options; /* debug_dirs is ours, and includes the system's */
    struct large_stack *stack;    /* on which the stacks of `self` are resolved */
    struct file *files;
    size_t file_count;
    struct swvi_process *processes;
    struct swvi_process *self;               /* for swv_resolve */
    uint64_t modules_loaded, modules_listed; /* the loader's count: now, and when self was told */
    struct table labels;                     /* a module's name and an offset, to "name+0xoffset" */
    struct table warned;                     /* by subject */
};

/* The lock. Leaving returns 0 or -ENOMEM, which stays: what was cached then may be incomplete. */
void swvi_resolver_enter(swv_resolver *resolver);
int swvi_resolver_leave(swv_resolver *resolver);

/* Says "SUBJECT: PROBLEM", unless something was said of that subject before. */
void swvi_resolver_warn(swv_resolver *resolver, const char *subject, const char *problem);

#endif
