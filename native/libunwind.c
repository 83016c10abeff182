/*
 * Using libunwind for the steps through code that has unwind data. It is started anew from our
 * registers at each frame, so that our own rules can take over for registered code, and hand back
 * after it. Linking libunwind would replace the host's backtrace and _Unwind_*, so it is loaded
 * with RTLD_LOCAL.
 */
#define UNW_LOCAL_ONLY
#include <errno.h>
#include <libunwind.h>

#include "base/loader.h"
#include "native/unwinders.h"

/* libunwind's names are macros for symbols that hold the architecture's name. */
#define FIND(library, name) ((__typeof__(name) *)dlsym(library, ARCH_PATH(name)))

static __typeof__(unw_init_local2) *_Atomic init_cursor;
static __typeof__(unw_step) *_Atomic step_cursor;
static __typeof__(unw_get_reg) *_Atomic get_register;

static void fill_context(const struct swvi_regs *regs, ucontext_t *context)
{
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++)
        swvi_regs_get(regs, reg, (uintptr_t *)swvi_context_reg(context, reg));
    *(uintptr_t *)swvi_context_pc(context) = regs->pc;
}

static int step_once(const struct swvi_cursor *cursor, struct swvi_regs *caller)
{
    ucontext_t context = {0};
    unw_cursor_t theirs;
    unw_word_t value;
    fill_context(&cursor->regs, &context);
    int flags = cursor->flags & SWV_FRAME_EXACT_PC ? UNW_INIT_SIGNAL_FRAME : 0;
    if (init_cursor(&theirs, (unw_context_t *)&context, flags) < 0 || step_cursor(&theirs) <= 0 ||
        get_register(&theirs, UNW_REG_IP, &value) < 0)
        return SWV_END_UNKNOWN;
    caller->pc = value;
    /* libunwind numbers general registers as DWARF does. */
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++)
        if (REG_BIT(reg) & (ARCH_CALLEE_SAVED_MASK | REG_BIT(ARCH_SP)) &&
            get_register(&theirs, (unw_regnum_t)reg, &value) == 0)
            swvi_regs_set(caller, reg, value);
    return SWV_END_NONE;
}

static int step_keeping_errno(const struct swvi_cursor *cursor, struct swvi_regs *caller)
{
    int saved_errno = errno, end = step_once(cursor, caller);
    errno = saved_errno;
    return end;
}

int swvi_libunwind_load(void)
{
    void *library = swvi_dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return -ENOENT;
    init_cursor = FIND(library, unw_init_local2);
    step_cursor = FIND(library, unw_step);
    get_register = FIND(library, unw_get_reg);
    if (!init_cursor || !step_cursor || !get_register)
        return -ENOENT;
    swvi_libunwind_step = step_keeping_errno;
    return 0;
}
