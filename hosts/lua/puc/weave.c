#include "hosts/lua/puc/weave.h"

#include <errno.h>

#include "base/util.h"
#include "hosts/lua/puc/cursor.h"
#include "hosts/lua/puc/names.h"
#include "hosts/lua/puc/search.h"

/*
 * When one thread calls into another, their frames alternate on the native stack. The walk parks
 * the thread that it leaves: it notes the next call to report, and goes on from there when the
 * thread's frames come again. A coroutine is not parked once the walk has passed its resume.
 */
#define MAX_PARKED 8
#define MAX_CALLS (1 << 20)

struct weaver {
    const struct reader *reader;
    struct cursor cursor; /* of the current thread; thread.at is 0 if there is none */
    struct parked {
        uintptr_t thread, call; /* call is 0 when all have been reported */
    } parked[MAX_PARKED];
    /* A call is located first as the caller of the one before, so two take turns. */
    struct opened {
        uintptr_t call; /* 0 if it holds nothing */
        struct position position;
    } opened[2];
    struct chunk chunk;
    int calls;
    bool met_thread;
    bool reported; /* some call has become a frame */
    bool stopped;  /* the buffer is full, or going on could repeat frames */
};

static void mark_lost(struct weaver *weaver)
{
    swv_walk_mark(weaver->reader->walk, SWV_STACK_VM_LOST);
}

/* Calls are left out. Only if no frame stands further in are they the innermost. */
static void mark_skipped(struct weaver *weaver)
{
    swv_walk_mark(weaver->reader->walk,
                  weaver->reported ? SWV_STACK_VM_LOST : SWV_STACK_VM_TRIMMED);
}

static void note_result(struct weaver *weaver, int result)
{
    weaver->reported |= result >= 0;
    if (result == -ENOBUFS)
        weaver->stopped = true;
    else if (result < 0)
        mark_lost(weaver);
}

/* NULL unless it is a Lua call that can be read. `turn` is the count of calls before it. */
static ALWAYS_INLINE const struct position *
open_call(struct weaver *weaver, const struct call *call, int turn, int running)
{
    struct opened *opened = &weaver->opened[turn & 1];
    if (call->kind != CALL_LUA)
        return NULL;
    if (opened->call != call->at)
        opened->call = swvi_puc_locate(weaver->reader, &weaver->cursor.thread, call, running,
                                       &opened->position)
                           ? call->at
                           : 0;
    return opened->call ? &opened->position : NULL;
}

/* Whether a call that has not begun is waiting for a finalizer. A tail call would share its pc. */
static NOINLINE bool awaits_collector(const struct weaver *weaver, const struct call *call)
{
    const struct reader *reader = weaver->reader;
    return collects_on_entry(reader->layout) &&
           call->saved_pc !=
               peek_word(reader, weaver->cursor.thread.top_call + reader->layout->call.saved_pc);
}

/* Before 5.4, a parent that has not begun may be one that a tail call is being copied over. */
static bool is_whole(const struct weaver *weaver, const struct call *call,
                     const struct position *position)
{
    return position &&
           (!(position->flags & POSITION_NOT_BEGUN) || call->at == weaver->cursor.thread.top_call ||
            weaver->reader->layout->version > 503 || awaits_collector(weaver, call));
}

/*
 * Before 5.4, a tail call first gets a record of its own, and the interpreter then copies that over
 * its parent's. Says whether the call at the cursor is such a parent, and is already half gone.
 */
static bool is_being_replaced(const struct weaver *weaver, const struct position *parent, int index)
{
    const struct reader *reader = weaver->reader;
    return reader->layout->version <= 503 && !reader->moving &&
           weaver->cursor.call.kind == CALL_LUA &&
           swv_walk_frame(reader->walk, index)->flags & SWV_FRAME_INTERRUPTED &&
           !is_whole(weaver, &weaver->cursor.call, parent);
}

