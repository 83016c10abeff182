#include "native/isa.h"

#include <string.h>

#include "cfi/bytes.h"

#define BTI_C 0xd503245fU
#define NOP 0xd503201fU
#define SVC_0 0xd4000001U
#define MOV_X8_SIGRETURN 0xd2801168U
#define MOV_X0_X19 0xaa1303e0U
#define MOV_X30_X1 0xaa0103feU
#define RET 0xd65f03c0U
#define BR_X17 0xd61f0220U

/* The instruction `count` after the one at pc; 0, which is none, if it is out of view. */
static uint32_t at(struct swvi_code_view code, ptrdiff_t count)
{
    uint32_t word = 0;
    if (code.pc % 4 == 0 && 4 * count >= -(ptrdiff_t)code.before &&
        4 * count + 4 <= (ptrdiff_t)code.after)
        memcpy(&word, code.at + 4 * count, sizeof word);
    return word;
}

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
    bool authenticated = (word & 0xfefff800) == 0xd63f0800; /* blraa and its kin */
    return (struct swvi_branch){authenticated ? BRANCH_UNKNOWN : BRANCH_NONE, 0};
}

struct swvi_branch swvi_isa_stub(struct swvi_code_view code)
{
    ptrdiff_t first = at(code, 0) == BTI_C;
    uint32_t page = at(code, first), load = at(code, first + 1);
    if (page >> 26 == 0x05) /* b */
        return direct(code, first);
    /* adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; br x17 */
    if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211 ||
        at(code, first + 3) != BR_X17)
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

/* mov x0, x19; cbnz x0, setcontext; b exit. No call comes before it. */
bool swvi_isa_is_fiber_root(struct swvi_code_view code)
{
    ptrdiff_t first = at(code, 0) == BTI_C || at(code, 0) == NOP;
    return at(code, first) == MOV_X0_X19 && (at(code, first + 1) & 0xff00001f) == 0xb5000000 &&
           at(code, first + 2) >> 26 == 0x05 && swvi_isa_call_before(code).kind == BRANCH_NONE;
}

/*
 * The lazy binder's rule leaves out the 16 bytes that the PLT pushed, and so has the return address
 * above the CFA, where no callee may write.
 */
static void mend_lazy_binder(struct swvi_rule *rule)
{
    if (rule->regs[ARCH_RA].where != SWVI_AT_CFA || rule->regs[ARCH_RA].offset != 8 ||
        rule->cfa.where != SWVI_IS_REG || rule->cfa.reg != ARCH_SP || rule->cfa.offset > 4096)
        return;
    rule->cfa.offset += 16;
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++)
        if (rule->regs[reg].where == SWVI_AT_CFA && rule->regs[reg].offset > INT32_MIN + 16)
            rule->regs[reg].offset -= 16;
}

/* A context that swapcontext saved resumes at `mov x30, x1; ret`. */
static bool is_resuming(struct swvi_code_view code, ptrdiff_t count)
{
    return at(code, count) == MOV_X30_X1 && at(code, count + 1) == RET;
}

void swvi_isa_mend(struct swvi_code_view code, struct swvi_rule *rule)
{
    if (rule->regs[ARCH_RA].where == SWVI_SAME && (is_resuming(code, 0) || is_resuming(code, 1)))
        rule->regs[ARCH_RA] = (struct swvi_location){.where = SWVI_IS_REG, .reg = 1};
    mend_lazy_binder(rule);
}

static bool has_reached(struct swvi_code_view code, uint32_t instruction)
{
    for (ptrdiff_t count = 0; count >= -64; count--)
        if (at(code, count) == instruction)
            return true;
    return false;
}

/* As on x86-64: from the check for _URC_INSTALL_CONTEXT on, the saved registers are false. */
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
    /* Only a function that can land saves x0, which carries the exception. */
    return rule->regs[0].where == SWVI_AT_CFA && (interrupted || is_landing(code));
}

static bool loads_record(uint32_t word)
{
    return (word & 0xfe407fff) == 0xa8407bfd; /* ldp x29, x30, [sp ... */
}

static bool stores_record(uint32_t word)
{
    return (word & 0xfe407fff) == 0xa8007bfd; /* stp x29, x30, [sp ... */
}

static bool raises_sp(uint32_t word)
{
    return (word & 0xff8003ff) == 0x910003ff || (word & 0xffc003e0) == 0xa8c003e0 ||
           (word & 0xffe00fe0) == 0xf84007e0;
}

static bool lowers_sp(uint32_t word)
{
    return (word & 0xff8003ff) == 0xd10003ff || (word & 0xffc003e0) == 0xa98003e0 ||
           (word & 0xffe00fe0) == 0xf8000fe0;
}

/* A function shows what frame it has by the way in which it leaves. */
enum swvi_shape swvi_isa_shape(struct swvi_code_view code)
{
    bool pops = false;
    if (stores_record(at(code, -1)))
        return SHAPE_OTHER; /* x29 is still the caller's, and sp is not */
    for (ptrdiff_t count = 0; at(code, count); count++) {
        uint32_t word = at(code, count);
        if (lowers_sp(word) || word == RET || word == BR_X17)
            return pops ? SHAPE_OTHER : SHAPE_BARE;
        if (loads_record(word))
            return SHAPE_RECORD;
        if (word >> 25 == 0x0b) /* a loop that may be endless */
            break;
        pops |= raises_sp(word);
    }
    return SHAPE_UNKNOWN;
}

bool swvi_isa_ends_in_record(struct swvi_code_view code)
{
    for (ptrdiff_t count = (ptrdiff_t)code.after / 4; count-- > 0 && at(code, count) != RET;)
        if (stores_record(at(code, count)))
            return true;
    return false;
}

bool swvi_isa_opens_frame(struct swvi_code_view code, size_t distance)
{
    for (ptrdiff_t count = 0; count < 4 && 4 * (size_t)count < distance; count++)
        if (lowers_sp(at(code, count)))
            return true;
    return false;
}
