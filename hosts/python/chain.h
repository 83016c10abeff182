/*
 * One thread state's frames, innermost first, in runs. A "run" is the frames of one loop. Each loop
 * keeps a record on its C stack, the run's "anchor", so the physical frame that holds that address
 * is the one that runs it. Signal-safe.
 *
 *   3.10        a cframe; each has one frame, but does not say which
 *   3.11, 3.12  a cframe, which points to its innermost frame
 *   from 3.13   an entry frame, which stands in the chain after the run's outermost
 */
#ifndef SWV_HOSTS_PYTHON_CHAIN_H
#define SWV_HOSTS_PYTHON_CHAIN_H

#include "hosts/python/frame.h"

/* More than any buffer holds. */
#define MOST_FRAMES 65536

struct run {
    uintptr_t first;  /* its innermost frame */
    uintptr_t anchor; /* 0 if it is not known */
    uint32_t count;   /* of its frames, which may be none */
    bool is_endless;  /* it has more than those, and is the last run that the chain gives */
};

struct chain {
    uintptr_t state;
    uintptr_t frame, cframe; /* where the next run begins */
    bool has_passers;        /* 3.10: see pairs.c */
    bool is_innermost;       /* the next run is the first, which a signal may find half made */
};

enum chain_step {
    CHAIN_RUN,
    CHAIN_END,
    CHAIN_BROKEN /* the run's anchor may still be given */
};

/* Brent's way to notice that a list has come round to itself. It begins zeroed. */
struct lap {
    uintptr_t mark;
    uint32_t steps;
};

static inline bool comes_round(struct lap *lap, uintptr_t item)
{
    if (item == lap->mark)
        return true;
    if (!(lap->steps & (lap->steps + 1)))
        lap->mark = item;
    lap->steps++;
    return false;
}

static inline uintptr_t root_cframe(const struct reader *reader, const struct chain *chain)
{
    return chain->state + reader->layout->thread.root_cframe;
}

static inline uintptr_t read_link(const struct reader *reader, const struct chain *chain,
                                  uintptr_t address)
{
    return chain->is_innermost ? read_wild_word(reader, address) : read_word(reader, address);
}

/* Returns the marks that the stack needs: SWV_STACK_VM_TRIMMED or SWV_STACK_VM_LOST. */
uint32_t swvi_python_chain_begin(const struct reader *reader, uintptr_t state, struct chain *chain);

enum chain_step swvi_python_chain_next(const struct reader *reader, struct chain *chain,
                                       struct run *run);

/*
 * Given the cframe that a physical frame holds, that of the next loop outward, or 0. It does not
 * depend on the cframe's contents: all loops keep theirs at one distance from their CFAs.
 */
uintptr_t swvi_python_next_cframe(const struct reader *reader, int index, uintptr_t cframe);

/*
 * The lowest anchor of this thread at or above a stack address, or 0. It works in a layout callback
 * too. Just as a loop is entered or left, its anchor may be missing.
 */
uintptr_t swvi_python_anchor_above(const struct reader *reader, uintptr_t address);

#endif