/* `running` says that frame `index` is executing this very call, and has called no function. */
static ALWAYS_INLINE void report_lua(struct weaver *weaver, const struct call *call, int index,
                                     bool running)
{
    const struct reader *reader = weaver->reader;
    const struct call *parent = &weaver->cursor.call;
    const struct position *own = open_call(weaver, call, weaver->calls, running ? index : -1);
    const struct position *caller = open_call(weaver, parent, weaver->calls + 1, -1);
    if (UNLIKELY(!is_whole(weaver, call, own) ||
                 (running && is_being_replaced(weaver, caller, index)))) {
        /* The innermost call may be returning, and a tail call may be replacing its parent. */
        if (weaver->calls < 2)
            mark_skipped(weaver);
        else
            mark_lost(weaver);
        return;
    }
    swv_vm_frame frame;
    struct found_name found;
    frame.size = found.frame.size = sizeof frame;
    swvi_puc_describe_function(reader, own, &weaver->chunk, &found.text, &frame);
    frame.line = own->line;
    if (own->flags & POSITION_IN_DOUBT)
        frame.flags |= SWV_FRAME_APPROXIMATE;
    if (call->status & reader->layout->call.tail_bits)
        frame.flags |= SWV_FRAME_TAIL_CALLED;
    struct naming naming = {reader, &weaver->cursor.thread, call, parent, &own->function, caller,
                            index};
    if (!frame.name)
        swvi_puc_name_lua(&naming, own, weaver->chunk.kind, &found, &frame);
    note_result(weaver, swv_walk_emit(reader->walk, index, &frame));
}

/* `called` says that frame `index` is the one that called the function. */
static ALWAYS_INLINE void report_c(struct weaver *weaver, const struct call *call, int index,
                                   bool called)
{
    const struct reader *reader = weaver->reader;
    const struct thread *thread = &weaver->cursor.thread;
    struct function function;
    if (UNLIKELY(!swvi_puc_callee(reader, thread, call, !called, &function) || !function.is_c)) {
        if (call->at == thread->top_call)
            mark_skipped(weaver);
        else
            mark_lost(weaver);
        return;
    }
    const struct call *parent = &weaver->cursor.call;
    const struct position *caller = open_call(weaver, parent, weaver->calls + 1, -1);
    struct naming naming = {reader, thread, call, parent, &function, caller, index};
    const swv_frame *callee = called ? swv_walk_frame(reader->walk, index - 1) : NULL;
    bool has_frame = callee && callee->function_start == function.body;
    struct found_name found;
    found.frame.size = sizeof found.frame;
    swvi_puc_name_c(&naming, &found);
    swv_vm_frame *frame = &found.frame;
    if (!frame->name && !has_frame)
        frame->name = "[C]";
    frame->function_start = has_frame ? 0 : function.body;
    note_result(weaver, has_frame ? swv_walk_set_name(reader->walk, index - 1, frame)
                                  : swv_walk_emit(reader->walk, index, frame));
}

static bool has_call(const struct weaver *weaver)
{
    return !weaver->stopped && !cursor_done(&weaver->cursor);
}

/* Reports one call, copies it to *call, and moves on. `own` says that frame `index` made that call
 * or is running it. */
static void report_call(struct weaver *weaver, int index, bool own, struct call *call)
{
    struct cursor *cursor = &weaver->cursor;
    *call = cursor->call;
    swvi_puc_call(weaver->reader, &cursor->thread, call->parent, &cursor->call);
    if (call->kind == CALL_C)
        report_c(weaver, call, index, own);
    else
        report_lua(weaver, call, index, own && call->at == cursor->thread.top_call);
    if (++weaver->calls == MAX_CALLS)
        cursor->call.kind = CALL_BROKEN;
    if (cursor->call.kind == CALL_BROKEN)
        mark_lost(weaver);
}

