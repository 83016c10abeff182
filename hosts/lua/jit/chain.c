#include "hosts/lua/jit/chain.h"

#define MAX_CFRAMES 1024
#define MAX_CHECKED_FRAMES 1024
#define EXTRA_SLOTS 8 /* a frame may begin this far past the stack's stated end */
#define CONTINUATION_FFI_CALLBACK 1

/* The first C frame from this one outward that runs Lua frames, or 0. Sets its link outward. */
static uintptr_t running_cframe(const struct lj_reader *reader, uintptr_t at, uintptr_t *outer)
{
    /* Both forms have `previous` in one place. */
    union {
        struct lj_cframe wide;
        struct lj_narrow_cframe narrow;
    } cframe;
    *outer = 0;
    for (int i = 0; i < MAX_CFRAMES; i++, at = cframe.wide.previous) {
        at &= ~LJ_CFRAME_FLAGS;
        if (!at || !lj_read(reader, &cframe, at, sizeof cframe))
            break;
        if ((lj_is_narrow(reader) ? cframe.narrow.results : cframe.wide.results) >= 0) {
            *outer = cframe.wide.previous;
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
                                 .bottom = state.stack + lj_frame_slots(reader) * LJ_SLOT,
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

/* What lies under a frame's base. A continuation's frame has another such pair under that. */
struct header {
    uint64_t function, link;
};

static ALWAYS_INLINE bool read_header(const struct lj_reader *reader, uintptr_t base,
                                      struct header *header)
{
    struct lj_narrow_frame narrow;
    if (!lj_is_narrow(reader))
        return lj_read_slots(reader, header, base - sizeof *header, sizeof *header);
    if (!lj_read_slots(reader, &narrow, base - sizeof narrow, sizeof narrow))
        return false;
    *header = (struct header){narrow.function, narrow.link};
    return true;
}

/*
 * The object in a header's function, or 0. A narrow build has no tag to check, but no link has its
 * top bit set, as the tag has of a value that has taken the slot.
 */
static uintptr_t object_in(const struct lj_reader *reader, const struct header *header,
                           enum lj_type type)
{
    if (lj_is_narrow(reader))
        return header->link <= INT32_MAX ? header->function : 0;
    return lj_object(header->function, type);
}

uint64_t swvi_lj_link_at(const struct lj_reader *reader, uintptr_t base)
{
    struct header header;
    return read_header(reader, base, &header) ? header.link : 0;
}

bool swvi_lj_function_at(const struct lj_reader *reader, uintptr_t base, struct lj_function *out)
{
    struct header header;
    return read_header(reader, base, &header) &&
           lj_read_closure(reader, object_in(reader, &header, LJ_FUNCTION), out);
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
        struct header resumed;
        if (!read_header(reader, cursor->base - lj_frame_slots(reader) * LJ_SLOT, &resumed))
            return false;
        from_c = resumed.function == CONTINUATION_FFI_CALLBACK;
        cursor->pc = from_c ? 0 : resumed.link;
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
    struct header header;
    if (!lj_may_be_base(cursor, cursor->base) || !read_header(reader, cursor->base, &header))
        return LJ_STEP_BROKEN;
    if (object_in(reader, &header, LJ_THREAD) == cursor->thread)
        return swvi_lj_follow(reader, cursor, header.link) ? LJ_STEP_NOTHING : LJ_STEP_BROKEN;

    uintptr_t closure = object_in(reader, &header, LJ_FUNCTION);
    if (!closure ||
        (closure != frame->function.closure && !lj_read_closure(reader, closure, &frame->function)))
        return LJ_STEP_BROKEN;
    frame->base = cursor->base;
    frame->pc = lj_has_pc(&frame->function, cursor->pc) ? cursor->pc : 0;
    if (cursor->pc_is_link && !frame->pc)
        return LJ_STEP_BROKEN;
    if (reader->moving && frame->pc) {
        swvi_note_live(reader->walk, frame->function.closure);
        swvi_note_live(reader->walk, lj_proto_at(reader, &frame->function));
        swvi_note_live(reader->walk, frame->pc - 1);
    }

    /* A vararg function has a second frame above its arguments. Both hold the function. */
    uint64_t function = header.function;
    if (lj_link_type(header.link) == LJ_LINK_VARARG &&
        (!swvi_lj_follow(reader, cursor, header.link) ||
         !read_header(reader, cursor->base, &header) || header.function != function))
        return LJ_STEP_BROKEN;
    return follow(reader, cursor, header.link) ? LJ_STEP_FRAME : LJ_STEP_BROKEN;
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
