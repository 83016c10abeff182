/*
 * A machine that runs instructions on symbols in place of numbers. It knows a value only as what a
 * register held at the start plus a constant, or as a word that memory held then.
 */
#ifndef SWV_NATIVE_X86_64_MACHINE_H
#define SWV_NATIVE_X86_64_MACHINE_H

#include "native/x86_64/decode.h"

#define MAX_SYMBOLS 128
#define MAX_STORES 1024

/* Symbols under GENERAL_REGS stand for the registers' first values. */
#define NO_SYMBOL 0xff

/* symbol + offset or, if `loaded`, what memory at first held at that address. */
struct swvi_value {
    int32_t offset;
    uint8_t symbol;
    bool loaded;
};

#define UNKNOWN_VALUE ((struct swvi_value){.symbol = NO_SYMBOL})

/* What all paths from one pc share. */
struct swvi_machine {
    unsigned symbol_count, store_count;
    struct swvi_symbol {
        struct swvi_value origin; /* a loaded value, or unknown */
        uintptr_t number;         /* if it is a constant, else 0 */
    } symbols[MAX_SYMBOLS];
    /* Each path's stores are a list, newest first, whose tail it shares with the path it left. */
    struct swvi_store {
        struct swvi_value address, value;
        uint16_t size, previous;
    } stores[MAX_STORES];
};

/* One path's registers and memory. */
struct swvi_state {
    struct swvi_value regs[GENERAL_REGS];
    uint16_t last_store; /* 0 if there is none */
};

void swvi_machine_begin(struct swvi_machine *machine, struct swvi_state *state);

/* Runs an instruction that does not jump. False if the machine has no more room. */
bool swvi_machine_run(struct swvi_machine *machine, struct swvi_state *state,
                      const struct swvi_instruction *instruction);

/* Gives unknown values to the registers in a mask. */
void swvi_machine_clobber(struct swvi_machine *machine, struct swvi_state *state, unsigned regs);

/* The word at address + offset. */
struct swvi_value swvi_machine_load(const struct swvi_machine *machine,
                                    const struct swvi_state *state, struct swvi_value address,
                                    int32_t offset);

static inline bool swvi_same_value(struct swvi_value a, struct swvi_value b)
{
    return a.symbol == b.symbol && a.offset == b.offset && a.loaded == b.loaded;
}

#endif
