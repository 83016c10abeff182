/*
 * What a host and the sampler of allocations, runtime/alloc/, need of each other. A hook in an
 * allocator makes the two inline tests below, and calls the rest only if one of them says so.
 * Everything here keeps errno, takes no lock and calls no allocator. runtime/alloc/x86_64/stubs.S
 * has the two tests as well.
 */
#ifndef SWV_HOSTS_HEAP_WATCHER_H
#define SWV_HOSTS_HEAP_WATCHER_H

#include <stdatomic.h>

#include "base/util.h"
#include "hosts/heap.h"

#pragma GCC visibility push(hidden)

/* A function of the C library whose calls from the VM's module a host wants to see. */
struct swvi_import {
    const char *name;
    void (*hook)(void), (*function)(void);
};

/* Any of these may be NULL. */
struct swvi_heap_watcher {
    /*
     * Hooks the VM's own allocator, and returns false if it cannot. It is called as recording
     * begins, and once more when a script is first seen: in an allocator that the script has
     * called, or in a signal handler that has interrupted the script's own code.
     */
    bool (*hook)(const struct swvi_heap *heap);

    /* That call is signal-safe anywhere, and so is made at the first tick after adoption. */
    bool hooks_anywhere;

    /* They are hooked before the VM may have been calibrated. The list ends with a NULL name. */
    const struct swvi_import *imports;

    /* Whether the VM is shutting down, for one that has no closers to tell by. Signal-safe. */
    bool (*is_closing)(const struct swvi_heap *heap);

    /* Its collector is what frees its objects. */
    bool frees_late;

    /* Its objects come from realloc. */
    bool uses_realloc;
};

#define SWVI_DECLARE_WATCHER(host, learner, watcher) extern const struct swvi_heap_watcher watcher;
SWVI_HEAP_TABLE(SWVI_DECLARE_WATCHER)

/* NULL if the VM has none. */
const struct swvi_heap_watcher *swvi_watcher_of(const struct swvi_heap *heap);

/* The usual path of a hook fits one line of the cache. A slow path keeps its parameters' order. */
#define HOOK __attribute__((aligned(64)))
#define SLOW_PATH __attribute__((noinline, used))

/* The bytes that the thread may allocate before its hooks must call swvi_bytes_weigh. */
extern SIGNAL_SAFE_TLS size_t swvi_bytes_left;

/* Counts an allocation. After false, swvi_bytes_weigh or swvi_resize_begin must follow. */
static ALWAYS_INLINE bool swvi_bytes_pass(size_t size)
{
    return LIKELY(!__builtin_sub_overflow(swvi_bytes_left, size, &swvi_bytes_left));
}

/* The bytes that the allocation stands for as a sample; 0 if it is none after all. */
uint64_t swvi_bytes_weigh(size_t size);

/* Between these two nothing is counted: one allocator passes a request on to another. */
static ALWAYS_INLINE size_t swvi_bytes_suspend(void)
{
    size_t left = swvi_bytes_left;
    swvi_bytes_left = SIZE_MAX;
    return left;
}

static ALWAYS_INLINE void swvi_bytes_resume(size_t left)
{
    swvi_bytes_left = left;
}

/* How many sampled blocks have each value of some bits of their address. */
extern _Atomic uint8_t swvi_block_counts[1 << 16];

static ALWAYS_INLINE _Atomic uint8_t *swvi_block_count(const void *block)
{
    return &swvi_block_counts[(uint16_t)((uintptr_t)block >> 4)];
}

static ALWAYS_INLINE bool swvi_may_be_sampled(const void *block)
{
    return UNLIKELY(atomic_load_explicit(swvi_block_count(block), memory_order_relaxed));
}

/*
 * After an allocation of this weight, which may be 0; the block may be NULL. `allocator` is an
 * address in the VM's module, or 0 for malloc.
 */
void swvi_block_made(const void *block, size_t size, uint64_t weight, uintptr_t allocator);

/* Before a block that may be sampled is freed. */
void swvi_block_freed(const void *block);

/*
 * These two go around a call that resizes a block, which may be NULL. The stack is captured first,
 * since the block may be a VM's stack. `has_passed` is what swvi_bytes_pass said.
 */
struct swvi_resize {
    const void *old;
    size_t size;
    uint64_t old_serial;
    struct swvi_room *room;
};

struct swvi_resize swvi_resize_begin(const void *old, size_t size, bool has_passed,
                                     uintptr_t allocator);
void swvi_resize_end(const struct swvi_resize *resize, const void *block);

#pragma GCC visibility pop

#endif
