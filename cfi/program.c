/* Runs an FDE's call frame instructions to get the rule at one pc. */
#include "cfi/eh_frame.h"

#include <errno.h>

#include "cfi/bytes.h"
#include "cfi/opcodes.h"

/* Compilers nest remembered states one deep, and hand-written code two. Each costs stack. */
#define MAX_REMEMBERED 3

/* The longest FDEs that compilers write are a hundredth of this. It bounds a handler's time. */
#define MAX_PROGRAM (4 << 20)

struct machine {
    struct bytes code;
    const struct swvi_fde *fde;
    const struct swvi_section *section;
    uintptr_t location;
    struct swvi_rule *rule;
    struct swvi_location initial[ARCH_REG_COUNT];
    unsigned depth;
    int32_t cfa_offset; /* the last that was given, though an expression may define the CFA now */
    struct {
        struct swvi_location cfa, regs[ARCH_REG_COUNT];
        int32_t cfa_offset;
    } remembered[MAX_REMEMBERED];
};

static int32_t narrow(struct machine *m, int64_t value)
{
    m->code.failed |= value != (int32_t)value;
    return (int32_t)value;
}

static int32_t scaled(struct machine *m, bool is_signed)
{
    int64_t factor = narrow(m, (int64_t)bytes_leb(&m->code, is_signed));
    return narrow(m, factor * m->fde->data_align);
}

static uint8_t base_register(struct machine *m)
{
    uint64_t reg = bytes_uleb(&m->code);
    m->code.failed |= reg >= ARCH_REG_COUNT;
    return (uint8_t)reg;
}

/* Vector and flag registers play no part in finding a caller. */
static void set(struct machine *m, uint64_t reg, struct swvi_location location)
{
    if (reg < ARCH_REG_COUNT)
        m->rule->regs[reg] = location;
}

static void set_offset(struct machine *m, uint64_t reg, uint8_t where, int32_t offset)
{
    set(m, reg, (struct swvi_location){.where = where, .offset = offset});
}

static void restore(struct machine *m, uint64_t reg)
{
    if (reg < ARCH_REG_COUNT)
        m->rule->regs[reg] = m->initial[reg];
}

/*
 * Reads an expression that yields a value, or with `address` the place of one. "Register plus
 * constant" and a load from it are what realigned stacks and signal frames use; they become plain
 * locations, which can be cached.
 */
static struct swvi_location expression(struct machine *m, bool address)
{
    uint64_t length = bytes_uleb(&m->code);
    struct bytes body = m->code;
    m->code.failed |= length > UINT16_MAX;
    if (!bytes_skip(&m->code, length))
        return (struct swvi_location){0};
    body.end = m->code.at;
    struct swvi_location general = {.where = address ? SWVI_AT_EXPR : SWVI_IS_EXPR,
                                    .length = (uint16_t)length,
                                    .offset = narrow(m, (int64_t)(body.at - m->fde->cie_program))};

    unsigned reg = bytes_u8(&body) - (unsigned)OP_BREG0;
    int64_t offset = bytes_sleb(&body);
    bool loads = !address && bytes_left(&body) && body.data[body.at] == OP_DEREF;
    if (body.failed || body.at + loads != body.end || reg >= ARCH_REG_COUNT ||
        offset != (int32_t)offset)
        return general;
    return (struct swvi_location){.where = address || loads ? SWVI_AT_REG : SWVI_IS_REG,
                                  .reg = (uint8_t)reg,
                                  .offset = (int32_t)offset};
}

static void remember(struct machine *m)
{
    if (m->depth == MAX_REMEMBERED) {
        m->code.failed = true;
        return;
    }
    m->remembered[m->depth].cfa = m->rule->cfa;
    m->remembered[m->depth].cfa_offset = m->cfa_offset;
    memcpy(m->remembered[m->depth++].regs, m->rule->regs, sizeof m->rule->regs);
}

static void recall(struct machine *m)
{
    if (m->depth == 0) {
        m->code.failed = true;
        return;
    }
    m->rule->cfa = m->remembered[--m->depth].cfa;
    m->cfa_offset = m->remembered[m->depth].cfa_offset;
    memcpy(m->rule->regs, m->remembered[m->depth].regs, sizeof m->rule->regs);
}

/*
 * DWARF allows changing the register or the offset alone only if the CFA already has both. But
 * hand-written code, as in libgcrypt, does so after an expression and relies on libgcc's reading.
 * There the last offset outlasts the expression, which itself lasts until a register is named.
 */
static void define_cfa(struct machine *m, uint8_t opcode)
{
    struct swvi_location *cfa = &m->rule->cfa;
    if (opcode == CFA_DEF_CFA_EXPRESSION) {
        *cfa = expression(m, false);
        return;
    }
    bool whole = opcode == CFA_DEF_CFA || opcode == CFA_DEF_CFA_SF;
    m->code.failed |= !whole && cfa->where == SWVI_SAME;
    if (whole || opcode == CFA_DEF_CFA_REGISTER)
        *cfa = (struct swvi_location){.where = SWVI_IS_REG, .reg = base_register(m)};
    if (opcode == CFA_DEF_CFA || opcode == CFA_DEF_CFA_OFFSET)
        m->cfa_offset = narrow(m, (int64_t)bytes_uleb(&m->code));
    else if (opcode != CFA_DEF_CFA_REGISTER)
        m->cfa_offset = scaled(m, true);
    if (cfa->where == SWVI_IS_REG)
        cfa->offset = m->cfa_offset;
}

