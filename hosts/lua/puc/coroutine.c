#include "hosts/lua/puc/coroutine.h"

#include <errno.h>

#define STATUS_YIELDED 1

/* No other VM's records pass for this many of ours. */
#define MAX_CHECKED 16

/* A yield in 5.2 or 5.3 points its call at the slot under the results, which may hold anything. */
static void undo_yield(const struct reader *reader, const struct thread *thread, struct call *top)
{
    const struct layout *layout = reader->layout;
    if (!layout->call.yielder ||
        peek_byte(reader, thread->at + layout->state.status) != STATUS_YIELDED)
        return;
    uintptr_t slot = thread->stack + peek_word(reader, top->at + layout->call.yielder);
    if (slot > thread->stack && slot <= top->slot)
        top->slot = slot;
}

static bool is_sound(const struct reader *reader, const struct thread *thread,
                     const struct call *call)
{
    struct function function;
    return call->kind <= CALL_C && call->slot > thread->stack && call->slot < thread->stack_end &&
           swvi_puc_callee(reader, thread, call, true, &function) &&
           (call->kind == CALL_C ? function.is_c
                                 : !function.is_c && swvi_puc_is_running(reader, &function, call));
}

/*
 * The record that stands for no call points to the stack's first slot. From 5.2 it is a part of the
 * thread, after the error handler's words, and from 5.4 it is marked as a C call.
 */
static bool has_base_record(const struct reader *reader, const struct thread *thread)
{
    const struct layout *layout = reader->layout;
    if (layout->state.first_call)
        return peek_word(reader, thread->first_call + layout->call.function) == thread->stack;
    size_t offset = layout->state.error_jump + (layout->version == 502 ? 2 : 1) * sizeof(uintptr_t);
    struct call base;
    swvi_puc_call(reader, thread, thread->at + offset, &base);
    return base.kind == CALL_END && (base.status & layout->call.c_bit) == layout->call.c_bit &&
           peek_word(reader, base.at + layout->call.function) == thread->stack;
}

/* A thread has the same tag in every version, and a process may hold several. */
static bool fits_layout(const struct reader *reader, const struct thread *thread, struct call call)
{
    if (!thread->stack || !has_base_record(reader, thread))
        return false;
    for (int count = 0; count < MAX_CHECKED && call.kind != CALL_END; count++) {
        if (!is_sound(reader, thread, &call))
            return false;
        swvi_puc_call(reader, thread, call.parent, &call);
    }
    return true;
}

int swvi_puc_open_coroutine(struct reader *reader, uintptr_t at, struct thread *thread,
                            struct call *top)
{
    if (!swvi_puc_thread(reader, at, true, thread))
        return -ENOENT;
    reader->unsure = true;
    swvi_puc_call(reader, thread, thread->top_call, top);
    undo_yield(reader, thread, top);
    bool fits = fits_layout(reader, thread, *top);
    reader->unsure = false;
    return !fits ? -ENOENT : thread->error_jump ? -EBUSY : 0;
}
