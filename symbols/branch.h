/* Reading calls, jumps and PLT stubs from machine code. Each architecture has a branch.c. */
#ifndef SWV_SYMBOLS_BRANCH_H
#define SWV_SYMBOLS_BRANCH_H

#include "base/util.h"

enum {
    LONGEST_BRANCH = 6
};

struct branch {
    uint64_t target; /* code; or, with through_slot, the memory that holds its address */
    uint8_t size;
    bool is_call;
    bool through_slot;
    bool is_short; /* has so few bytes that parts of other instructions often look like it */
};

/* Decodes the instruction at `address`, if it is a branch whose operand is in the instruction. */
bool swvi_branch_decode(const uint8_t *code, size_t size, uint64_t address, struct branch *branch);

/*
 * Searches code that begins at `address` for the next direct branch that can reach far, from the
 * offset `at` on. Returns its offset, or `size`.
 */
size_t swvi_branch_find(const uint8_t *code, size_t at, size_t size, uint64_t address,
                        struct branch *branch);

/*
 * If a PLT stub begins at `address`, returns its size and the slot through which it jumps;
 * otherwise 0. Stubs begin at multiples of STUB_ALIGNMENT.
 */
enum {
    STUB_ALIGNMENT = 8
};
size_t swvi_stub_decode(const uint8_t *code, size_t size, uint64_t address, uint64_t *slot);

/* A slot is an entry of the global offset table. */
enum slot_kind {
    SLOT_OTHER,
    SLOT_SYMBOL, /* the loader fills it with a symbol's address */
    SLOT_IFUNC   /* the loader fills it with what the ifunc resolver at the addend returns */
};
enum slot_kind swvi_slot_kind(uint32_t relocation_type);

/* The CFA less the stack pointer, at the first instruction of a function. */
extern const uint64_t swvi_entry_cfa_offset;

#endif