static void report_run(struct weaver *weaver, int index)
{
    while (has_call(weaver)) {
        struct call call;
        report_call(weaver, index, weaver->cursor.call.kind == CALL_LUA, &call);
        if (call.kind == CALL_LUA && swvi_puc_run_ended(weaver->reader, &weaver->cursor, &call))
            break;
    }
}

static void report_c_call(struct weaver *weaver, int index)
{
    struct call call;
    /* A call hook runs before its function has an interpreter frame. */
    while (has_call(weaver) && weaver->cursor.call.kind == CALL_LUA)
        report_call(weaver, index - 1, false, &call);
    if (has_call(weaver))
        report_call(weaver, index, true, &call);
}

/* If a finalizer has been reported, the call that it has delayed stands outside the collector. */
static NOINLINE void report_delayed_call(struct weaver *weaver, int collector)
{
    const struct cursor *cursor = &weaver->cursor;
    struct call call;
    if (!cursor->thread.at || !weaver->calls || !has_call(weaver) ||
        !swvi_puc_delays_call(weaver->reader, collector))
        return;
    if (cursor->call.kind == CALL_C ||
        swvi_puc_is_unbegun_lua(weaver->reader, &cursor->thread, &cursor->call))
        report_call(weaver, collector + 1, false, &call);
}

static void report_rest(struct weaver *weaver, int index)
{
    struct call call;
    while (has_call(weaver))
        report_call(weaver, index, false, &call);
}

static struct parked *find_parked(struct weaver *weaver, uintptr_t thread)
{
    for (int i = 0; i < MAX_PARKED; i++)
        if (weaver->parked[i].thread == thread)
            return &weaver->parked[i];
    return NULL;
}

static void park(struct weaver *weaver)
{
    struct cursor *cursor = &weaver->cursor;
    if (!cursor->thread.at)
        return;
    struct parked *entry = find_parked(weaver, 0);
    for (int i = 0; !entry && i < MAX_PARKED; i++)
        if (!weaver->parked[i].call)
            entry = &weaver->parked[i];
    if (entry) {
        *entry = (struct parked){cursor->thread.at, cursor_done(cursor) ? 0 : cursor->call.at};
    } else if (!cursor_done(cursor)) {
        mark_lost(weaver);
        weaver->stopped = true;
    }
    cursor->thread.at = 0;
}

/*
 * Makes `state` the current thread. Its cursor goes on from where it was parked, or else begins at
 * the call that frame `index` stands for.
 */
static bool enter_thread(struct weaver *weaver, uintptr_t state, int index)
{
    struct cursor *cursor = &weaver->cursor;
    struct parked *entry = state ? find_parked(weaver, state) : NULL;
    struct parked left = entry ? *entry : (struct parked){0};
    if (entry)
        entry->thread = 0;
    park(weaver);
    if (!swvi_puc_thread(weaver->reader, state, false, &cursor->thread))
        return false;
    if (!left.thread) {
        bool is_exact = swvi_puc_seek_top(weaver->reader, cursor, index, !weaver->met_thread);
        weaver->met_thread = true;
        if (cursor->call.kind == CALL_BROKEN)
            mark_lost(weaver);
        else if (!is_exact)
            mark_skipped(weaver);
    } else if (left.call) {
        swvi_puc_call(weaver->reader, &cursor->thread, left.call, &cursor->call);
    } else {
        cursor->call.kind = CALL_END;
    }
    return true;
}

static ALWAYS_INLINE bool switch_thread(struct weaver *weaver, uintptr_t state, int index)
{
    return (state && state == weaver->cursor.thread.at) || enter_thread(weaver, state, index);
}

