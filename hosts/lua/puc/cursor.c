#include "hosts/lua/puc/cursor.h"

/* Past this many records we assume that records and frames agree, as they nearly always do. */
#define MAX_COUNTED 1024

/* Counts of the thread's physical frames, from its innermost to one whose call record is known. */
struct frame_counts {
    int c_calls;           /* inward of the first interpreter frame */
    int first_run;         /* that frame, or -1 */
    int runs;              /* interpreter frames inward of the known record */
    bool reached;          /* whether there is such a record: cursor->known, or the thread's base */
    bool in_doubt;         /* a frame that is making a call did not show which call it runs */
    bool delays;           /* some of these frames are a finalizer's that has delayed a call */
    int finalizer_c_calls; /* how many of c_calls are that finalizer's */
};

static void advance(const struct reader *reader, struct cursor *cursor)
{
    swvi_puc_call(reader, &cursor->thread, cursor->call.parent, &cursor->call);
}

NOINLINE bool swvi_puc_is_unbegun_lua(const struct reader *reader, const struct thread *thread,
                                      const struct call *call)
{
    struct function function;
    struct proto proto;
    return call->kind == CALL_LUA && swvi_puc_callee(reader, thread, call, false, &function) &&
           swvi_puc_proto(reader, &function, call, &proto) && call->saved_pc == proto.code;
}

static bool holds_lua_call(const struct reader *reader, const struct cursor *cursor, uintptr_t at)
{
    struct call call = cursor->call;
    for (int count = 0; count < MAX_COUNTED && call.kind <= CALL_C; count++) {
        if (call.at == at)
            return call.kind == CALL_LUA;
        swvi_puc_call(reader, &cursor->thread, call.parent, &call);
    }
    return false;
}

/* The call that an interpreter frame says it is running, if that can be believed; or 0. */
static uintptr_t find_known_call(const struct reader *reader, const struct cursor *cursor,
                                 int index)
{
    /* In a prologue or an epilogue, the register holds an outer frame's value. */
    if (swv_walk_frame(reader->walk, index)->flags & SWV_FRAME_INTERRUPTED)
        return 0;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a reader always has a build */
    uintptr_t known = swvi_puc_place(reader, index, reader->build->execute_call);
    return known && holds_lua_call(reader, cursor, known) ? known : 0;
}

static struct frame_counts count_frames(const struct reader *reader, struct cursor *cursor,
                                        int index)
{
    struct frame_counts counts = {.first_run = -1};
    for (int depth = reader->depth; index < depth; index++) {
        const struct site *site = swvi_puc_site(reader, index);
        enum role role = swvi_puc_role(reader, index);
        bool executes = role == ROLE_EXECUTE;
        if (role == ROLE_COLLECTOR && (counts.c_calls || counts.runs) &&
            swvi_puc_delays_call(reader, index)) {
            counts.delays = true;
            counts.finalizer_c_calls = counts.runs ? 0 : counts.c_calls;
        }
        if ((!site && !executes) || swvi_puc_state_at(reader, index) != cursor->thread.at)
            continue;
        if (site && site->kinds & SITE_CALLS_C && counts.first_run < 0)
            counts.c_calls++;
        if (executes) {
            if (counts.first_run < 0)
                counts.first_run = index;
            /* Only the innermost of these frames can be between calls, so two tries suffice. */
            cursor->known = counts.runs < 2 ? find_known_call(reader, cursor, index) : 0;
            if ((counts.reached = cursor->known != 0))
                return counts;
            counts.in_doubt |= counts.runs < 2 && !(swv_walk_frame(reader->walk, index)->flags &
                                                    SWV_FRAME_INTERRUPTED);
            counts.runs++;
        }
        if (swvi_puc_resumes(reader, index, site)) {
            /* After a yield, calls may be left without frames, but not in 5.1. */
            counts.reached = reader->layout->version == 501;
            return counts;
        }
    }
    counts.reached = swv_walk_end_reason(reader->walk) == SWV_END_ROOT;
    return counts;
}

/*
 * Moves past up to `limit` runs, stopping at cursor->known. Returns how many it passed, or -1 if
 * the records are broken or too many. With `delays`, a call that has not begun is no run.
 */
static int pass_runs(const struct reader *reader, struct cursor *cursor, int limit, bool delays)
{
    int runs = 0;
    for (int count = 0; runs < limit && cursor->call.at != cursor->known; count++) {
        if (cursor_done(cursor) || count == MAX_COUNTED)
            return cursor->call.kind == CALL_END ? runs : -1;
        struct call call = cursor->call;
        advance(reader, cursor);
        runs += call.kind == CALL_LUA && swvi_puc_run_ended(reader, cursor, &call) &&
                !(delays && swvi_puc_is_unbegun_lua(reader, &cursor->thread, &call));
    }
    return runs;
}

