/*
 * A thread's call records, read in step with its physical frames. Signal-safe.
 *
 * Most of the time the two agree one for one: a C call has a frame at a SITE_CALLS_C, and a run of
 * Lua calls has an interpreter frame. They disagree at the innermost end while a call begins or
 * ends, and just after an error's longjmp. They also disagree at the outermost end of a resumed
 * coroutine, where the calls made before the last yield have no frames.
 */
#ifndef SWV_HOSTS_LUA_PUC_CURSOR_H
#define SWV_HOSTS_LUA_PUC_CURSOR_H

#include "hosts/lua/puc/frames.h"

struct cursor {
    struct thread thread;
    struct call call; /* the innermost that has not been reported */
    uintptr_t known;  /* a call that an interpreter frame says it is running, or 0 */
    int idle_frame;   /* an interpreter frame whose run has already returned, or -1 */
};

static inline bool cursor_done(const struct cursor *cursor)
{
    return cursor->call.kind == CALL_END || cursor->call.kind == CALL_BROKEN;
}

/*
 * Moves the cursor to the call that the thread's innermost physical frame, `index`, stands for. Any
 * calls further in are skipped. cursor->thread must be set. `index` is SWV_WALK_UNPLACED if the
 * thread has no frames to go by. `is_innermost` is false if it is waiting for another thread.
 * Returns false if a skipped call may be running, rather than not yet begun or already over.
 */
bool swvi_puc_seek_top(const struct reader *reader, struct cursor *cursor, int index,
                       bool is_innermost);

/* Whether it is a Lua call that has yet to run its first instruction. */
bool swvi_puc_is_unbegun_lua(const struct reader *reader, const struct thread *thread,
                             const struct call *call);

/* Whether `call`, whose parent the cursor has just reached, was the last of its run. */
static inline bool swvi_puc_run_ended(const struct reader *reader, const struct cursor *cursor,
                                      const struct call *call)
{
    return cursor->call.at == cursor->known ||
           swvi_puc_begins_run(reader, &cursor->thread, call, &cursor->call);
}

#endif