static void weave_frame(struct weaver *weaver, int index, enum role role, const struct site *site)
{
    const struct reader *reader = weaver->reader;
    bool calls_c = site && site->kinds & SITE_CALLS_C;
    bool resumes = swvi_puc_resumes(reader, index, site);
    if (!calls_c && !resumes && role != ROLE_EXECUTE)
        return;
    if (!switch_thread(weaver, swvi_puc_state_at(reader, index), index)) {
        if (swv_walk_end_reason(reader->walk) == SWV_END_ROOT &&
            swv_walk_frame(reader->walk, index)->sp)
            mark_lost(weaver);
        return;
    }
    if (calls_c)
        report_c_call(weaver, index);
    if (role == ROLE_EXECUTE && index != weaver->cursor.idle_frame)
        report_run(weaver, index);
    if (resumes) {
        report_rest(weaver, index);
        weaver->cursor.thread.at = 0;
    }
}

/*
 * Reports the remaining calls of the threads that were seen. Unless the native walk was `whole`,
 * then searches for the threads beyond its last frame.
 */
static void report_unplaced(struct weaver *weaver, bool whole)
{
    /* Calls that remain beyond a suspended stack's root are another fiber's. */
    if (whole && swv_walk_is_suspended(weaver->reader->walk))
        return;
    if (weaver->cursor.thread.at)
        report_rest(weaver, SWV_WALK_UNPLACED);
    for (int i = 0; i < MAX_PARKED; i++)
        if (weaver->parked[i].thread && weaver->parked[i].call &&
            switch_thread(weaver, weaver->parked[i].thread, SWV_WALK_UNPLACED))
            report_rest(weaver, SWV_WALK_UNPLACED);
    struct search search = {0};
    struct thread thread;
    while (!whole && !weaver->stopped && swvi_puc_search(weaver->reader, &search, &thread))
        if (switch_thread(weaver, thread.at, SWV_WALK_UNPLACED))
            report_rest(weaver, SWV_WALK_UNPLACED);
}

/* Cheaper than clearing all of it. */
static void begin_weaver(struct weaver *weaver, const struct reader *reader)
{
    weaver->reader = reader;
    weaver->cursor.thread.at = 0;
#pragma GCC unroll 8
    for (int i = 0; i < MAX_PARKED; i++)
        weaver->parked[i] = (struct parked){0};
    weaver->opened[0].call = weaver->opened[1].call = 0;
    weaver->chunk.name = 1;
    weaver->calls = 0;
    weaver->met_thread = weaver->reported = weaver->stopped = false;
}

void swvi_puc_weave(struct reader *reader)
{
    struct weaver weaver;
    begin_weaver(&weaver, reader);
    struct moving moving;
    moving.slots.at = moving.calls.at = 0;
    if (reader->resizes)
        reader->moving = &moving;
    int depth = reader->depth;
    for (int index = 0; index < depth; index++) {
        enum role role = swvi_puc_role(reader, index);
        if (role == ROLE_NONE)
            continue;
        if (role == ROLE_COLLECTOR) {
            swv_walk_set_activity(reader->walk, index, SWV_ACTIVITY_GC);
            report_delayed_call(&weaver, index);
            continue;
        }
        swv_walk_fold(reader->walk, index);
        if (role == ROLE_EXECUTE)
            swv_walk_set_activity(reader->walk, index, SWV_ACTIVITY_INTERPRETER);
        const struct site *site = swvi_puc_site(reader, index);
        if ((role == ROLE_EXECUTE || (site && site->kinds != SITE_ENTERS)) && !weaver.stopped)
            weave_frame(&weaver, index, role, site);
    }
    const swv_frame *last = swv_walk_frame(reader->walk, depth - 1);
    /* A walk that missed the interpreter may also have missed a function that moves stacks. */
    if (!weaver.calls)
        reader->moving = &moving;
    report_unplaced(&weaver, swv_walk_end_reason(reader->walk) == SWV_END_ROOT && last && last->sp);
    reader->moving = NULL;
}

void swvi_puc_report_calls(const struct reader *reader, const struct thread *thread,
                           const struct call *top)
{
    struct weaver weaver;
    begin_weaver(&weaver, reader);
    weaver.cursor = (struct cursor){.thread = *thread, .call = *top, .idle_frame = -1};
    report_rest(&weaver, SWV_WALK_UNPLACED);
}
