#include "native/call_site.h"

#include "native/runtimes.h"

#define MIN_CODE_ADDRESS 0x10000 /* the kernel maps nothing lower */
#define MAX_FUNCTION_SIZE (64 * 1024)
#define MAX_STUBS 3
#define STUB_VIEW (VIEW_BEFORE + 24)

/* glibc ends clone's unwind data before its last instructions, which the child also runs. */
#define MAX_UNDESCRIBED_TAIL 16

/*
 * Code, and the slots that it jumps through, are at wild addresses. But no other thread unmaps a
 * permanent module, or the page of the instruction at which this thread was interrupted.
 */
bool swvi_read_code(struct swvi_cursor *cursor, void *to, uintptr_t from, size_t length)
{
    uintptr_t last = from + length - 1, pc = cursor->regs.pc;
    const struct swvi_module *module = swvi_module_permanent(from);
    bool stays =
        module ? swvi_module_holds(module, last)
               : cursor->flags & SWV_FRAME_INTERRUPTED && ((from ^ pc) | (last ^ pc)) < PROBE_UNIT;
    return (stays ? swvi_read : swvi_read_wild)(&cursor->memory, to, from, length);
}

bool swvi_view_code(struct swvi_cursor *cursor, uintptr_t pc, uint8_t *buffer, size_t size,
                    struct swvi_code_view *view)
{
    uint8_t *at = buffer + VIEW_BEFORE;
    size_t after = size - VIEW_BEFORE, in_page = pc % PROBE_UNIT;
    *view = (struct swvi_code_view){at, VIEW_BEFORE, after, pc};
    if (swvi_read_code(cursor, buffer, pc - VIEW_BEFORE, size))
        return true;
    /* Perhaps only the neighbouring page is missing. */
    view->before = in_page < VIEW_BEFORE ? in_page : VIEW_BEFORE;
    view->after = PROBE_UNIT - in_page < after ? PROBE_UNIT - in_page : after;
    if (swvi_read_code(cursor, at - view->before, pc - view->before, view->before + view->after))
        return true;
    view->before = view->after = 0;
    return false;
}

bool swvi_is_data(struct swvi_cursor *cursor, uintptr_t address)
{
    if (swvi_code_find(address))
        return false;
    enum swvi_place place = swvi_module_place(&cursor->memory, address);
    return place == PLACE_NO_MODULE ? swvi_on_stack(&cursor->memory, address, 1)
                                    : place == PLACE_DATA;
}

struct swvi_branch swvi_call_before(struct swvi_cursor *cursor, uintptr_t address)
{
    uint8_t buffer[VIEW_BEFORE];
    struct swvi_code_view code;
    swvi_view_code(cursor, address, buffer, sizeof buffer, &code);
    return swvi_isa_call_before(code);
}

/* Whether a function that begins at entry can reach as far as the frame's pc. */
static bool can_hold_pc(struct swvi_cursor *cursor, uintptr_t entry)
{
    uintptr_t pc = swvi_lookup_address(cursor->regs.pc, cursor->flags);
    if (pc - entry >= MAX_FUNCTION_SIZE)
        return false;
    const struct swvi_module *module = swvi_cursor_module(cursor, pc);
    const swv_code *code = swvi_code_find(entry);
    struct swvi_section section;
    struct swvi_fde fde;
    if (code != swvi_code_find(pc))
        return false;
    if (!module || swvi_module_fde(module, pc, &section, &fde) < 0)
        return !module || swvi_module_holds(module, entry);
    uintptr_t end = fde.start + fde.length;
    return entry >= end || (entry == fde.start && pc - end < MAX_UNDESCRIBED_TAIL);
}

/* Numbers, stack addresses and pointers to data are most of a stack, and cost no read. */
static bool can_be_code(struct swvi_cursor *cursor, uintptr_t address)
{
    return address >= MIN_CODE_ADDRESS && address >> KEY_BITS == 0 &&
           !swvi_is_data(cursor, address - 1);
}

