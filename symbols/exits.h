/*
 * Where a call leads, and by which tail calls a function can be left. Debug information says where
 * the tail calls are; their targets are read from the code, which is exact even for clones,
 * aliases and static functions that share a name.
 */
#ifndef SWV_SYMBOLS_EXITS_H
#define SWV_SYMBOLS_EXITS_H

#include "symbols/file.h"

/* Where a call or a jump leads. With both fields zero, it may lead anywhere. */
struct target {
    uint64_t entry;              /* a function in the same file */
    const struct import *import; /* or a function that the loader chooses */
};

/* A tail call by which a function can be left. */
struct exit {
    const struct exit *next;
    uint64_t inside; /* an address within the jump */
    uint64_t after;
    struct target target;
};

struct exits {
    const struct exit *first;
    bool complete; /* the function has no other tail call */
};

/* The target of the call that returns to an address. */
struct target swvi_call_target(struct file *file, uint64_t return_address);

const struct exits *swvi_function_exits(struct file *file, uint64_t entry);

#endif
