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

#include "hosts/python/reader.h"

struct python_frame {
    uintptr_t code, previous;
    uintptr_t instruction; /* an address; in 3.10, an index */
    int32_t bytecode_copy;
    uint8_t owner;
};

/* Owners of frames. From this one on, a frame is an entry frame or the like, and runs no function.
 */
#define OWNED_BY_THREAD 0
#define OWNED_BY_LOOP 3

struct run {
    uintptr_t first;  /* its innermost frame */
    uintptr_t anchor; /* 0 if it is not known */
    uint32_t count;   /* of its frames, which may be none */
};

struct chain {
    uintptr_t state;
    uintptr_t frame, cframe; /* where the next run begins */
    bool is_innermost;       /* the next run is the first, which a signal may find half made */
};

enum chain_step {
    CHAIN_RUN,
    CHAIN_END,
    CHAIN_BROKEN /* the run's anchor may still be given */
};

/* Returns the marks that the stack needs: SWV_STACK_VM_TRIMMED or SWV_STACK_VM_LOST. */
uint32_t swvi_python_chain_begin(const struct reader *reader, uintptr_t state, struct chain *chain);

enum chain_step swvi_python_chain_next(const struct reader *reader, struct chain *chain,
                                       struct run *run);

/* For a frame of a run. */
bool swvi_python_read_frame(const struct reader *reader, uintptr_t address,
                            struct python_frame *frame);

/*
 * The lowest anchor of this thread at or above a stack address, or 0. It works in a layout callback
 * too. Just as a loop is entered or left, its anchor may be missing.
 */
uintptr_t swvi_python_anchor_above(const struct reader *reader, uintptr_t address);

#endif
