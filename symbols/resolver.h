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
    swv_resolver_options options; /* debug_dirs is our copy, with the system's folder added */
    struct large_stack *stack;    /* on which the frames of `self` are resolved */
    struct file *files;
    size_t file_count;
    struct swvi_process *processes;
    struct swvi_process *self; /* this process, for swv_resolve */
    /* The loader's count of modules added: now, and when `self` last listed its modules. */
    uint64_t modules_loaded, modules_listed;
    struct table labels; /* maps a module's name and an offset to "name+0xoffset"; 0 is no module */
    struct table warned; /* the subjects that have had a warning */
    size_t renewed_size, first_added; /* renewal.c's */
};

/*
 * Take and release the lock. Releasing returns 0, or -ENOMEM if memory has ever run out: the error
 * stays, because what was cached at that moment may be incomplete.
 */
void swvi_resolver_enter(swv_resolver *resolver);
int swvi_resolver_leave(swv_resolver *resolver);

/* Passes "SUBJECT: PROBLEM" to the user's callback, once at most for each subject. */
void swvi_resolver_warn(swv_resolver *resolver, const char *subject, const char *problem);

#endif
