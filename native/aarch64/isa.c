#include "native/aarch64/instructions.h"

#define SVC_0 0xd4000001U
#define MOV_X8_SIGRETURN 0xd2801168U
#define MOV_X0_X19 0xaa1303e0U
#define MOV_X0_0 0xd2800000U
#define ADD_SP_X4 0x8b2463ffU

static struct swvi_branch direct(struct swvi_code_view code, ptrdiff_t count)
{
    int64_t distance = sign_extend(at(code, count), 26) + count;
    return (struct swvi_branch){BRANCH_DIRECT, code.pc + 4 * (uintptr_t)distance};
}

struct swvi_branch swvi_isa_call_before(struct swvi_code_view code)
{
    uint32_t word = at(code, -1);
    if (word >> 26 == 0x25) /* bl */
        return direct(code, -1);
    if ((word & 0xfffffc1f) == 0xd63f0000) /* blr */
        return (struct swvi_branch){BRANCH_REGISTER, word >> 5 & 31};
    return (struct swvi_branch){is_call(word) ? BRANCH_UNKNOWN : BRANCH_NONE, 0};
}

struct swvi_branch swvi_isa_stub(struct swvi_code_view code)
{
    ptrdiff_t first = at(code, 0) == BTI_C;
    uint32_t page = at(code, first), load = at(code, first + 1);
    if (is_direct_jump(page))
        return direct(code, first);
    if (!is_plt_jump(code, first))
        return (struct swvi_branch){BRANCH_NONE, 0};
    uintptr_t pages = (uintptr_t)sign_extend((page >> 3 & 0x1ffffc) | (page >> 29 & 3), 21);
    uintptr_t here = (code.pc + 4 * (uintptr_t)first) & ~(uintptr_t)0xfff;
    return (struct swvi_branch){BRANCH_SLOT, here + (pages << 12) + 8 * (load >> 10 & 0xfff)};
}

bool swvi_isa_is_sigreturn(struct swvi_code_view code)
{
    ptrdiff_t first = at(code, 0) == SVC_0 ? -1 : 0;
    return at(code, first) == MOV_X8_SIGRETURN && at(code, first + 1) == SVC_0;
}

/* Boost.Context's make_fcontext plants the address of `mov x0, #0; bl _exit`, after its own end. */
static bool is_fcontext_root(struct swvi_code_view code)
{
    return at(code, -1) == RET && at(code, 0) == MOV_X0_0 && at(code, 1) >> 26 == 0x25;
}

/* glibc's is mov x0, x19; cbnz x0, setcontext; b exit. No call comes before it. */
bool swvi_isa_is_fiber_root(struct swvi_code_view code)
{
    if (is_fcontext_root(code))
        return true;
    ptrdiff_t first = at(code, 0) == BTI_C || at(code, 0) == NOP;
    return at(code, first) == MOV_X0_X19 && (at(code, first + 1) & 0xff00001f) == 0xb5000000 &&
           is_direct_jump(at(code, first + 2)) && swvi_isa_call_before(code).kind == BRANCH_NONE;
}

static bool has_reached(struct swvi_code_view code, uint32_t instruction)
{
    for (ptrdiff_t count = 0; count >= -64; count--)
        if (at(code, count) == instruction)
            return true;
    return false;
}

/*
 * Whether libgcc is about to jump to an exception's landing pad. Once it has compared a result with
 * _URC_INSTALL_CONTEXT, it overwrites its saved registers with those of the pad's frame.
 */
static bool is_landing(struct swvi_code_view code)
{
    for (ptrdiff_t count = 0; count < 24; count++)
        if (at(code, count) == 0x71001c1f) /* cmp w0, #7 */
            return false;
    return has_reached(code, 0x71001c1f);
}

