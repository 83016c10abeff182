/* Learning a thread's stack bounds from the C library, outside any handler. */
#include <pthread.h>
#include <unistd.h>

#include "base/thread.h"
#include "native/calls.h"

/*
 * With no limit on stack size, the main stack's reported extent reaches into addresses that mmap
 * hands out.
 */
#define MAX_FIRST_STACK ((size_t)64 << 20)

/* A host may keep guard pages of its own at the deep end, so that part is probed when reached. */
#define MAX_HOST_GUARD ((size_t)256 << 10)

int swvi_thread_attach(void)
{
    pthread_attr_t attributes;
    void *base;
    size_t size;
    int error = pthread_getattr_np(pthread_self(), &attributes);
    if (error)
        return -error;
    error = pthread_attr_getstack(&attributes, &base, &size);
    pthread_attr_destroy(&attributes);
    if (error)
        return -error;
    uintptr_t top = (uintptr_t)base + size;
    if (size > MAX_FIRST_STACK && gettid() == getpid())
        size = MAX_FIRST_STACK;
    swvi_own_stack.low = UINTPTR_MAX;
    swvi_own_stack.top = top;
    swvi_own_stack.floor = (uintptr_t)base - 1;
    swvi_own_stack.low = top - size + (size / 4 < MAX_HOST_GUARD ? size / 4 : MAX_HOST_GUARD);
    return 0;
}
