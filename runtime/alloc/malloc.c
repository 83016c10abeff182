/*
 * The hooks of malloc and its family. Each passes on three arguments, however many its function
 * takes, so that functions of one shape share their code. The usual path ends in a jump.
 */
#include "runtime/alloc/parts.h"

/*
 * X(shape, a name for the hook, symbol). The operators new and delete, reallocarray, and jemalloc's
 * own functions are hooked only in an allocator that replaces the C library's. Otherwise they call
 * the others.
 */
/* clang-format off */
#define FAMILY(X)                                                                  \
    X(MAKES, malloc, "malloc")                                                     \
    X(FREES, free, "free")                                                         \
    X(MAKES_ARRAY, calloc, "calloc")                                               \
    X(RESIZES, realloc, "realloc")                                                 \
    X(MAKES_ALIGNED, memalign, "memalign")                                         \
    X(MAKES_ALIGNED, aligned_alloc, "aligned_alloc")                               \
    X(MAKES_THROUGH_POINTER, posix_memalign, "posix_memalign")                     \
    X(MAKES, valloc, "valloc")                                                     \
    X(MAKES, pvalloc, "pvalloc")                                                   \
    X(FREES, free_sized, "free_sized")                                             \
    X(FREES, free_aligned_sized, "free_aligned_sized")                             \
    X(RESIZES_ARRAY, reallocarray, "reallocarray")                                 \
    X(MAKES, mallocx, "mallocx")                                                   \
    X(RESIZES, rallocx, "rallocx")                                                 \
    X(FREES, dallocx, "dallocx")                                                   \
    X(FREES, sdallocx, "sdallocx")                                                 \
    OPERATORS(X, one, "_Znwm", "_ZdlPv")                                           \
    OPERATORS(X, many, "_Znam", "_ZdaPv")

#define OPERATORS(X, name, new, delete)                                            \
    X(MAKES, new_##name, new)                                                      \
    X(MAKES, new_##name##_nothrow, new "RKSt9nothrow_t")                           \
    X(MAKES, new_##name##_aligned, new "St11align_val_t")                          \
    X(MAKES, new_##name##_aligned_nothrow, new "St11align_val_tRKSt9nothrow_t")    \
    X(FREES, delete_##name, delete)                                                \
    X(FREES, delete_##name##_sized, delete "m")                                    \
    X(FREES, delete_##name##_nothrow, delete "RKSt9nothrow_t")                     \
    X(FREES, delete_##name##_aligned, delete "St11align_val_t")                    \
    X(FREES, delete_##name##_sized_aligned, delete "mSt11align_val_t")             \
    X(FREES, delete_##name##_aligned_nothrow, delete "St11align_val_tRKSt9nothrow_t")
/* clang-format on */

#define NUMBER(shape, name, symbol) AT_##name,
enum {
    FAMILY(NUMBER) FAMILY_SIZE
};

static struct swvi_redirection family[FAMILY_SIZE];

typedef void *any_fn(uintptr_t a, uintptr_t b, uintptr_t c);

#define FUNCTION(name) ((any_fn *)family[AT_##name].function)

/* Nothing is held during the call, since operator new may throw. */
static SLOW_PATH void *make(uintptr_t a, uintptr_t b, uintptr_t c, any_fn *function, size_t size)
{
    uint64_t weight = swvi_bytes_weigh(size);
    void *block = function(a, b, c);
    swvi_block_made(block, size, weight, 0);
    return block;
}

static SLOW_PATH void *make_through_pointer(uintptr_t a, uintptr_t b, uintptr_t size,
                                            any_fn *function)
{
    uint64_t weight = swvi_bytes_weigh(size);
    void *error = function(a, b, size);
    if ((int)(uintptr_t)error == 0)
        swvi_block_made(*(void **)a, size, weight, 0);
    return error;
}

static SLOW_PATH void *resize(uintptr_t old, uintptr_t b, uintptr_t c, any_fn *function,
                              size_t size, bool has_passed)
{
    struct swvi_resize pending = swvi_resize_begin((void *)old, size, has_passed, 0);
    void *block = function(old, b, c);
    swvi_resize_end(&pending, block);
    return block;
}

static SLOW_PATH void *release(uintptr_t block, uintptr_t b, uintptr_t c, any_fn *function)
{
    swvi_block_freed((void *)block);
    return function(block, b, c);
}

/* A product that overflows makes the call fail, and so is not counted. */
static size_t product(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

#define MAKE(function, size) \
    (swvi_bytes_pass(size) ? (function)(a, b, c) : make(a, b, c, function, size))
#define RESIZE(function, size)                                                      \
    (!swvi_bytes_pass(size)                ? resize(a, b, c, function, size, false) \
     : a && swvi_may_be_sampled((void *)a) ? resize(a, b, c, function, size, true)  \
                                           : (function)(a, b, c))

#define MAKES(function) MAKE(function, a)
#define MAKES_ALIGNED(function) MAKE(function, b)
#define MAKES_ARRAY(function) MAKE(function, product(a, b))
#define MAKES_THROUGH_POINTER(function) \
    (swvi_bytes_pass(c) ? (function)(a, b, c) : make_through_pointer(a, b, c, function))
#define RESIZES(function) RESIZE(function, b)
#define RESIZES_ARRAY(function) RESIZE(function, product(b, c))
#define FREES(function) \
    (swvi_may_be_sampled((void *)a) ? release(a, b, c, function) : (function)(a, b, c))

#define DEFINE_HOOK(shape, name, symbol)                                 \
    static HOOK void *hook_##name(uintptr_t a, uintptr_t b, uintptr_t c) \
    {                                                                    \
        return shape(FUNCTION(name));                                    \
    }
FAMILY(DEFINE_HOOK)

uint32_t swvi_hook_malloc(void)
{
#define LIST(shape, hook_name, symbol) \
    family[AT_##hook_name] =           \
        (struct swvi_redirection){.name = (symbol), .hook = (void (*)(void))hook_##hook_name};
    FAMILY(LIST)
    return swvi_redirect_allocator(family, FAMILY_SIZE);
}
