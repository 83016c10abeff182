/* Follows the frames on one Lua stack outward, and the C frames that run them. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_CHAIN_H
#define SWV_HOSTS_LUA_JIT_CHAIN_H

#include "hosts/lua/jit/objects.h"

/* Stands before a frame. */
struct lj_cursor {
    uintptr_t thread, global;
    uintptr_t bottom, limit; /* a frame's base lies above the first, and up to the second */
    uintptr_t cframe;        /* that runs the frame; 0 after the last */
    uintptr_t base, pc;
    bool pc_is_link; /* so the frame is false unless its function holds the pc */
    bool suspended;  /* or dead: it has frames that no C frame runs */
};

struct lj_frame {
    struct lj_function function;
    uintptr_t base, pc; /* pc is 0 if unknown */
};

enum lj_step {
    LJ_STEP_FRAME,
    LJ_STEP_NOTHING, /* a frame of the VM's own, which no script called */
    LJ_STEP_BOTTOM,
    LJ_STEP_BROKEN
};

/* Stands at the base that the thread last saved, which is good unless the interpreter is running.
 */
bool swvi_lj_open(const struct lj_reader *reader, uintptr_t thread, struct lj_cursor *cursor);

/* Whether a C frame is among those that the cursor has yet to pass. */
bool swvi_lj_will_reach(const struct lj_reader *reader, const struct lj_cursor *cursor,
                        uintptr_t cframe);

static inline bool lj_may_be_base(const struct lj_cursor *cursor, uintptr_t base)
{
    return base >= cursor->bottom && base <= cursor->limit && base % LJ_SLOT == 0;
}

/* The function of the frame at a base. */
bool swvi_lj_function_at(const struct lj_reader *reader, uintptr_t base, struct lj_function *out);

/* Moves to the caller, without a look at the frame itself. */
bool swvi_lj_follow(const struct lj_reader *reader, struct lj_cursor *cursor, uint64_t link);

enum lj_step swvi_lj_step(const struct lj_reader *reader, struct lj_cursor *cursor,
                          struct lj_frame *frame);

/*
 * Checks that the frames lead to where the C frames began. A C frame that is being entered or left
 * is listed, but has no Lua frames: the cursor is moved past it.
 */
bool swvi_lj_settle(const struct lj_reader *reader, struct lj_cursor *cursor);

#endif
