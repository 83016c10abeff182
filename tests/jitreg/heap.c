#include "tests/jitreg/heap.h"

#include <malloc.h>
#include <stdbool.h>
#include <string.h>

_Atomic long heap_blocks, heap_allowance = -1;

void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size);
void __real_free(void *block), __wrap_free(void *block);

void *__wrap_malloc(size_t size)
{
    if (heap_allowance == 0)
        return NULL;
    if (heap_allowance > 0)
        heap_allowance--;
    heap_blocks++;
    return __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    void *block = __wrap_malloc(count * size);
    return block ? memset(block, 0, count * size) : NULL;
}

/* Spoils the block, so that a reader which still holds it goes wrong at once. */
void __wrap_free(void *block)
{
    if (!block)
        return;
    heap_blocks--;
    explicit_bzero(block, malloc_usable_size(block));
    __real_free(block);
}
