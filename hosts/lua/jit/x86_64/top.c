/*
 * Finds the innermost Lua frame of a running interpreter. The interpreter keeps the frame's base in
 * rdx and the bytecode pc in rbx. Around a call to C, the base is in rbp or in the thread. In calls
 * and returns the two registers change at different times, so several bases are tried in turn.
 */
#include "base/util.h"
#include "hosts/lua/jit/machine.h"

#define STORE_LINK 0xf85a8948U      /* mov [rdx - 8], rbx */
#define NARROW_LOAD_PC 0x1c245c8bU  /* mov ebx, [rsp + pc] */
#define NARROW_STORE_LINK 0xfc5a89U /* mov [rdx - 4], ebx */

struct registers {
    uintptr_t rbx, rbp, rdx; /* 0 if unknown */
    bool running;            /* not waiting for a C function */
};

static uintptr_t reg(const struct lj_reader *reader, int index, int number)
{
    uintptr_t value;
    return swv_walk_reg(reader->walk, index, number, &value) ? value : 0;
}

static struct registers read_registers(const struct lj_reader *reader, int index)
{
    struct registers regs = {reg(reader, index, SWV_REG_RBX), reg(reader, index, SWV_REG_RBP), 0,
                             false};
    /* The interpreter's own helpers leave rdx alone. */
    int stopped = index;
    if (index > 0 && swv_walk_role(reader->walk, index - 1) == LJ_ROLE_INTERPRETER) {
        uintptr_t callee = lj_code_address(swv_walk_frame(reader->walk, index - 1));
        if (swvi_lj_span_at(reader->vm, callee)->kind == LJ_SPAN_LEAF)
            stopped--;
    }
    regs.running = swv_walk_frame(reader->walk, stopped)->flags & SWV_FRAME_INTERRUPTED;
    if (regs.running)
        regs.rdx = reg(reader, stopped, SWV_REG_RDX);
    return regs;
}

/*
 * In a narrow build, whether the slot under a base holds no frame. The first result of a call takes
 * the place of both its function and its link. With no tag to go by, the object itself is checked.
 */
static bool is_overwritten(const struct lj_reader *reader, const struct lj_cursor *cursor,
                           uintptr_t base)
{
    struct lj_reader unsure = lj_unsure(reader);
    struct lj_narrow_frame slot;
    if (!lj_is_narrow(reader) || base == cursor->bottom)
        return false;
    return !lj_read_slots(reader, &slot, base - sizeof slot, sizeof slot) ||
           slot.link > INT32_MAX ||
           (slot.function != cursor->thread && lj_type_of(&unsure, slot.function) != LJ_FUNCTION);
}

/*
 * Moves the cursor to the frame at `base`, or with a link to that frame's caller. Fails, leaving
 * the cursor alone, unless the chain of frames from there is sound.
 */
static bool try_base(const struct lj_reader *reader, struct lj_cursor *cursor, uintptr_t base,
                     uintptr_t pc, uint64_t link)
{
    struct lj_cursor trial = *cursor;
    if (!swvi_lj_go_to_base(reader, &trial, base, pc, link) ||
        is_overwritten(reader, cursor, trial.base) || !swvi_lj_check_chain(reader, &trial))
        return false;
    *cursor = trial;
    return true;
}

/* Tries a base, if rbx agrees with it: as a pc in the frame's function, or as the frame's link. */
static bool try_proved_base(const struct lj_reader *reader, struct lj_cursor *cursor,
                            uintptr_t base, const struct registers *regs)
{
    if (!lj_may_be_base(cursor, base) || base == cursor->bottom)
        return false;

    /*
     * If rbx holds the link, the frame is being entered or left, and a result may have replaced its
     * function. While returning, the interpreter changes the low bits of a link that is a distance,
     * so those bits are not compared.
     */
    uint64_t link = swvi_lj_link_at(reader, base);
    bool holds_link =
        lj_link_type(link) == LJ_LINK_LUA ? regs->rbx == link : (regs->rbx | 7) == (link | 7);
    struct lj_function function;
    bool has_function =
        !is_overwritten(reader, cursor, base) && swvi_lj_function_at(reader, base, &function);
    if (holds_link && link && (regs->running || !has_function))
        return try_base(reader, cursor, base, 0, link);
    return has_function &&
           (holds_link || lj_has_pc(&function, regs->rbx) ||
            regs->rbx - function.code <= LJ_INSTRUCTION) &&
           try_base(reader, cursor, base, regs->rbx, 0);
}

/*
 * A result has taken the slot of a narrow frame, and rbx is the only copy of its link. A link that
 * is a distance may have its low bits changed, and for one instruction of a return to C, rbx has
 * the caller's base, negated.
 */
