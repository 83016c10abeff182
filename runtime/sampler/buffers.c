/*
 * The buffers that captures are made in. One takes 230 KB of address space and is needed for only
 * microseconds at a time, so the threads share them.
 */
#include "runtime/sampler/state.h"

/* The first threads bring a buffer each. After that it takes this many threads to bring one. */
#define THREADS_A_BUFFER 16

static struct swvi_buffer buffers[256];
static _Atomic size_t count;
static size_t buffer_bytes;

bool swvi_buffers_provide(size_t threads, size_t bytes)
{
    if (bytes != buffer_bytes)
        swvi_buffers_free();
    buffer_bytes = bytes;
    size_t wanted =
        threads < THREADS_A_BUFFER ? threads : THREADS_A_BUFFER + threads / THREADS_A_BUFFER - 1;
    if (count < wanted && count < ARRAY_LENGTH(buffers) &&
        (buffers[count].memory = swvi_threads_map(bytes, 0)))
        count++;
    return count > 0;
}

void swvi_buffers_free(void)
{
    for (; count; count--)
        swvi_threads_unmap(buffers[count - 1].memory, buffer_bytes);
}

void swvi_buffers_after_fork(void)
{
    for (size_t i = 0; i < count; i++)
        if (buffers[i].taken)
            buffers[i].taken = false;
}

/* The first that is free, so that few of them are ever touched. */
struct swvi_buffer *swvi_buffer_take(void)
{
    for (size_t i = 0; i < count; i++)
        if (!atomic_load_explicit(&buffers[i].taken, memory_order_relaxed) &&
            !atomic_exchange(&buffers[i].taken, true))
            return &buffers[i];
    return NULL;
}
