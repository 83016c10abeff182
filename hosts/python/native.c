#include "hosts/python/native.h"

#include <pthread.h>

#include "hosts/python/chain.h"
#include "hosts/python/generated.h"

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
 * The loop's frame has a known size and holds the anchor. It is where its callee's return address
 * and its own lie that far apart. Dead frames may have left such a pair too, so it must be the only
 * one.
 */
bool swvi_python_resume(const struct reader *reader, swv_anchor *anchor)
{
    swv_walk *walk = reader->walk;
    size_t size = reader->build->loop_frame.size;
    uintptr_t last_sp = swv_walk_frame(walk, swv_walk_depth(walk) - 1)->sp;
    uintptr_t held = size && last_sp ? swvi_python_anchor_above(reader, last_sp) : 0;
    unsigned count = 0;
    for (uintptr_t sp = held & ~(uintptr_t)15; held && held - sp < size && sp >= last_sp;
         sp -= 16) {
        uintptr_t caller = read_wild_word(reader, sp + size - sizeof sp);
        uintptr_t pc = read_wild_word(reader, sp - sizeof sp);
        if (swv_walk_role_at(walk, pc - 1) != ROLE_LOOP ||
            !(swv_walk_role_at(walk, caller) == ROLE_MODULE ||
              swvi_python_is_trampoline(reader, caller)))
            continue;
        *anchor = (swv_anchor){.pc = pc, .sp = sp};
        anchor->fp = reader->build->loop_frame.has_pointer ? sp + size - 2 * sizeof sp : 0;
        count++;
    }
    return count == 1;
}