/* Skips the C calls at the cursor that have no frames. They are the innermost. */
static void keep_c_calls(const struct reader *reader, struct cursor *cursor,
                         const struct frame_counts *counts)
{
    struct call call = cursor->call;
    int count = 0, kept = counts->c_calls;
    for (; count < MAX_COUNTED && call.kind == CALL_C; count++)
        swvi_puc_call(reader, &cursor->thread, call.parent, &call);
    /* The call that a finalizer has delayed is kept too. It ends these calls, or is one of them. */
    if (counts->finalizer_c_calls)
        kept = swvi_puc_is_unbegun_lua(reader, &cursor->thread, &call) ? counts->finalizer_c_calls
                                                                       : kept + 1;
    for (; count > kept; count--)
        advance(reader, cursor);
}

/* Whether the innermost interpreter frame runs the top call, or has called the C function there. */
static bool is_aligned(const struct cursor *cursor, const struct frame_counts *counts)
{
    const struct call *top = &cursor->call;
    return cursor->known && !counts->runs &&
           (top->at == cursor->known ||
            (top->kind == CALL_C && top->parent == cursor->known && counts->c_calls));
}

/* A call that begins a run gets its status some instructions after it has become the top one. */
static NOINLINE void mark_if_fresh(const struct reader *reader, struct cursor *cursor)
{
    struct call *top = &cursor->call, parent;
    uint32_t fresh = reader->layout->call.fresh_bit, joined = reader->layout->call.joined_bit;
    if (top->kind != CALL_LUA || (top->status & (fresh | joined)) == fresh)
        return;
    swvi_puc_call(reader, &cursor->thread, top->parent, &parent);
    if (parent.kind == CALL_LUA &&
        swvi_puc_begins_run_by_code(reader, &cursor->thread, top, &parent))
        top->status = (top->status & ~joined) | fresh;
}

static void align(const struct reader *reader, struct cursor *cursor,
                  const struct frame_counts *counts)
{
    if (is_aligned(cursor, counts))
        return;
    if (counts->in_doubt)
        mark_if_fresh(reader, cursor);
    if (counts->reached) {
        struct call top = cursor->call;
        int runs = pass_runs(reader, cursor, MAX_COUNTED, counts->delays);
        if (cursor->call.kind == CALL_BROKEN)
            return;
        cursor->call = top;
        /* The other runs are a running fiber's, and may lie on either side of these. */
        if (runs > counts->runs && !cursor->known && swv_walk_is_suspended(reader->walk)) {
            cursor->call.kind = CALL_BROKEN;
            return;
        }
        /* As a run begins or ends in a finalizer, it cannot be told from the delayed call. */
        if (counts->delays &&
            (runs < counts->runs || swvi_puc_is_unbegun_lua(reader, &cursor->thread, &top))) {
            cursor->call.kind = CALL_BROKEN;
            return;
        }
        if (runs > counts->runs)
            pass_runs(reader, cursor, runs - counts->runs, counts->delays);
        else if (runs >= 0 && runs < counts->runs)
            cursor->idle_frame = counts->first_run;
    }
    if (cursor->idle_frame < 0)
        keep_c_calls(reader, cursor, counts);
}

/* Whether a C call's function has a frame inward of `index`, though no known site has called it. */
static bool has_stray_frame(const struct reader *reader, const struct cursor *cursor, int index)
{
    struct call top;
    struct function function;
    swvi_puc_call(reader, &cursor->thread, cursor->thread.top_call, &top);
    if (top.kind != CALL_C || !swvi_puc_callee(reader, &cursor->thread, &top, true, &function))
        return false;
    while (index-- > 0)
        if (swv_walk_frame(reader->walk, index)->function_start == function.body)
            return true;
    return false;
}

bool swvi_puc_seek_top(const struct reader *reader, struct cursor *cursor, int index,
                       bool is_innermost)
{
    cursor->known = 0;
    cursor->idle_frame = -1;
    swvi_puc_call(reader, &cursor->thread, cursor->thread.top_call, &cursor->call);
    struct frame_counts counts = {.first_run = -1};
    if (index != SWV_WALK_UNPLACED)
        counts = count_frames(reader, cursor, index);
    if (counts.reached || counts.first_run >= 0) {
        /* The frames show that any skipped call has none: it has not begun, or is over. */
        align(reader, cursor, &counts);
        return cursor->call.at == cursor->thread.top_call ||
               (!reader->moving && !has_stray_frame(reader, cursor, index));
    }
    /*
     * There are no frames to count against. If the VM's own code was interrupted, it may be setting
     * up or ending this C call, so the call's record may be garbage.
     */
    enum role role = swvi_puc_role(reader, 0);
    if (!is_innermost || cursor->call.kind != CALL_C || counts.c_calls ||
        (role != ROLE_PLUMBING && role != ROLE_EXECUTE))
        return true;
    advance(reader, cursor);
    return false;
}
