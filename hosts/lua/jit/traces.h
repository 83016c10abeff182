/*
 * Finds the trace at an address, and the frames that were inlined into it. A trace is compiled
 * code. At each place where it can exit, it keeps a snapshot: a list of the Lua stack slots that
 * the interpreter will need, which shows the frames at that place. Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_JIT_TRACES_H
#define SWV_HOSTS_LUA_JIT_TRACES_H

#include "hosts/lua/jit/chain.h"

struct lj_trace {
    uint8_t header[9], type;
    uint16_t snapshot_count;
    uint32_t unused1[5];
    uintptr_t ir;
    uint32_t lowest_constant, unused2;
    uintptr_t snapshots, snapshot_entries, start_proto, unused3;
    uint32_t unused4, code_size;
    uintptr_t code;
};

/* Addresses are reused after a flush of traces, so the answer holds for this capture only. */
bool swvi_lj_find_trace(const struct lj_reader *reader, uintptr_t global, uintptr_t address,
                        struct lj_trace *trace);

/* The number of the snapshot in force at an address. */
unsigned swvi_lj_snapshot_at(const struct lj_reader *reader, const struct lj_trace *trace,
                             uintptr_t address);

/* A position among the frames that a snapshot would rebuild, which are read innermost first. */
struct lj_snapshot {
    const struct lj_trace *trace;
    uintptr_t entries;
    unsigned entry_count;
    unsigned base; /* in slots, from the function of the frame that the trace runs in */
    uintptr_t pc;
};

bool swvi_lj_open_snapshot(const struct lj_reader *reader, const struct lj_trace *trace,
                           unsigned number, struct lj_snapshot *snapshot);

static inline bool lj_is_inlined(const struct lj_snapshot *snapshot)
{
    return snapshot->base > 2;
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
