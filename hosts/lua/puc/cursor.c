#include "hosts/lua/puc/cursor.h"

/* Past this many records we take the top of the thread to be at rest, as it nearly always is. */
#define MAX_COUNTED 1024

/* The thread's physical frames, from its innermost to one whose call record is known. */
struct census {
    int c_calls;   /* inward of the first interpreter frame */
    int first_run; /* that frame, or -1 */
    int runs;      /* interpreter frames inward of the known record */
    bool reached;  /* the known record: an anchor, or else the thread's base */
};

static void advance(const struct reader *reader, struct cursor *cursor)
{
    swvi_puc_call(reader, &cursor->thread, cursor->call.parent, &cursor->call);
}

bool swvi_puc_run_ended(const struct reader *reader, const struct cursor *cursor,
                        const struct call *call)
{
    return cursor->call.at == cursor->anchor ||
           swvi_puc_begins_run(reader, &cursor->thread, call, &cursor->call);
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
static uintptr_t find_anchor(const struct reader *reader, const struct cursor *cursor, int index)
{
    /* In a prologue or an epilogue, the register is still or again that of an outer frame. */
    if (swv_walk_frame(reader->walk, index)->flags & SWV_FRAME_INTERRUPTED)
        return 0;
    uintptr_t anchor = swvi_puc_place(reader, index, reader->build->execute_call);
    return anchor && holds_lua_call(reader, cursor, anchor) ? anchor : 0;
}

static struct census count_frames(const struct reader *reader, struct cursor *cursor, int index)
{
    struct census census = {.first_run = -1};
    for (int depth = swv_walk_depth(reader->walk); index < depth; index++) {
        const struct site *site = swvi_puc_site(reader, index);
        bool executes = swvi_puc_role(reader, index) == ROLE_EXECUTE;
        if ((!site && !executes) || swvi_puc_state_at(reader, index) != cursor->thread.at)
            continue;
        if (site && site->kinds & SITE_CALLS_C && census.first_run < 0)
            census.c_calls++;
        if (executes) {
            if (census.first_run < 0)
                census.first_run = index;
            /* Only the first frame can be between calls, so two tries are enough. */
            cursor->anchor = census.runs < 2 ? find_anchor(reader, cursor, index) : 0;
            if ((census.reached = cursor->anchor != 0))
                return census;
            census.runs++;
        }
        if (swvi_puc_resumes(reader, index, site)) {
            census.reached = reader->layout->version == 501; /* no yield leaves calls frameless */
            return census;
        }
    }
    census.reached = swv_walk_end_reason(reader->walk) == SWV_END_ROOT;
    return census;
}

/* Moves past up to `limit` runs, short of the anchor. Returns their number, or -1 if it is lost. */
static int pass_runs(const struct reader *reader, struct cursor *cursor, int limit)
{
    int runs = 0;
    for (int count = 0; runs < limit && cursor->call.at != cursor->anchor; count++) {
        if (cursor_done(cursor) || count == MAX_COUNTED)
            return cursor->call.kind == CALL_END ? runs : -1;
        struct call call = cursor->call;
        advance(reader, cursor);
        runs += call.kind == CALL_LUA && swvi_puc_run_ended(reader, cursor, &call);
    }
    return runs;
}

/* Of the C calls at the cursor, the outermost are the ones that have frames. */
static void keep_c_calls(const struct reader *reader, struct cursor *cursor, int kept)
{
    struct call call = cursor->call;
    int count = 0;
    for (; count < MAX_COUNTED && call.kind == CALL_C; count++)
        swvi_puc_call(reader, &cursor->thread, call.parent, &call);
    for (; count > kept; count--)
        advance(reader, cursor);
}

static void align(const struct reader *reader, struct cursor *cursor, const struct census *census)
{
    if (census->reached) {
        struct call top = cursor->call;
        int runs = pass_runs(reader, cursor, MAX_COUNTED);
        if (cursor->call.kind == CALL_BROKEN)
            return;
        cursor->call = top;
        if (runs > census->runs)
            pass_runs(reader, cursor, runs - census->runs);
        else if (runs >= 0 && runs < census->runs)
            cursor->idle_frame = census->first_run;
    }
    if (cursor->idle_frame < 0)
        keep_c_calls(reader, cursor, census->c_calls);
}

void swvi_puc_settle(const struct reader *reader, struct cursor *cursor, int index)
{
    cursor->anchor = 0;
    cursor->idle_frame = -1;
    swvi_puc_call(reader, &cursor->thread, cursor->thread.top_call, &cursor->call);
    struct census census = {.first_run = -1};
    if (index != SWV_WALK_UNPLACED)
        census = count_frames(reader, cursor, index);
    if (census.reached || census.first_run >= 0) {
        align(reader, cursor, &census);
    } else if (cursor->call.kind == CALL_C && !census.c_calls) {
        /* With nothing to count against: a call that the VM is setting up or ending may be junk. */
        enum role role = swvi_puc_role(reader, 0);
        if (role == ROLE_PLUMBING || role == ROLE_EXECUTE)
            advance(reader, cursor);
    }
    if (cursor->call.at != cursor->thread.top_call)
        swv_walk_mark(reader->walk, SWV_STACK_VM_TRIMMED);
}
