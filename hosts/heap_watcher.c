#include "hosts/heap_watcher.h"

#include "hosts/table.h"

const struct swvi_heap_watcher *swvi_watcher_of(const struct swvi_heap *heap)
{
#define MATCH(its_host, learner, watcher)      \
    if (swvi_hosts[heap->host] == &(its_host)) \
        return &(watcher);
    SWVI_HEAP_TABLE(MATCH)
    return NULL;
}
