/* Follows the frames on one Lua stack outward, and the C frames that run them. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_CHAIN_H
#define SWV_HOSTS_LUA_JIT_CHAIN_H

#include "hosts/lua/jit/objects.h"

/* A position on a Lua stack: the frame that the next step will read. */
struct lj_cursor {
    uintptr_t thread, global;
    uintptr_t bottom, limit; /* a frame's base lies above bottom, and at most at limit */
    uintptr_t cframe;        /* the C frame that runs the frame; 0 after the last */
    uintptr_t outer;         /* its link to the next */
    uintptr_t base, pc;
    bool pc_is_link; /* pc came from a link, so the frame's function must contain it */
    bool suspended;  /* the thread is suspended or dead, so it has frames that no C frame runs */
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

/*
 * Puts the cursor at the base that the thread last saved. That base is out of date while the
 * interpreter is running: see swvi_lj_find_top.
 */
bool swvi_lj_open(const struct lj_reader *reader, uintptr_t thread, struct lj_cursor *cursor);

/* Whether a C frame is among those that the cursor has yet to pass. */
bool swvi_lj_will_reach(const struct lj_reader *reader, const struct lj_cursor *cursor,
                        uintptr_t cframe);

static inline bool lj_may_be_base(const struct lj_cursor *cursor, uintptr_t base)
{
    return base >= cursor->bottom && base <= cursor->limit && base % LJ_SLOT == 0;
}

/* The link of the frame at a base, or 0. */
uint64_t swvi_lj_link_at(const struct lj_reader *reader, uintptr_t base);

/* The function of the frame at a base. */
bool swvi_lj_function_at(const struct lj_reader *reader, uintptr_t base, struct lj_function *out);

/* Moves to the caller, without a look at the frame itself. */
bool swvi_lj_follow(const struct lj_reader *reader, struct lj_cursor *cursor, uint64_t link);

/* `frame` must have a function whose closure is 0, or else one that need not be read again. */
enum lj_step swvi_lj_step(const struct lj_reader *reader, struct lj_cursor *cursor,
                          struct lj_frame *frame);

/*
 * Checks that the Lua frames from the cursor outward use up the thread's C frames. A C frame that
 * is being entered or left is on the thread's list but has no Lua frames, so the cursor is moved
 * past it.
 */
bool swvi_lj_check_chain(const struct lj_reader *reader, struct lj_cursor *cursor);

#endif