static bool try_overwritten(const struct lj_reader *reader, struct lj_cursor *cursor,
                            uintptr_t base, const struct registers *regs)
{
    if (!lj_may_be_base(cursor, base) || !is_overwritten(reader, cursor, base))
        return false;
    if (regs->rbx <= base - cursor->bottom + LJ_SLOT)
        return try_base(reader, cursor, base - (regs->rbx & ~(LJ_SLOT - 1)), 0, 0);
    if (regs->rbx > INT32_MAX)
        return try_base(reader, cursor, (uint32_t)-regs->rbx, 0, 0);
    return !lj_may_be_base(cursor, regs->rbx) && try_base(reader, cursor, base, 0, regs->rbx);
}

static bool try_while_running(const struct lj_reader *reader, struct lj_cursor *cursor,
                              const swv_frame *frame, struct registers *regs)
{
    /* Until this store, the new frame's link is that of some dead frame. */
    uint32_t code;
    bool is_read = lj_read(reader, &code, frame->pc, sizeof code);
    if (is_read &&
        (lj_is_narrow(reader) ? (code & 0xffffff) == NARROW_STORE_LINK : code == STORE_LINK))
        return try_base(reader, cursor, regs->rdx, 0, regs->rbx);
    /* coroutine.resume writes its first result before it has the link back in rbx. */
    if (is_read && lj_is_narrow(reader) && code == NARROW_LOAD_PC)
        regs->rbx = lj_cframe_pc(reader, frame->cfa - LJ_CFRAME_SIZE);
    if (try_proved_base(reader, cursor, regs->rdx, regs) ||
        try_overwritten(reader, cursor, regs->rdx, regs))
        return true;
    /* Results have overwritten the link, and rbx is its only copy. */
    return regs->rbx && lj_link_type(regs->rbx) == LJ_LINK_LUA &&
           !lj_may_be_base(cursor, regs->rbx) && try_base(reader, cursor, regs->rdx, 0, regs->rbx);
}

bool swvi_lj_find_top(const struct lj_reader *reader, int index, struct lj_cursor *cursor)
{
    const swv_frame *frame = swv_walk_frame(reader->walk, index);
    struct registers regs = read_registers(reader, index);
    uintptr_t saved = cursor->base;
    switch (swvi_lj_span_at(reader->vm, lj_code_address(frame))->kind) {
    case LJ_SPAN_RETURNING:
        return try_base(reader, cursor, regs.rbx, 0, 0);
    case LJ_SPAN_RETURNED:
        return try_base(reader, cursor, saved, 0, 0);
    case LJ_SPAN_EXIT: {
        uintptr_t jit_base = lj_jit_base(reader, cursor->global);
        return try_base(reader, cursor, jit_base ? jit_base : saved, 0, 0);
    }
    default:
        break;
    }

    if (regs.running && try_while_running(reader, cursor, frame, &regs))
        return true;
    if (try_proved_base(reader, cursor, regs.rbp, &regs) ||
        try_proved_base(reader, cursor, saved, &regs))
        return true;

    /*
     * rbx is being used for something else, and proves nothing. The registers are tried first,
     * since the base that the thread saved is out of date while a register holds a newer one.
     */
    if (lj_may_be_base(cursor, regs.rdx)) {
        /* coroutine.resume moves rdx one slot up, past the coroutine that is its argument. */
        bool resuming = regs.rdx == saved + LJ_SLOT;
        return try_base(reader, cursor, regs.rdx, 0, 0) ||
               (resuming && try_base(reader, cursor, saved, 0, 0));
    }
    if (try_overwritten(reader, cursor, saved, &regs) ||
        (!regs.running && try_base(reader, cursor, regs.rbp, 0, 0)))
        return true;
    return try_base(reader, cursor, saved, 0, 0);
}

uintptr_t swvi_lj_pc_at_call(const struct lj_reader *reader, int index,
                             const struct lj_function *function)
{
    const swv_frame *frame = swv_walk_frame(reader->walk, index);
    uintptr_t pc = reg(reader, index, SWV_REG_RBX);
    uintptr_t saved = lj_cframe_pc(reader, frame->cfa - LJ_CFRAME_SIZE);
    /* An FFI callback's arguments are converted at its first instruction, before rbx is set. */
    if (!lj_has_pc(function, pc) && !(frame->flags & SWV_FRAME_INTERRUPTED) &&
        saved == function->code + LJ_INSTRUCTION)
        pc = saved;
    return lj_has_pc(function, pc) ? pc : 0;
}
