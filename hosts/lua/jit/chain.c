#include "hosts/lua/jit/chain.h"

#define MAX_CFRAMES 1024
#define MAX_CHECKED_FRAMES 1024
#define EXTRA_SLOTS 8 /* a frame may begin this far past the stack's stated end */
#define CONTINUATION_FFI_CALLBACK 1

/* The first C frame from this one outward that runs Lua frames, or 0. Sets its link outward. */
static uintptr_t running_cframe(const struct lj_reader *reader, uintptr_t at, uintptr_t *outer)
{
    struct lj_cframe cframe;
    *outer = 0;
    for (int i = 0; i < MAX_CFRAMES; i++, at = cframe.previous) {
        at &= ~LJ_CFRAME_FLAGS;
        if (!at || !lj_read(reader, &cframe, at, sizeof cframe))
            break;
        if (cframe.results >= 0) {
            *outer = cframe.previous;
            return at;
        }
    }
    return 0;
}

static uintptr_t pass_cframe(const struct lj_reader *reader, struct lj_cursor *cursor)
{
    return cursor->cframe = running_cframe(reader, cursor->outer, &cursor->outer);
}

bool swvi_lj_open(const struct lj_reader *reader, uintptr_t thread, struct lj_cursor *cursor)
{
    struct lj_thread state;
    if (!swvi_lj_read_thread(reader, thread, &state))
        return false;
    *cursor = (struct lj_cursor){.thread = thread,
                                 .global = state.global,
                                 .bottom = state.stack + 2 * LJ_SLOT,
                                 .limit = state.stack_end + EXTRA_SLOTS * LJ_SLOT,
                                 .outer = state.cframe,
                                 .base = state.base,
                                 .suspended = state.status != 0};
    pass_cframe(reader, cursor);
    return true;
}

bool swvi_lj_will_reach(const struct lj_reader *reader, const struct lj_cursor *cursor,
                        uintptr_t cframe)
{
    uintptr_t at = cursor->cframe, outer = cursor->outer;
    for (int i = 0; at && at != cframe && i < MAX_CFRAMES; i++)
        at = running_cframe(reader, outer, &outer);
    return at == cframe;
}

bool swvi_lj_function_at(const struct lj_reader *reader, uintptr_t base, struct lj_function *out)
{
    uintptr_t closure = lj_object(lj_slot(reader, base - 2 * LJ_SLOT), LJ_FUNCTION);
    return lj_read_closure(reader, closure, out);
}

static ALWAYS_INLINE bool follow(const struct lj_reader *reader, struct lj_cursor *cursor,
                                 uint64_t link)
{
    uintptr_t distance = lj_link_distance(reader, link);
    if (!distance || distance > cursor->base - cursor->bottom)
        return false;

    unsigned type = lj_link_type(link);
    bool from_c = type == LJ_LINK_C || type == LJ_LINK_PROTECTED_C;
    cursor->pc_is_link = type == LJ_LINK_LUA;
    cursor->pc = cursor->pc_is_link ? link : 0;
    if (type == LJ_LINK_CONTINUATION) {
        from_c = lj_slot(reader, cursor->base - 4 * LJ_SLOT) == CONTINUATION_FFI_CALLBACK;
        cursor->pc = from_c ? 0 : lj_slot(reader, cursor->base - 3 * LJ_SLOT);
    }
    if (from_c)
        pass_cframe(reader, cursor);
    cursor->base -= distance;

    /*
     * Only a call from C leads to the bottom of the stack, and the outermost call from C leads
     * nowhere else. Both are checked because a stack that has just moved is read in freed memory,
     * where the allocator's bookkeeping can look like a link.
     */
    if (cursor->base == cursor->bottom)
        return from_c;
    return cursor->cframe || cursor->suspended;
}

bool swvi_lj_follow(const struct lj_reader *reader, struct lj_cursor *cursor, uint64_t link)
{
    return follow(reader, cursor, link);
}

enum lj_step swvi_lj_step(const struct lj_reader *reader, struct lj_cursor *cursor,
                          struct lj_frame *frame)
{
    if (cursor->base == cursor->bottom)
        return LJ_STEP_BOTTOM;
    uint64_t slots[2];
    if (!lj_may_be_base(cursor, cursor->base) ||
        !lj_read_slots(reader, slots, cursor->base - sizeof slots, sizeof slots))
        return LJ_STEP_BROKEN;
    if (lj_object(slots[0], LJ_THREAD) == cursor->thread)
        return swvi_lj_follow(reader, cursor, slots[1]) ? LJ_STEP_NOTHING : LJ_STEP_BROKEN;

    uintptr_t closure = lj_object(slots[0], LJ_FUNCTION);
    if (!closure ||
        (closure != frame->function.closure && !lj_read_closure(reader, closure, &frame->function)))
        return LJ_STEP_BROKEN;
    frame->base = cursor->base;
    frame->pc = lj_has_pc(&frame->function, cursor->pc) ? cursor->pc : 0;
    if (cursor->pc_is_link && !frame->pc)
        return LJ_STEP_BROKEN;
    if (reader->moving && frame->pc) {
        swvi_note_live(reader->walk, frame->function.closure);
        swvi_note_live(reader->walk, frame->function.code - sizeof frame->function.proto);
        swvi_note_live(reader->walk, frame->pc - 1);
    }

    /* A vararg function has a second frame above its arguments. Both hold the function. */
    uint64_t link = slots[1];
    if (lj_link_type(link) == LJ_LINK_VARARG) {
        if (!swvi_lj_follow(reader, cursor, link) ||
            lj_slot(reader, cursor->base - 2 * LJ_SLOT) != slots[0])
            return LJ_STEP_BROKEN;
        link = lj_slot(reader, cursor->base - LJ_SLOT);
    }
    return follow(reader, cursor, link) ? LJ_STEP_FRAME : LJ_STEP_BROKEN;
}

bool swvi_lj_check_chain(const struct lj_reader *reader, struct lj_cursor *cursor)
{
    struct lj_cursor probe = *cursor;
    struct lj_frame frame;
    frame.function.closure = 0;
    for (int i = 0; probe.cframe && i < MAX_CHECKED_FRAMES; i++) {
        enum lj_step step = swvi_lj_step(reader, &probe, &frame);
        if (step == LJ_STEP_BROKEN)
            return false;
        if (step == LJ_STEP_BOTTOM) {
            if (pass_cframe(reader, &probe))
                return false;
            pass_cframe(reader, cursor);
            break;
        }
    }
    return true;
}
