/*
 * Says which functions and lines an address in a trace belongs to. The trace keeps no such table.
 * But the code of a stretch was recorded from the bytecode that ran between its two snapshots, so
 * its lines are among those on the routes from the one to the other. Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_JIT_POSITION_H
#define SWV_HOSTS_LUA_JIT_POSITION_H

#include "hosts/lua/jit/traces.h"

/* What a trace is waiting for, which tells what bytecode can be running. */
enum lj_wait {
    LJ_WAITS_FOR_NOTHING,
    LJ_WAITS_FOR_HELPER,  /* a function in the VM's module */
    LJ_WAITS_FOR_LIBRARY, /* a function in another */
    LJ_WAITS_FOR_COLLECTOR
};

/* One of the frames that a trace is running. */
struct lj_level {
    uintptr_t closure, code; /* as in struct lj_function */
    uintptr_t pc;            /* of its call to the next level, or else 0 */
    int32_t line, line_end;  /* as in swv_vm_frame */
    bool is_doubtful;        /* another function may be the one that is running */
    bool is_as_loaded;       /* the field or global that its caller names is shown to hold it */
};

#define LJ_MAX_LEVELS 32

/* The first level is the frame that the trace runs in, and each of the rest is inlined. */
struct lj_position {
    int count;
    struct lj_level levels[LJ_MAX_LEVELS];
};

/* Some stretches in a row, by the numbers of the snapshots that begin them. */
struct lj_bracket {
    uint16_t first, last;
};

#define LJ_MAX_BRACKET 16

/*
 * For an address that is in one of some stretches. `root` is the innermost frame on the Lua stack.
 * The result has at least one level, and must be released. It is NULL if too many are in use, or
 * the bracket is too wide.
 */
struct lj_position *swvi_lj_find_position(const struct lj_reader *reader, uintptr_t global,
                                          const struct lj_trace *trace, struct lj_bracket bracket,
                                          enum lj_wait wait, const struct lj_frame *root);
void swvi_lj_release_position(struct lj_position *position);

/*
 * Whether the trace goes on from a snapshot to return to this pc, and allocates nothing till then.
 * If so, moves the bracket there: a step of the collector is being taken for the caller.
 */
bool swvi_lj_returns_before_allocating(const struct lj_reader *reader, const struct lj_trace *trace,
                                       uintptr_t return_pc, struct lj_bracket *bracket);

/*
 * The line at which a frame will go on after the trace exit that the VM last noted. The collector's
 * work is given to the lines that allocate, as it is inside the trace.
 */
struct lj_level swvi_lj_find_exit(const struct lj_reader *reader, uintptr_t global,
                                  bool is_collecting, const struct lj_frame *frame);

#endif
