/*
 * The part of a host that `record --alloc` uses. A VM may have an allocator that never calls
 * malloc, may free its garbage long after it has died, and may free everything as it shuts down.
 *
 * Learning is a step of calibration, and so is in the core. Watching is in the agent alone: see
 * heap_watcher.h.
 */
#ifndef SWV_HOSTS_HEAP_H
#define SWV_HOSTS_HEAP_H

#include "hosts/host.h"

/* HEAP(a struct swvi_host, a swvi_heap_learner, a struct swvi_heap_watcher) */
#define SWVI_HEAP_TABLE(HEAP)                                                \
    HEAP(swvi_luajit_host, swvi_lj_learn_heap, swvi_lj_heap_watcher)         \
    HEAP(swvi_puc_host, swvi_lua_learn_heap, swvi_puc_heap_watcher)          \
    HEAP(swvi_python_host, swvi_python_learn_heap, swvi_python_heap_watcher) \
    HEAP(swvi_v8_host, swvi_v8_learn_heap, swvi_v8_heap_watcher)

/* A function under which the VM shuts down. */
struct swvi_closer {
    uint32_t start, length;
};

/* Plain data. Its addresses are those of the file. */
struct swvi_heap_facts {
    uint64_t words[4];             /* in a layout of the host's own */
    struct swvi_closer closers[4]; /* unused ones come last, and have no length */
};

/* Adds the function that holds an address, if there is one and there is room. */
void swvi_heap_add_closer(struct swvi_heap_facts *facts, const struct swvi_binary *binary,
                          uintptr_t address);

/* Fills in facts that come zeroed, after the VM's calibration. What it cannot learn stays 0. */
typedef void swvi_heap_learner(const struct swvi_binary *binary, struct swvi_heap_facts *facts);

#define SWVI_DECLARE_LEARNER(host, learner, watcher) swvi_heap_learner learner;
SWVI_HEAP_TABLE(SWVI_DECLARE_LEARNER)

/* The heap of a VM that has been adopted. */
struct swvi_heap {
    uint32_t host;              /* its row in the table of hosts */
    uintptr_t bias, start, end; /* of its module */
    struct swvi_heap_facts facts;
};

/*
 * Finds the next adopted VM whose module is still loaded, or returns NULL. Set *position to 0 to
 * begin. Signal-safe.
 */
const struct swvi_heap *swvi_next_heap(size_t *position);

#endif
