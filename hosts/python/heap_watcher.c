/*
 * Watches CPython's heap by wrapping the allocators of its domains for objects and for memory, as
 * tracemalloc does. Its raw domain calls malloc, and so needs no hook. The context of an allocator
 * stays, so another thread may call it while its functions are being replaced.
 */
#include "hosts/heap_watcher.h"

#include <sys/mman.h>
#include <sys/single_threaded.h>

#include "hosts/python/heap.h"

enum domain {
    DOMAIN_MEMORY = 1,
    DOMAIN_OBJECTS
};

/* PyMemAllocatorEx */
struct allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void *(*allocate_zeroed)(void *context, size_t count, size_t size);
    void *(*resize)(void *context, void *block, size_t size);
    void (*release)(void *context, void *block);
};

typedef void allocator_fn(enum domain domain, struct allocator *allocator);

/*
 * One wrapping of one domain. Python replaces ours if it starts with PYTHONMALLOC or -X dev, so a
 * domain may be wrapped twice. If the older hook is still called, it counts nothing.
 */
static struct layer {
    struct allocator inner;
    uintptr_t module;
} layers[4];

static _Atomic size_t layer_count;

/* A count of 0 asks for memory that is not zeroed. */
static SLOW_PATH void *allocate_slowly(void *context, size_t count, size_t each,
                                       const struct layer *layer)
{
    size_t size = count ? count * each : each;
    uint64_t weight = swvi_bytes_weigh(size);
    size_t left = swvi_bytes_suspend();
    void *block = count ? layer->inner.allocate_zeroed(context, count, each)
                        : layer->inner.allocate(context, each);
    swvi_bytes_resume(left);
    swvi_block_made(block, size, weight, layer->module);
    return block;
}

static ALWAYS_INLINE void *allocate(void *context, size_t size, const struct layer *layer)
{
    if (!swvi_bytes_pass(size))
        return allocate_slowly(context, 0, size, layer);
    size_t left = swvi_bytes_suspend();
    void *block = layer->inner.allocate(context, size);
    swvi_bytes_resume(left);
    return block;
}

static void *allocate_zeroed(void *context, size_t count, size_t size, const struct layer *layer)
{
    if (!swvi_bytes_pass(count * size))
        return allocate_slowly(context, count, size, layer);
    size_t left = swvi_bytes_suspend();
    void *block = layer->inner.allocate_zeroed(context, count, size);
    swvi_bytes_resume(left);
    return block;
}

static void *resize(void *context, void *old, size_t size, const struct layer *layer)
{
    bool has_passed = swvi_bytes_pass(size), is_seen = !has_passed || swvi_may_be_sampled(old);
    struct swvi_resize pending;
    if (is_seen)
        pending = swvi_resize_begin(old, size, has_passed, layer->module);
    size_t left = swvi_bytes_suspend();
    void *block = layer->inner.resize(context, old, size);
    swvi_bytes_resume(left);
    if (is_seen)
        swvi_resize_end(&pending, block);
    return block;
}

static SLOW_PATH void release_slowly(void *context, void *block, const struct layer *layer)
{
    swvi_block_freed(block);
    layer->inner.release(context, block);
}

#define DEFINE_HOOKS(n)                                                        \
    static void *allocate_##n(void *context, size_t size)                      \
    {                                                                          \
        return allocate(context, size, &layers[n]);                            \
    }                                                                          \
    static void *allocate_zeroed_##n(void *context, size_t count, size_t size) \
    {                                                                          \
        return allocate_zeroed(context, count, size, &layers[n]);              \
    }                                                                          \
    static void *resize_##n(void *context, void *block, size_t size)           \
    {                                                                          \
        return resize(context, block, size, &layers[n]);                       \
    }                                                                          \
    static void release_##n(void *context, void *block)                        \
    {                                                                          \
        if (swvi_may_be_sampled(block))                                        \
            release_slowly(context, block, &layers[n]);                        \
        else                                                                   \
            layers[n].inner.release(context, block);                           \
    }
DEFINE_HOOKS(0)
DEFINE_HOOKS(1)
DEFINE_HOOKS(2)
DEFINE_HOOKS(3)

#define HOOKS(n)                                                         \
    {                                                                    \
        NULL, allocate_##n, allocate_zeroed_##n, resize_##n, release_##n \
    }
static const struct allocator hooks[ARRAY_LENGTH(layers)] = {HOOKS(0), HOOKS(1), HOOKS(2),
                                                             HOOKS(3)};

static uintptr_t function_of(const struct swvi_heap *heap, int which)
{
    return heap->facts.words[which] ? heap->bias + heap->facts.words[which] : 0;
}

static bool wrap(const struct swvi_heap *heap, enum domain domain)
{
    allocator_fn *get = (allocator_fn *)function_of(heap, HEAP_GET_ALLOCATOR);
    allocator_fn *set = (allocator_fn *)function_of(heap, HEAP_SET_ALLOCATOR);
    if (!get || !set)
        return false;
    struct allocator current;
    get(domain, &current);
    for (size_t i = 0; i < ARRAY_LENGTH(hooks); i++)
        if (current.allocate == hooks[i].allocate)
            return true;
    size_t index = layer_count++;
    if (index >= ARRAY_LENGTH(layers))
        return false;
    layers[index] = (struct layer){current, heap->start};
    struct allocator ours = hooks[index];
    ours.context = current.context;
    atomic_thread_fence(memory_order_release);
    set(domain, &ours);
    return true;
}

static bool hook(const struct swvi_heap *heap)
{
    return wrap(heap, DOMAIN_OBJECTS) && wrap(heap, DOMAIN_MEMORY);
}

/*
 * An allocator that Python chooses as it starts maps memory for its first object, so that is the
 * moment to wrap it. With no other thread, nobody holds the lock that guards the allocators.
 */
static void *on_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    const struct swvi_heap *heap;
    for (size_t position = 0; __libc_single_threaded && (heap = swvi_next_heap(&position));)
        if (swvi_watcher_of(heap) == &swvi_python_heap_watcher)
            hook(heap);
    return mmap(address, size, protection, flags, fd, offset);
}

static const struct swvi_import imports[] = {
    {"mmap", (void (*)(void))on_mmap, (void (*)(void))mmap},
    {"mmap64", (void (*)(void))on_mmap, (void (*)(void))mmap64},
    {0}};

/* Both functions only load a variable. The first stays true after Python has gone. */
static bool is_closing(const struct swvi_heap *heap)
{
    int (*is_finalizing)(void) = (int (*)(void))function_of(heap, HEAP_IS_FINALIZING);
    void *(*main_interpreter)(void) = (void *(*)(void))function_of(heap, HEAP_MAIN_INTERPRETER);
    return is_finalizing && main_interpreter && is_finalizing() && main_interpreter();
}

const struct swvi_heap_watcher swvi_python_heap_watcher = {
    .hook = hook, .imports = imports, .is_closing = is_closing};
