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

int swvi_fiber_register(const void *base, size_t length)
{
    uintptr_t start = (uintptr_t)base;
    if (!base || !length || start > UINTPTR_MAX - length)
        return -EINVAL;
    int error = swvi_write_begin(true);
    if (error)
        return error;
    error = insert(start, start + length);
    swvi_reclaim();
    swvi_write_end();
    return error;
}

int swvi_fiber_unregister(const void *base)
{
    int error = swvi_write_begin(true);
    if (error)
        return error;
    struct swvi_range *range = swvi_tree_find(&swvi_fiber_tree, (uintptr_t)base);
    if (range && range->start == (uintptr_t)base)
        swvi_tree_remove(&swvi_fiber_tree, range);
    else
        error = -ENOENT;
    swvi_reclaim();
    swvi_write_end();
    return error;
}
