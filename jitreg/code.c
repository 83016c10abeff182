/* Registering and unregistering code. */
#include <errno.h>
#include <stdlib.h>

#include "base/util.h"
#include "jitreg/calls.h"
#include "jitreg/guard.h"
#include "jitreg/record.h"

static int insert(swv_code *code)
{
    int error = swvi_write_begin(true);
    if (error)
        return error;
    error = swvi_tree_insert(&swvi_code_tree, &code->range);
    swvi_reclaim();
    swvi_write_end();
    return error;
}

int swvi_code_register(const swv_code_desc *theirs, swv_code **out)
{
    if (swvi_reading())
        return -EDEADLK;
    swv_code_desc desc;
    swv_code *code;
    int error = swvi_copy_sized(&desc, sizeof desc, theirs);
    if (error || (error = swvi_record_make(&desc, &code)))
        return error;
    if ((error = insert(code))) {
        free(code);
        return error;
    }
    swvi_note_override((uintptr_t)desc.start, desc.length);
    if (out)
        *out = code;
    return 0;
}

int swvi_code_unregister(swv_code *code)
{
    if (!code)
        return -EINVAL;
    int error = swvi_write_begin(true);
    if (error)
        return error;
    uintptr_t start = code->range.start, end = code->range.end;
    bool has_callback = code->layout;
    swvi_tree_remove(&swvi_code_tree, &code->range);
    swvi_reclaim();
    swvi_write_end();
    swvi_note_override(start, end - start);
    if (has_callback)
        swvi_grace_wait();
    return 0;
}
