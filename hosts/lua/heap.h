/*
 * The heap under the program break, where malloc puts the first thread's objects. All of it is
 * mapped, so a bounds check there stands in for a system call a page.
 */
#ifndef SWV_HOSTS_LUA_HEAP_H
#define SWV_HOSTS_LUA_HEAP_H

#include <stackweave/common.h>

struct heap {
    uintptr_t start;
    size_t size;
};

struct heap_source {
    _Atomic uintptr_t start; /* 0 if it is not known; it is set after the rest */
    void *const *_Atomic end;
    _Atomic uintptr_t mover; /* the function that changes it */
};

extern struct heap_source swvi_puc_heap_source;

/* Looks for the heap. Without it, reads are only slower. */
void swvi_puc_find_heap(void);

/*
 * Its bounds now, or none. They do not hold if the thread is within `mover`: the kernel may have
 * taken away memory that libc still counts. Signal-safe.
 */
static inline struct heap heap_now(void)
{
    const struct heap_source *source = &swvi_puc_heap_source;
    uintptr_t start = source->start;
    if (!start)
        return (struct heap){0};
    uintptr_t end = (uintptr_t)__atomic_load_n(source->end, __ATOMIC_RELAXED);
    return (struct heap){start, end > start ? end - start : 0};
}

static inline bool heap_holds(struct heap heap, uintptr_t at, size_t length)
{
    return at - heap.start < heap.size && length <= heap.size - (at - heap.start);
}

#endif
