/*
 * The architecture that we are built for. Code that depends on it is in subfolders named after it.
 */
#ifndef SWV_BASE_ARCH_H
#define SWV_BASE_ARCH_H

#include <stackweave/common.h>

/* ARCH_HEADER(base, arch.h) is "base/x86_64/arch.h". The build defines SWV_ARCH. */
#define ARCH_STRING(path) #path
#define ARCH_PATH(path) ARCH_STRING(path)
/* clang-format off */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a path */
#define ARCH_HEADER(folder, file) ARCH_PATH(folder/SWV_ARCH/file)
/* clang-format on */

#include ARCH_HEADER(base, arch.h)

static const uint8_t swvi_callee_saved[ARCH_CALLEE_SAVED_COUNT] = {ARCH_CALLEE_SAVED};

/* The DWARF number of an enum swv_reg, or -1 if this architecture has no such register. */
static inline int swvi_reg_number(uint32_t reg)
{
    switch (reg) {
    case SWV_REG_SP:
        return ARCH_SP;
    case SWV_REG_FP:
        return ARCH_FP;
    case SWV_REG_RA:
        return ARCH_RA;
    default:
        return reg - SWV_REG_DWARF(0) < ARCH_REG_COUNT ? (int)(reg - SWV_REG_DWARF(0)) : -1;
    }
}

/* Calls function(argument) on another stack, which ends at `top`. Block all signals first. */
void swvi_call_on_stack(void *argument, void (*function)(void *argument), void *top);

#endif
