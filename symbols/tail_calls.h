/* The functions that ran between a physical frame and its caller, and left by tail calls. */
#ifndef SWV_SYMBOLS_TAIL_CALLS_H
#define SWV_SYMBOLS_TAIL_CALLS_H

#include "symbols/process.h"

/* A restored function with those inlined at its jump, or a gap. */
struct link {
    const struct link *outer;
    struct module *module; /* NULL if only its name is known */
    uintptr_t pc;          /* after its jump; its entry if the jump is not known */
    const char *label;     /* stands in for a missing symbol */
    const struct level *levels;
    uint32_t level_count; /* 0 in a gap */
};

/* A physical frame. Addresses are in memory. */
struct frame_place {
    struct module *module;
    uintptr_t address;        /* a callee's: within its instruction; a caller's: where it returns */
    uintptr_t function_start; /* or 0 */
};

/* The innermost link, or NULL if no tail call is proved. It lasts until a module is added. */
const struct link *swvi_tail_chain(const struct frame_place *caller,
                                   const struct frame_place *callee);

#endif
