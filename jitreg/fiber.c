/* Registering and unregistering the stacks of fibers. */
#include <errno.h>
#include <stdlib.h>

#include "jitreg/calls.h"
#include "jitreg/guard.h"
#include "jitreg/record.h"

static int insert(uintptr_t start, uintptr_t end)
{
    struct swvi_range *range = malloc(sizeof *range);
    if (!range)
        return -ENOMEM;
    *range = (struct swvi_range){.start = start, .end = end};
    struct swvi_change change;
    int error = swvi_tree_prepare(&swvi_fiber_tree, range, &change);
    if (error)
        free(range);
    else
        swvi_tree_commit(&change);
    return error;
}

int swvi_fiber_register(const void *start, size_t length)
{
    uintptr_t low = (uintptr_t)start;
    if (!start || !length || low > UINTPTR_MAX - length)
        return -EINVAL;
    int error = swvi_write_begin(true);
    if (error)
        return error;
    error = insert(low, low + length);
    swvi_reclaim();
    swvi_write_end();
    return error;
}

int swvi_fiber_unregister(const void *start)
{
    int error = swvi_write_begin(true);
    if (error)
        return error;
    struct swvi_range *range = swvi_tree_find(&swvi_fiber_tree, (uintptr_t)start);
    if (range && range->start == (uintptr_t)start)
        swvi_tree_remove(&swvi_fiber_tree, range);
    else
        error = -ENOENT;
    swvi_reclaim();
    swvi_write_end();
    return error;
}
