/* Registering and unregistering code. */
#include <errno.h>
#include <stdlib.h>

#include "base/util.h"
#include "jitreg/calls.h"
#include "jitreg/guard.h"
#include "jitreg/publish/publish.h"
#include "jitreg/record.h"
#include "jitreg/shape.h"

static int make(swv_code_desc *desc, swv_code **code)
{
    swv_layout_row *rows;
    int error = swvi_shape_expand(desc, &rows);
    if (!error)
        error = swvi_record_make(desc, code);
    free(rows);
    return error;
}

/*
 * Call inside a write. What is written to perf's files cannot be taken back, so the code is
 * published only once its insertion can no longer fail.
 */
static int insert(swv_code *code)
{
    struct swvi_change change;
    int error = swvi_tree_prepare(&swvi_code_tree, &code->range, &change);
    if (error)
        return error;
    error = swvi_publish(code);
    if (error)
        swvi_tree_cancel(&change);
    else
        swvi_tree_commit(&change);
    return error;
}

int swvi_code_register(const swv_code_desc *theirs, swv_code **out)
{
    if (swvi_reading() || swvi_writing())
        return -EDEADLK;
    swv_code_desc desc;
    swv_code *code;
    int error = swvi_copy_sized(&desc, sizeof desc, theirs);
    if (!error)
        error = make(&desc, &code);
    if (error)
        return error;
    error = swvi_publish_prepare(code, desc.publish);
    if (!error)
        error = swvi_write_begin(true);
    if (!error) {
        error = insert(code);
        swvi_reclaim();
        swvi_write_end();
    }
    if (error) {
        swvi_publish_free(code->publication);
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
        return 0;
    int error = swvi_write_begin(true);
    if (error)
        return error;
    uintptr_t start = code->range.start, end = code->range.end;
    bool has_callback = code->layout;
    swvi_publish_withdraw(code);
    swvi_publish_free(code->publication);
    swvi_tree_remove(&swvi_code_tree, &code->range);
    swvi_reclaim();
    swvi_write_end();
    swvi_note_override(start, end - start);
    if (has_callback)
        swvi_grace_wait();
    return 0;
}