static void define_register(struct machine *m, uint8_t opcode)
{
    uint64_t reg = bytes_uleb(&m->code), other;
    switch (opcode) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        set_offset(m, reg, SWVI_AT_CFA, scaled(m, opcode == CFA_OFFSET_EXTENDED_SF));
        break;
    case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
        set_offset(m, reg, SWVI_AT_CFA, narrow(m, -(int64_t)scaled(m, false)));
        break;
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        set_offset(m, reg, SWVI_IS_CFA, scaled(m, opcode == CFA_VAL_OFFSET_SF));
        break;
    case CFA_RESTORE_EXTENDED:
        restore(m, reg);
        break;
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
        set_offset(m, reg, opcode == CFA_UNDEFINED ? SWVI_UNDEFINED : SWVI_SAME, 0);
        break;
    case CFA_REGISTER:
        other = bytes_uleb(&m->code);
        /*
         * The value may be in a register that we do not track. It is then lost, but is not marked
         * undefined, because an undefined return address would mean that the stack ends here.
         */
        set(m, reg,
            (struct swvi_location){.where = SWVI_IS_REG,
                                   .reg = other < ARCH_REG_COUNT ? (uint8_t)other : SWVI_NO_REG});
        break;
    case CFA_EXPRESSION:
    case CFA_VAL_EXPRESSION:
        set(m, reg, expression(m, opcode == CFA_EXPRESSION));
        break;
    default:
        m->code.failed = true;
    }
}

static void execute_extended(struct machine *m, uint8_t opcode)
{
    switch (opcode) {
    case CFA_NOP:
        break;
    case CFA_AARCH64_NEGATE_RA_STATE: /* we strip the signature from every return address */
        m->rule->flags |= SWVI_RULE_BUILTIN_ONLY;
        break;
    case CFA_SET_LOC:
        m->location = swvi_eh_code_address(m->section, &m->code, m->fde->pointer_encoding);
        break;
    case CFA_ADVANCE_LOC1:
        m->location += bytes_unsigned(&m->code, 1) * m->fde->code_align;
        break;
    case CFA_ADVANCE_LOC2:
        m->location += bytes_unsigned(&m->code, 2) * m->fde->code_align;
        break;
    case CFA_ADVANCE_LOC4:
        m->location += bytes_unsigned(&m->code, 4) * m->fde->code_align;
        break;
    case CFA_REMEMBER_STATE:
        remember(m);
        break;
    case CFA_RESTORE_STATE:
        recall(m);
        break;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_REGISTER:
    case CFA_DEF_CFA_OFFSET:
    case CFA_DEF_CFA_OFFSET_SF:
    case CFA_DEF_CFA_EXPRESSION:
        define_cfa(m, opcode);
        break;
    case CFA_GNU_ARGS_SIZE:
        bytes_uleb(&m->code);
        break;
    default:
        define_register(m, opcode);
    }
}

static bool run(struct machine *m, size_t from, size_t to, uintptr_t pc)
{
    m->code.at = from;
    m->code.end = to;
    m->code.failed = to - from > MAX_PROGRAM;
    while (bytes_left(&m->code) && m->location <= pc) {
        uint8_t opcode = bytes_u8(&m->code), operand = opcode & CFA_OPERAND_MASK;
        switch (opcode & ~CFA_OPERAND_MASK) {
        case CFA_ADVANCE_LOC:
            m->location += (uintptr_t)operand * m->fde->code_align;
            break;
        case CFA_OFFSET:
            set_offset(m, operand, SWVI_AT_CFA, scaled(m, false));
            break;
        case CFA_RESTORE:
            restore(m, operand);
            break;
        default:
            execute_extended(m, opcode);
        }
    }
    return !m->code.failed;
}

int swvi_eh_rule(const struct swvi_section *section, const struct swvi_fde *fde, uintptr_t pc,
                 struct swvi_rule *rule)
{
    *rule = (struct swvi_rule){.flags = (fde->signal ? SWVI_RULE_SIGNAL : 0) |
                                        (section->has_our_index ? SWVI_RULE_BUILTIN_ONLY : 0),
                               .expressions = section->data + fde->cie_program};
    struct machine m;
    m.code.data = section->data;
    m.fde = fde;
    m.section = section;
    m.location = fde->start;
    m.rule = rule;
    m.depth = 0;
    m.cfa_offset = 0;
    memset(m.initial, 0, sizeof m.initial);
    if (!run(&m, fde->cie_program, fde->cie_program_end, pc))
        return -EBADMSG;
    memcpy(m.initial, rule->regs, sizeof m.initial);
    if (!run(&m, fde->program, fde->program_end, pc) || rule->cfa.where == SWVI_SAME)
        return -EBADMSG;

    /* Hand-written code may name another register as the one that holds the return address. */
    if (fde->ra_column != ARCH_RA) {
        rule->regs[ARCH_RA] = rule->regs[fde->ra_column];
        if (rule->regs[ARCH_RA].where == SWVI_SAME)
            rule->regs[ARCH_RA] =
                (struct swvi_location){.where = SWVI_IS_REG, .reg = fde->ra_column};
    }
    return 0;
}
