#include "hosts/heap_watcher.h"

/* V8 allocates its objects by moving a pointer, so there is no function to hook. */
static bool hook(const struct swvi_heap *heap)
{
    (void)heap;
    return false;
}

const struct swvi_heap_watcher swvi_v8_heap_watcher = {.hook = hook};