bool swvi_is_return_address(struct swvi_cursor *cursor, uintptr_t address)
{
    uint8_t buffer[VIEW_BEFORE + PLANTED_VIEW];
    struct swvi_code_view code;
    address = swvi_strip_return(address);
    if (!can_be_code(cursor, address) ||
        !swvi_view_code(cursor, address, buffer, sizeof buffer, &code))
        return false;
    /* One byte of data in 256 passes for a direct call, but seldom for one with a target. */
    struct swvi_branch call = swvi_isa_call_before(code);
    return swvi_is_planted_return(code) ||
           (call.kind == BRANCH_DIRECT ? swvi_read_code(cursor, buffer, call.operand, 1)
                                       : call.kind != BRANCH_NONE);
}

/* Moves *entry through stubs to a function or to the frame's pc, and views the code there. */
static bool pass_stubs(struct swvi_cursor *cursor, uintptr_t *entry, uint8_t buffer[STUB_VIEW],
                       struct swvi_code_view *code)
{
    for (unsigned stubs = 0; *entry != cursor->regs.pc; stubs++) {
        if (stubs > MAX_STUBS || !swvi_view_code(cursor, *entry, buffer, STUB_VIEW, code))
            return false;
        struct swvi_branch jump = swvi_isa_stub(*code);
        if (jump.kind == BRANCH_NONE)
            return true;
        *entry = jump.operand;
        if (jump.kind == BRANCH_SLOT && !swvi_read_code(cursor, entry, jump.operand, sizeof *entry))
            return false;
    }
    return true;
}

bool swvi_find_callee(struct swvi_cursor *cursor, uintptr_t address, uintptr_t *entry)
{
    uint8_t buffer[STUB_VIEW];
    struct swvi_code_view code;
    struct swvi_branch call = swvi_call_before(cursor, address);
    *entry = call.operand;
    return (call.kind == BRANCH_DIRECT ||
            (call.kind == BRANCH_SLOT && swvi_read_code(cursor, entry, *entry, sizeof *entry))) &&
           pass_stubs(cursor, entry, buffer, &code);
}

/* As swvi_check_call, for a call to *entry. */
static bool leads_here(struct swvi_cursor *cursor, uintptr_t *entry, bool frameless)
{
    uint8_t buffer[STUB_VIEW];
    struct swvi_code_view code = {0};
    return pass_stubs(cursor, entry, buffer, &code) &&
           (*entry == cursor->regs.pc ||
            (can_hold_pc(cursor, *entry) &&
             !(frameless && swvi_isa_opens_frame(code, cursor->regs.pc - *entry))));
}

enum swvi_verdict swvi_check_call(struct swvi_cursor *cursor, uintptr_t address, bool frameless,
                                  uintptr_t *entry)
{
    if (!can_be_code(cursor, swvi_strip_return(address)))
        return NO;
    struct swvi_branch call = swvi_call_before(cursor, swvi_strip_return(address));
    *entry = call.operand;
    switch (call.kind) {
    case BRANCH_NONE:
        return NO;
    case BRANCH_DIRECT:
        return leads_here(cursor, entry, frameless) ? YES : NO;
    case BRANCH_SLOT:
        return swvi_read_code(cursor, entry, call.operand, sizeof *entry) &&
                       leads_here(cursor, entry, frameless)
                   ? YES
                   : NO;
    case BRANCH_REGISTER:
        if (!swvi_regs_get(&cursor->regs, (unsigned)call.operand, entry))
            return MAYBE;
        if (leads_here(cursor, entry, frameless))
            return YES;
        /*
         * A function with no frame cannot have changed a callee-saved register, having nowhere to
         * save it. So such a register still holds the call's target.
         */
        return frameless && REG_BIT(call.operand) & ARCH_CALLEE_SAVED_MASK ? NO : MAYBE;
    default:
        return MAYBE;
    }
}
