/*
 * Finds the trace at an address, and the frames that were inlined into it. A trace is compiled
 * code. At each place where it can exit, it keeps a snapshot: a list of the Lua stack slots that
 * the interpreter will need, which shows the frames at that place. Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_JIT_TRACES_H
#define SWV_HOSTS_LUA_JIT_TRACES_H

#include "hosts/lua/jit/chain.h"

struct lj_trace {
    uintptr_t at; /* its address; the VM has a link here */
    uint8_t mark, type;
    uint16_t snapshot_count;
    uint32_t ir_end, unused1[4];
    uintptr_t ir;
    uint32_t lowest_constant, unused2;
    uintptr_t snapshots, snapshot_entries, start_proto, unused3;
    uint32_t start_instruction, code_size;
    uintptr_t code;
    uint32_t loop_offset, unused4; /* loop_offset is 0 unless the code loops within itself */
};

/*
 * The compiler's intermediate representation (IR) stays with the trace. A "reference" is an index
 * into it. Those below LJ_FIRST_IR are constants.
 */
#define LJ_FIRST_IR 0x8000U

struct lj_ir {
    uint16_t left, right;
    uint8_t type, opcode, reg, spill;
};

#define LJ_IR_TYPE 31    /* of `type`: an enum lj_type, or a kind of number */
#define LJ_IR_GUARD 0x80 /* of `type`: the trace can exit here */

/* Reads instructions. Those of an old build get the opcodes that they would have today. */
bool swvi_lj_read_ir(const struct lj_reader *reader, const struct lj_trace *trace,
                     uint32_t reference, struct lj_ir *ir, uint32_t count);

/* A 64-bit constant takes two entries of the IR. Here `ir.type` has no flags. */
struct lj_constant {
    struct lj_ir ir;
    uint64_t value;
};

bool swvi_lj_read_constant(const struct lj_reader *reader, const struct lj_trace *trace,
                           uint32_t reference, struct lj_constant *constant);

/* Reads a range of the IR forward, a block at a time. */
struct lj_scan {
    const struct lj_reader *reader;
    const struct lj_trace *trace;
    uint32_t at, end, index, count;
    struct lj_ir block[16];
};

static inline void lj_open_scan(struct lj_scan *scan, const struct lj_reader *reader,
                                const struct lj_trace *trace, uint32_t first, uint32_t end)
{
    scan->reader = reader;
    scan->trace = trace;
    scan->at = first;
    scan->end = end < 2 * LJ_FIRST_IR ? end : 2 * LJ_FIRST_IR;
    scan->index = scan->count = 0;
}

bool swvi_lj_fill_scan(struct lj_scan *scan);

/* NULL at the end, or if the IR is unreadable. */
static inline const struct lj_ir *lj_next_ir(struct lj_scan *scan)
{
    if (scan->index == scan->count && !swvi_lj_fill_scan(scan))
        return NULL;
    scan->at++;
    return &scan->block[scan->index++];
}

/* In a scan of constants: the next that is an object or a pointer. */
bool swvi_lj_next_address(struct lj_scan *scan, struct lj_constant *constant);

/* The address of the trace with this number, or 0. */
uintptr_t swvi_lj_trace_at(const struct lj_reader *reader, uintptr_t global, uint32_t number);

bool swvi_lj_read_trace(const struct lj_reader *reader, uintptr_t at, struct lj_trace *trace);

static inline bool lj_numbered_trace(const struct lj_reader *reader, uintptr_t global,
                                     uint32_t number, struct lj_trace *trace)
{
    return swvi_lj_read_trace(reader, swvi_lj_trace_at(reader, global, number), trace);
}

/* Addresses are reused after a flush of traces, so the answer holds for this capture only. */
bool swvi_lj_find_trace(const struct lj_reader *reader, uintptr_t global, uintptr_t address,
                        struct lj_trace *trace);

/* Whether an address is among the trace's constants. */
bool swvi_lj_has_constant(const struct lj_reader *reader, const struct lj_trace *trace,
                          uintptr_t address);

/* The number of the snapshot at the top of the trace's loop, or 0 if it has no loop. */
unsigned swvi_lj_loop_snapshot(const struct lj_reader *reader, const struct lj_trace *trace);

/* The number of the snapshot in force at an address, in a build with LJ_SNAPSHOTS_PLACED. */
unsigned swvi_lj_snapshot_at(const struct lj_reader *reader, const struct lj_trace *trace,
                             uintptr_t address);

/* A trace that serves many closures of a function knows only its code, and `closure` is 0. */
bool swvi_lj_read_function(const struct lj_reader *reader, uintptr_t closure, uintptr_t code,
                           struct lj_function *function);

/* A position among the frames that a snapshot would rebuild, which are read innermost first. */
struct lj_snapshot {
    const struct lj_trace *trace;
    uintptr_t entries;
    unsigned entry_count;
    unsigned first_ir; /* the first instruction that was recorded after it */
    unsigned depth;    /* the slot of the frame's function; 0 in the frame that the trace runs in */
    unsigned next_link; /* in a narrow build, the links follow the entries and the pc */
    uintptr_t pc;
};

bool swvi_lj_open_snapshot(const struct lj_reader *reader, const struct lj_trace *trace,
                           unsigned number, struct lj_snapshot *snapshot);

static inline bool lj_is_inlined(const struct lj_snapshot *snapshot)
{
    return snapshot->depth > 0;
}

/* Reads an inlined frame, and moves to its caller. */
enum lj_step swvi_lj_step_inlined(const struct lj_reader *reader, struct lj_snapshot *snapshot,
                                  struct lj_frame *frame);

/*
 * Call this after the last inlined frame. It corrects `frame`, which was read from the Lua stack
 * and whose function a tail call in the trace may have replaced. Returns false if the snapshot is
 * not about this frame.
 */
bool swvi_lj_finish_snapshot(const struct lj_reader *reader, const struct lj_snapshot *snapshot,
                             struct lj_frame *frame);

#endif
