/* The functions that ran between a physical frame and its caller, and left by tail calls. */
#ifndef SWV_SYMBOLS_TAIL_CALLS_H
#define SWV_SYMBOLS_TAIL_CALLS_H

#include "symbols/process.h"

/*
 * One link of a chain of tail calls: a restored function, with the functions that are inlined at
 * its jump; or a gap, which stands for functions that are not known.
 */
struct link {
    const struct link *outer;
    struct module *module; /* NULL if only the function's name is known */
    uintptr_t pc;          /* after the jump; the function's entry if the jump is not known */
    const char *label;     /* stands in for a missing symbol */
    const struct level *levels;
    uint32_t level_count; /* 0 in a gap */
};

/* A physical frame. Addresses are in memory. */
struct frame_place {
    struct module *module;
    uintptr_t address;        /* within the callee's instruction, or the caller's return address */
    uintptr_t function_start; /* or 0 */
};

/*
 * The innermost link, or NULL if no tail call is proved. The chain is valid until a module is
 * added.
 */
const struct link *swvi_tail_chain(const struct frame_place *caller,
                                   const struct frame_place *callee);

#endif
