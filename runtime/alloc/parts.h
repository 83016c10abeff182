/* What the files of this folder share, beside what hosts/heap_watcher.h declares. */
#ifndef SWV_RUNTIME_ALLOC_PARTS_H
#define SWV_RUNTIME_ALLOC_PARTS_H

#include "hosts/heap_watcher.h"
#include "runtime/alloc/alloc.h"

#pragma GCC visibility push(hidden)

/* bytes.c: which allocations are samples. */
extern _Atomic size_t swvi_interval;
/* Has the calling thread, and all new ones, draw their samples from this seed. */
void swvi_bytes_restart(uint64_t seed);
uint64_t swvi_random_below(uint64_t limit);

/* blocks.c: the sampled blocks that have not been freed. Any thread may call these at any time. */
/* Returns false if there is no room. The serial is not 0. */
bool swvi_blocks_add(const void *block, uint64_t serial);
/* Removes a block and returns its serial; or 0 if it is not there. */
uint64_t swvi_blocks_take(const void *block);

/* malloc.c: hooks malloc and its family. Returns ALLOC_* for what it could not do. */
uint32_t swvi_hook_malloc(void);

/* redirect.c */
struct swvi_redirection {
    const char *name;
    void (*hook)(void);
    void (*function)(void); /* that the name stood for; NULL if it is not redirected */
};

/* Has the names stand for the hooks, in all objects that are or will be loaded. Returns ALLOC_*. */
uint32_t swvi_redirect_allocator(struct swvi_redirection *list, size_t count);

/* shortcuts.c: may replace the two hooks with faster ones, before either is in use. */
void swvi_take_shortcuts(struct swvi_redirection *of_malloc, struct swvi_redirection *of_free);

/* heaps.c: the adopted VMs. All but the first are signal-safe. */
void swvi_heaps_hook(struct swvi_alloc_status *status);
/* Hooks those whose scripts are on a stack for the first time. */
void swvi_heaps_meet(struct swvi_alloc_status *status, const swv_stack *stack);
bool swvi_heaps_free_late(void);
bool swvi_heaps_have_closers(void);
bool swvi_heaps_are_closing(const swv_stack *stack);
/* Whether this call of realloc came from a VM that keeps its objects there. */
bool swvi_heaps_own_call(uintptr_t pc);

#pragma GCC visibility pop

#endif
