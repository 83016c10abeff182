#include "hosts/python/native.h"

#include <pthread.h>

#include "hosts/python/chain.h"
#include "hosts/python/generated.h"

#define MAX_PUSHED_ARGUMENTS 48 /* bytes */

static NOINLINE void mark_collector(swv_walk *walk, int index)
{
    swv_vm_frame frame = {.size = sizeof frame, .name = COLLECTOR_NAME};
    swv_walk_set_name(walk, index, &frame);
    swv_walk_set_activity(walk, index, SWV_ACTIVITY_GC);
}

static void mark_generated(const struct reader *reader, int index, const swv_frame *frame)
{
    swv_walk *walk = reader->walk;
    if (swvi_python_is_trace(reader, index)) {
        swv_walk_fold(walk, index);
        swv_walk_set_activity(walk, index, SWV_ACTIVITY_JIT);
    } else if (swv_walk_role(walk, index + 1) && swvi_python_is_trampoline(reader, frame->pc)) {
        swv_walk_fold(walk, index);
    }
}

/* The interpreter calls the C library for its own ends. Any other library is an extension's. */
static bool is_extension(const swv_module *module)
{
    uintptr_t libc = (uintptr_t)pthread_self;
    return libc < module->start || libc >= module->end;
}

void swvi_python_mark_native(const struct reader *reader)
{
    swv_walk *walk = reader->walk;
    const swv_frame *frame, *callee = NULL;
    int extension = -1;
    bool is_innermost = true; /* no loop or collector has been passed */
    for (int index = 0; (frame = swv_walk_frame(walk, index)); index++) {
        uint32_t role = frame->module ? swv_walk_role(walk, index) : 0;
        if (!frame->module)
            mark_generated(reader, index, frame);
        if (is_innermost && role && callee && is_extension(callee->module))
            extension = index - 1;
        if (is_innermost && role == ROLE_LOOP && extension >= 0)
            swv_walk_set_activity(walk, extension, SWV_ACTIVITY_NATIVE);
        if (role == ROLE_COLLECTOR)
            mark_collector(walk, index);
        is_innermost &= role != ROLE_LOOP && role != ROLE_COLLECTOR;
        callee = frame->module && !role ? frame : NULL;
    }
}

/*
 * Fills in the loop whose fixed frame begins at `base`, if return addresses lie around it as they
 * must. A call may have pushed arguments under the base, beside a dead return address.
 */
static bool find_loop(const struct reader *reader, uintptr_t base, swv_anchor *anchor)
{
    const struct python_loop_frame *frame = &reader->build->loop_frame;
    uintptr_t cfa = base + frame->size, caller = read_wild_word(reader, cfa - sizeof cfa);
    unsigned count = 0;
    if (base % 16 || (swv_walk_role_at(reader->walk, caller) != ROLE_MODULE &&
                      !swvi_python_is_trampoline(reader, caller)))
        return false;
    for (uintptr_t sp = base; base - sp <= MAX_PUSHED_ARGUMENTS; sp -= 16) {
        uintptr_t pc = read_wild_word(reader, sp - sizeof sp);
        if (swv_walk_role_at(reader->walk, pc - 1) != ROLE_LOOP)
            continue;
        if (count++)
            anchor->flags = SWV_FRAME_APPROXIMATE;
        else
            *anchor = (swv_anchor){.pc = pc, .sp = sp, .fp = frame->has_pointer ? cfa - 16 : 0};
    }
    return count;
}

/* Dead frames leave return addresses too, so only one of the loop's variables may fit. */
bool swvi_python_resume(const struct reader *reader, swv_anchor *anchor)
{
    swv_walk *walk = reader->walk;
    const struct python_loop_frame *frame = &reader->build->loop_frame;
    uintptr_t last_sp = swv_walk_frame(walk, swv_walk_depth(walk) - 1)->sp;
    uintptr_t held = frame->size && last_sp ? swvi_python_anchor_above(reader, last_sp) : 0;
    unsigned count = 0;
    for (size_t i = 0; held && i < ARRAY_LENGTH(frame->variables) && frame->variables[i]; i++)
        count += find_loop(reader, held - frame->variables[i], anchor);
    return count == 1;
}