bool swvi_isa_is_switching(struct swvi_code_view code, const struct swvi_rule *rule,
                           bool interrupted)
{
    /* ldp x18, x19, [x0, #328]: setcontext has begun to load the new context's registers. */
    if (interrupted && has_reached(code, 0xa954cc12))
        return true;
    /* stp xzr, x30, [x0, #184]: swapcontext has put its return address away. */
    if (rule->regs[ARCH_RA].where == SWVI_SAME && has_reached(code, 0xa90bf81f))
        return !is_resuming(code, -1);
    /*
     * longjmp's rule takes the jump buffer for its frame, and the return address there is still
     * mangled.
     */
    if (rule->cfa.where == SWVI_IS_REG && rule->cfa.reg == 0)
        return true;
    /* The last step before the jump to a landing pad moves sp to the pad's frame. */
    if (interrupted && (at(code, 0) == ADD_SP_X4 || at(code, -1) == ADD_SP_X4))
        return true;
    /*
     * Only a function that can jump to a landing pad saves both a frame record and x0, which
     * carries the exception.
     */
    return rule->regs[0].where == SWVI_AT_CFA && rule->regs[ARCH_FP].where == SWVI_AT_CFA &&
           (interrupted || is_landing(code));
}

static bool lowers_sp(uint32_t word)
{
    return sp_change(word) < 0 && sp_change(word) != SP_LOST;
}

/* The offset from sp at which an ldp reads. */
static intptr_t record_offset(uint32_t word)
{
    return word >> 24 & 1 ? 8 * sign_extend(word >> 15, 7) : 0;
}

/* Whether the last two instructions show that the function has a frame. */
static bool has_just_used_frame(struct swvi_code_view code)
{
    for (ptrdiff_t count = -1; count >= -2; count--) {
        uint32_t word = at(code, count);
        if (is_call(word) || sp_change(word) < 0 || sets_frame_pointer(word))
            return true;
        if (ends_straight_line(word) || sp_change(word))
            break;
    }
    return false;
}

/* Reads forward to the function's epilogue, which shows what frame it has. */
enum swvi_shape swvi_isa_shape(struct swvi_code_view code, const intptr_t *fp_height)
{
    intptr_t height = 0; /* how far sp has risen; valid while fp_height is not NULL */
    bool framed = has_just_used_frame(code), called = is_call(at(code, -1)), pops = false;
    for (ptrdiff_t count = 0; at(code, count); count++) {
        uint32_t word = at(code, count);
        /* A function may save x29 as it does any other register, and never point it there. */
        if (loads_record(word))
            return !fp_height || *fp_height == height + record_offset(word) ? SHAPE_RECORD
                                                                            : SHAPE_OTHER;
        if (sets_frame_pointer(word))
            return SHAPE_OTHER; /* x29 is still the caller's, and sp is not */
        if (is_return(word) || word == BR_X17 || (lowers_sp(word) && !framed))
            return framed || pops ? SHAPE_OTHER : SHAPE_FRAMELESS;
        if (lowers_sp(word) && called)
            break; /* the call may never return, and this be the next function */
        if (is_jump(word) && (!is_direct_jump(word) || sign_extend(word, 26) <= 0))
            break;
        if (is_direct_jump(word))
            count += sign_extend(word, 26) - 1;
        called |= is_call(word);
        framed |= called || sp_change(word) == SP_LOST;
        pops |= sp_change(word) > 0;
        height += sp_change(word);
        fp_height = sp_change(word) == SP_LOST ? NULL : fp_height;
    }
    return pops ? SHAPE_OTHER : framed ? SHAPE_FRAMED : SHAPE_UNKNOWN;
}

bool swvi_isa_ends_in_record(struct swvi_code_view code)
{
    for (ptrdiff_t count = (ptrdiff_t)code.after / 4; count-- > 0;) {
        if (is_return(at(code, count)) || loads_record(at(code, count)))
            break;
        if (sets_frame_pointer(at(code, count)))
            return true;
    }
    return false;
}

bool swvi_isa_opens_frame(struct swvi_code_view code, size_t distance)
{
    for (ptrdiff_t count = 0; count < 6 && 4 * (size_t)count < distance; count++)
        if (lowers_sp(at(code, count)))
            return true;
    return false;
}
