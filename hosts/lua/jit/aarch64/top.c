/*
 * Finds the innermost Lua frame of a running interpreter. The span says which register holds the
 * base. C preserves x19 and x21, but x19 is out of date once a call to C has moved the Lua stack.
 */
#include "hosts/lua/jit/aarch64/code.h"

struct registers {
    uintptr_t base, pc; /* 0 if unknown */
    uint32_t instruction;
    bool running; /* not waiting for a C function */
};

static uintptr_t reg(const struct lj_reader *reader, int index, int number)
{
    uintptr_t value;
    return swv_walk_reg(reader->walk, index, SWV_REG_DWARF(number), &value) ? value : 0;
}

static uintptr_t base_in(const struct lj_reader *reader, int index, const struct lj_span *span)
{
    if (span->kind != LJ_SPAN_CALLING && span->kind != LJ_SPAN_LINKED)
        return reg(reader, index, X_BASE);
    return reg(reader, index, span->cfa_offset & ~AT_FUNCTION) +
           (span->cfa_offset & AT_FUNCTION ? 2 * LJ_SLOT : 0);
}

/* Leaves the cursor alone, unless the chain of frames from the new place is sound. */
static bool try_base(const struct lj_reader *reader, struct lj_cursor *cursor, uintptr_t base,
                     uintptr_t pc, uint64_t link)
{
    struct lj_cursor trial = *cursor;
    bool is_sound =
        swvi_lj_go_to_base(reader, &trial, base, pc, link) && swvi_lj_check_chain(reader, &trial);
    if (is_sound)
        *cursor = trial;
    return is_sound;
}

static bool is_entered(const struct lj_function *function, uintptr_t pc)
{
    return pc - function->code <= LJ_INSTRUCTION;
}

/* Tries a base, if x21 agrees with it: as a pc in the frame's function, or as the frame's link. */
static bool try_bytecode(const struct lj_reader *reader, struct lj_cursor *cursor, uintptr_t base,
                         const struct registers *regs)
{
    struct lj_function function;
    if (!lj_may_be_base(cursor, base) || base == cursor->bottom || !regs->pc)
        return false;
    bool has_function = swvi_lj_function_at(reader, base, &function);
    bool has_pc =
        has_function && (lj_has_pc(&function, regs->pc) || is_entered(&function, regs->pc));
    if (!regs->running || regs->pc != lj_slot(reader, base - LJ_SLOT))
        return has_pc && try_base(reader, cursor, base, regs->pc, 0);
    if (!has_pc)
        return try_base(reader, cursor, base, 0, regs->pc);
    /* The function has called itself. It may be at that call again, or else leaving. */
    uint32_t call;
    bool is_at_call =
        lj_read(reader, &call, regs->pc - sizeof call, sizeof call) && call == regs->instruction;
    return try_base(reader, cursor, base, is_at_call ? regs->pc : 0, 0);
}

/*
 * A built-in function loads its link into x21 before it stores any result, and a result that is a
 * function looks like the frame's own. Only while it waits for C is the frame taken as whole.
 */
static bool try_builtin(const struct lj_reader *reader, struct lj_cursor *cursor, uintptr_t base,
                        const struct registers *regs, unsigned id)
{
    struct lj_function function;
    if (!lj_may_be_base(cursor, base) || !regs->pc)
        return false;
    bool is_whole = swvi_lj_function_at(reader, base, &function) && function.id > LJ_ID_C &&
                    (!id || function.id == id) &&
                    (is_entered(&function, regs->pc) ||
                     (!regs->running && regs->pc == lj_slot(reader, base - LJ_SLOT)));
    return try_base(reader, cursor, base, 0, is_whole ? 0 : regs->pc);
}

bool swvi_lj_find_top(const struct lj_reader *reader, int index, struct lj_cursor *cursor)
{
    const swv_frame *frame = swv_walk_frame(reader->walk, index);
    const struct lj_span *span = swvi_lj_span_at(reader->vm, lj_code_address(frame));
    struct registers regs = {base_in(reader, index, span), reg(reader, index, X_PC),
                             (uint32_t)reg(reader, index, X_INSTRUCTION),
                             frame->flags & SWV_FRAME_INTERRUPTED};
    uintptr_t saved = cursor->base, base = lj_may_be_base(cursor, regs.base) ? regs.base : saved;
    bool found = false;
    switch (span->kind) {
    case LJ_SPAN_CALLING:
        return try_base(reader, cursor, regs.base, regs.pc, 0);
    case LJ_SPAN_LINKED:
        found = regs.pc && try_base(reader, cursor, base, 0, regs.pc);
        break;
    case LJ_SPAN_BUILTIN:
        found = try_builtin(reader, cursor, base, &regs, span->cfa_offset);
        break;
    case LJ_SPAN_BODY:
        found = try_bytecode(reader, cursor, base, &regs) ||
                (base != saved && try_bytecode(reader, cursor, saved, &regs)) ||
                (regs.running && try_base(reader, cursor, base, 0, 0));
        break;
    case LJ_SPAN_EXIT: {
        uintptr_t jit_base = lj_word(reader, cursor->global + reader->vm->build.jit_base);
        return try_base(reader, cursor, jit_base ? jit_base : saved, 0, 0);
    }
    default:
        return try_base(reader, cursor, saved, 0, 0);
    }
    /* C that changes the frames, as an error does, keeps the thread's base up to date. */
    return found || (!regs.running && try_base(reader, cursor, saved, 0, 0));
}

uintptr_t swvi_lj_pc_at_call(const struct lj_reader *reader, int index,
                             const struct lj_function *function)
{
    const swv_frame *frame = swv_walk_frame(reader->walk, index);
    uintptr_t pc = reg(reader, index, X_PC);
    if (frame->flags & SWV_FRAME_INTERRUPTED) {
        /* In other spans, x21 has already been judged. */
        if (swvi_lj_span_at(reader->vm, frame->pc)->kind != LJ_SPAN_RETURNED)
            return 0;
    } else if (!lj_has_pc(function, pc)) {
        /* An FFI callback's arguments are converted at its first instruction, before x21 is set. */
        pc = lj_word(reader, frame->cfa - LJ_CFRAME_SIZE + offsetof(struct lj_cframe, pc));
        return pc == function->code + LJ_INSTRUCTION ? pc : 0;
    }
    return lj_has_pc(function, pc) ? pc : 0;
}
