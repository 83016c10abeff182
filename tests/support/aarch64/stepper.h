/*
 * Single-stepping with no trap flag. An instruction that uses pc is carried out here; any other is
 * copied in front of a breakpoint, and runs there. A trap ends an exclusive access, so stepped code
 * must do its atomics by the instructions of Armv8.1.
 */
#ifndef SWV_TESTS_SUPPORT_AARCH64_STEPPER_H
#define SWV_TESTS_SUPPORT_AARCH64_STEPPER_H

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "native/isa.h"

#define BRK 0xd4200000U
#define PLACES 4096

/*
 * Each place holds a copied instruction, a breakpoint, and any literal that it loads. Places are
 * kept for the next visit to the same instruction, since an emulator is slow to run code that has
 * just been changed.
 */
static uint32_t (*places)[4];
static uintptr_t next_pc;

static inline void stepper_start(void)
{
    if (!places)
        places = mmap(NULL, PLACES * sizeof *places, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    next_pc = 0;
    __asm__ volatile("brk 0" ::: "memory");
}

static inline void stepper_arrive(ucontext_t *context)
{
    context->uc_mcontext.pc = next_pc ? next_pc : context->uc_mcontext.pc + 4;
}

static inline uintptr_t signed_field(uint32_t word, unsigned lowest, unsigned bits)
{
    uintptr_t sign = (uintptr_t)1 << (bits - 1);
    return ((word >> lowest & (2 * sign - 1)) ^ sign) - sign;
}

static inline bool condition_holds(unsigned condition, uint64_t flags)
{
    bool n = flags >> 31 & 1, z = flags >> 30 & 1, c = flags >> 29 & 1, v = flags >> 28 & 1;
    const bool even[] = {z, c, n, v, c && !z, n == v, n == v && !z};
    return condition >= 14 || even[condition / 2] != (condition & 1);
}

/* Where a branch goes, taken or not; 0 if the instruction is none. */
static inline uintptr_t branch_target(const mcontext_t *machine, uint32_t word)
{
    uint64_t value = (word & 31) == 31 ? 0 : machine->regs[word & 31];
    bool if_set = word >> 24 & 1, taken;
    unsigned bits = 19;
    if ((word & 0x7c000000) == 0x14000000) /* b, bl */
        return machine->pc + 4 * signed_field(word, 0, 26);
    if (word >> 25 == 0x6b) { /* br, blr, ret, and those that check a signature */
        unsigned reg = word >> 5 & 31;
        return swvi_strip_return(machine->regs[reg == 31 ? 30 : reg]);
    }
    if (word >> 24 == 0x54) { /* b.cond */
        taken = condition_holds(word & 15, machine->pstate);
    } else if ((word & 0x7e000000) == 0x34000000) { /* cbz, cbnz */
        taken = ((word >> 31 ? value : (uint32_t)value) != 0) == if_set;
    } else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
        taken = (value >> ((word >> 26 & 32) | (word >> 19 & 31)) & 1) == if_set;
        bits = 14;
    } else {
        return 0;
    }
    return machine->pc + 4 * (taken ? signed_field(word, 5, bits) : 1);
}

static inline bool is_call(uint32_t word)
{
    return word >> 26 == 0x25 || (word & 0xfeff0000) == 0xd63f0000;
}

/* ldr of a literal into a register of d0 to d31. */
static inline bool loads_double(uint32_t word)
{
    return word >> 24 == 0x5c;
}

/* adr, adrp, and ldr of a literal into a general register. */
static inline bool load_relative(mcontext_t *machine, uint32_t word)
{
    uintptr_t offset = 4 * signed_field(word, 5, 19), value = 0;
    if ((word & 0x1f000000) == 0x10000000) {
        offset += word >> 29 & 3;
        value = word >> 31 ? (machine->pc & ~0xfffULL) + (offset << 12) : machine->pc + offset;
    } else if ((word & 0xbf000000) == 0x18000000) {
        memcpy(&value, (const void *)(machine->pc + offset), word >> 30 ? 8 : 4);
    } else if ((word & 0x3b000000) == 0x18000000 && !loads_double(word)) {
        abort(); /* other literals, which compilers do not use by default */
    } else {
        return false;
    }
    machine->regs[word & 31] = value;
    return true;
}

/* Returns false if the instruction is done already. */
static inline bool stepper_run_one(ucontext_t *context)
{
    mcontext_t *machine = &context->uc_mcontext;
    uint32_t word = *(const uint32_t *)machine->pc;
    uintptr_t target = branch_target(machine, word);
    next_pc = machine->pc + 4;
    if (is_call(word))
        machine->regs[30] = next_pc;
    if (target || load_relative(machine, word)) {
        machine->pc = target ? target : next_pc;
        return false;
    }
    uint32_t copy[4] = {word, BRK};
    if (loads_double(word)) {
        memcpy(copy + 2, (const void *)(machine->pc + 4 * signed_field(word, 5, 19)), 8);
        copy[0] = (word & 0xff00001f) | 2 << 5;
    }
    uint32_t *place = places[swvi_hash(0, word) % PLACES];
    if (memcmp(place, copy, sizeof copy) != 0) {
        memcpy(place, copy, sizeof copy);
        __builtin___clear_cache((char *)place, (char *)(place + 2));
    }
    machine->pc = (uintptr_t)place;
    return true;
}

static inline uintptr_t stepper_called_from(const ucontext_t *context, uintptr_t last_pc)
{
    (void)context;
    return is_call(*(const uint32_t *)last_pc) ? last_pc + 4 : 0;
}

/* A frame may be empty, so only a return ends it: ret, retaa, retab, or longjmp's br x30. */
static inline bool stepper_frame_at_sp_is_over(const ucontext_t *context, uintptr_t last_pc,
                                               uintptr_t return_address)
{
    uint32_t word = *(const uint32_t *)last_pc;
    /* setcontext's br x16 goes to just past swapcontext's call of it. */
    bool resumes = word == 0xd61f0200 && context->uc_mcontext.pc - return_address < 32;
    return word >> 16 == 0xd65f || word == 0xd61f03c0 || resumes;
}

#endif
