/* Reading aarch64's instructions, and what they do to sp and to the frame record. */
#ifndef SWV_NATIVE_AARCH64_INSTRUCTIONS_H
#define SWV_NATIVE_AARCH64_INSTRUCTIONS_H

#include <string.h>

#include "cfi/bytes.h"
#include "native/isa.h"

#define BTI_C 0xd503245fU
#define AUTIA1716 0xd503219fU
#define BR_X17 0xd61f0220U
#define MOV_X30_X1 0xaa0103feU
#define NOP 0xd503201fU
#define RET 0xd65f03c0U

/* How far a prologue or an epilogue is followed, in instructions. */
#define MAX_STRAIGHT_LINE 64

/*
 * The instruction that is `count` places after pc. 0, which is no instruction, if that is out of
 * view.
 */
static inline uint32_t at(struct swvi_code_view code, ptrdiff_t count)
{
    uint32_t word = 0;
    if (code.pc % 4 == 0 && 4 * count >= -(ptrdiff_t)code.before &&
        4 * count + 4 <= (ptrdiff_t)code.after)
        memcpy(&word, code.at + 4 * count, sizeof word);
    return word;
}

static inline bool is_call(uint32_t word)
{
    /* bl; blr, and its signed forms */
    return word >> 26 == 0x25 || (word & 0xfeff0000) == 0xd63f0000;
}

static inline bool is_return(uint32_t word)
{
    return word == RET || (word & ~0x400U) == 0xd65f0bff; /* retaa, retab */
}

static inline bool is_direct_jump(uint32_t word)
{
    return word >> 26 == 0x05; /* b */
}

static inline bool is_jump(uint32_t word)
{
    return is_direct_jump(word) || (word & 0xfeff0000) == 0xd61f0000; /* br, and its signed forms */
}

/* Whether the next instruction may not be the next to run: a branch, a trap, or no instruction. */
static inline bool ends_straight_line(uint32_t word)
{
    return !word || ((word >> 26 & 7) == 5 && word >> 24 != 0xd5);
}

#define SP_LOST INT32_MIN

/* What the instruction adds to sp, or SP_LOST if that depends on a register. */
static inline int32_t sp_change(uint32_t word)
{
    bool from_sp = (word >> 5 & 31) == 31, to_sp = (word & 31) == 31;
    if ((word & 0xbf800000) == 0x91000000 && to_sp) { /* add, sub */
        int32_t size = (int32_t)(word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);
        return !from_sp ? SP_LOST : word >> 30 & 1 ? -size : size;
    }
    if (((word & 0xbfe00000) == 0x8b200000 || (word & 0xff800000) == 0x92000000 ||
         (word & 0xffa0f800) == 0x04205000) &&
        to_sp) /* add and sub of a register; and; addvl, addpl */
        return SP_LOST;
    if ((word & 0x3a800000) == 0x28800000 && from_sp) /* ldp and stp that write back */
        return (int32_t)sign_extend(word >> 15, 7) * (4 << (word >> (word >> 26 & 1 ? 30 : 31)));
    if ((word & 0x3b200400) == 0x38000400 && from_sp) /* ldr and str that do */
        return (int32_t)sign_extend(word >> 12, 9);
    return 0;
}

static inline bool loads_record(uint32_t word)
{
    return (word & 0xfe407fff) == 0xa8407bfd; /* ldp x29, x30, [sp ... */
}

static inline bool sets_frame_pointer(uint32_t word)
{
    return (word & 0xffc003ff) == 0x910003fd; /* add x29, sp, #offset */
}

/* adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; perhaps autia1716; br x17 */
static inline bool is_plt_jump(struct swvi_code_view code, ptrdiff_t first)
{
    ptrdiff_t jump = first + 3 + (at(code, first + 3) == AUTIA1716);
    return (at(code, first) & 0x9f00001f) == 0x90000010 &&
           (at(code, first + 1) & 0xffc003ff) == 0xf9400211 &&
           (at(code, first + 2) & 0xffc003ff) == 0x91000210 && at(code, jump) == BR_X17;
}

/* A context that swapcontext saved resumes at `mov x30, x1; ret`. */
static inline bool is_resuming(struct swvi_code_view code, ptrdiff_t count)
{
    return at(code, count) == MOV_X30_X1 && at(code, count + 1) == RET;
}

#endif
