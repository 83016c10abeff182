/* What depends on the VM's machine code and its use of registers. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_MACHINE_H
#define SWV_HOSTS_LUA_JIT_MACHINE_H

#include "hosts/lua/jit/traces.h"

/* An address inside the instruction that the frame is at. */
static inline uintptr_t lj_code_address(const swv_frame *frame)
{
    return frame->flags & SWV_FRAME_EXACT_PC ? frame->pc : frame->pc - 1;
}

/* The span that holds an address, which must be in the interpreter. */
const struct lj_span *swvi_lj_span_at(const struct lj_vm *vm, uintptr_t address);

/* Whether an address, which may be garbage, is that of a global state of this VM. */
bool swvi_lj_is_own_global(const struct lj_reader *reader, uintptr_t global);

/*
 * Moves the cursor to the frame at `base`, or with a link to that frame's caller. The frames are
 * not checked. If it fails, the cursor is spoilt.
 */
bool swvi_lj_go_to_base(const struct lj_reader *reader, struct lj_cursor *cursor, uintptr_t base,
                        uintptr_t pc, uint64_t link);

/* A physical frame that runs code made by the JIT compiler. */
struct lj_compiled {
    uintptr_t global;
    bool in_trace; /* if false, the frame is in one of the stubs through which traces exit */
    struct lj_trace trace;
};

bool swvi_lj_is_compiled(const struct lj_reader *reader, int index, struct lj_compiled *compiled);

/* Whether the call in a trace that returns to this address is the one to the collector. */
bool swvi_lj_calls_collector(const struct lj_reader *reader, uintptr_t return_address);

/* The nearest guards on each side of a place in a trace, or else the trace's ends. */
struct lj_guards {
    uint32_t previous, next; /* the offsets at which the one ends, and the other's jump begins */
    unsigned first_exit, last_exit;
};

struct lj_guards swvi_lj_guards_around(const struct lj_reader *reader,
                                       const struct lj_compiled *compiled, uint32_t offset);

/* For calibration, once there is a trace: returns the value for build->exit_stubs, or 0. */
uint32_t swvi_lj_find_exit_stubs(const struct lj_reader *reader, uintptr_t global);

swv_layout_fn swvi_lj_layout;

/*
 * Moves a newly opened cursor to the innermost Lua frame that the registers of interpreter frame
 * `index` prove, and checks the chain of frames from there.
 */
bool swvi_lj_find_top(const struct lj_reader *reader, int index, struct lj_cursor *cursor);

/* The bytecode pc of an interpreter frame that called C while it ran this Lua function; or 0. */
uintptr_t swvi_lj_pc_at_call(const struct lj_reader *reader, int index,
                             const struct lj_function *function);

/*
 * For calibration, and not signal-safe: reads the spans and some offsets out of the code of
 * build->interpreter. build->dispatch comes in as the distance from the global state to where
 * LJ_STATE_REG points. Returns NULL, or what it could not find.
 */
const char *swvi_lj_map_code(struct lj_build *build, uintptr_t bias);

#endif
