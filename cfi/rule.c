/* From a host's layout row to a rule. */
#include "cfi/rule.h"

#include <errno.h>

#define ROW_FLAGS (SWV_ROW_CFA_LOADED | SWV_ROW_ROOT | SWV_ROW_SWITCHING)

static int add_saved(const swv_saved_reg *saved, struct swvi_rule *rule)
{
    int reg = swvi_reg_number(saved->reg);
    int holder = swvi_reg_number(saved->in_reg);
    if (reg < 0)
        return -EINVAL;
    struct swvi_location *location = &rule->regs[reg];
    if (saved->in_reg == SWV_REG_NONE)
        *location = (struct swvi_location){.where = SWVI_AT_CFA, .offset = saved->offset};
    else if (saved->in_reg == SWV_SAVED_IS_CFA && reg != ARCH_RA)
        *location = (struct swvi_location){.where = SWVI_IS_CFA, .offset = saved->offset};
    /* DWARF would take a lost return address for the root of the stack. */
    else if (saved->in_reg == SWV_SAVED_LOST && reg != ARCH_RA && reg != ARCH_SP)
        *location = (struct swvi_location){.where = SWVI_UNDEFINED};
    else if (holder >= 0)
        *location = (struct swvi_location){.where = SWVI_IS_REG, .reg = (uint8_t)holder};
    else
        return -EINVAL;
    return 0;
}

int swvi_rule_from_row(const swv_layout_row *row, struct swvi_rule *rule)
{
    if (row->flags & ~(uint32_t)ROW_FLAGS || row->reserved[0] || row->reserved[1] ||
        row->reserved[2])
        return -EOPNOTSUPP;
    bool ends = row->flags & (SWV_ROW_ROOT | SWV_ROW_SWITCHING);
    bool loaded = row->flags & SWV_ROW_CFA_LOADED;
    int base = ends && !row->cfa_reg ? ARCH_SP : swvi_reg_number(row->cfa_reg);
    if (base < 0 || (row->cfa_addend && !loaded))
        return -EINVAL;

    *rule = (struct swvi_rule){
        .cfa = {.where = loaded ? SWVI_AT_REG : SWVI_IS_REG,
                .reg = (uint8_t)base,
                .offset = row->cfa_offset},
        .cfa_addend = row->cfa_addend,
        .flags = row->flags & SWV_ROW_SWITCHING ? SWVI_RULE_SWITCHING : 0,
    };
    if (ARCH_CALL_PUSH)
        rule->regs[ARCH_RA] =
            (struct swvi_location){.where = SWVI_AT_CFA, .offset = -ARCH_CALL_PUSH};
    for (unsigned i = 0; i < SWV_ROW_MAX_SAVED && row->saved[i].reg; i++)
        if (add_saved(&row->saved[i], rule) < 0)
            return -EINVAL;
    if (row->flags & SWV_ROW_ROOT)
        rule->regs[ARCH_RA] = (struct swvi_location){.where = SWVI_UNDEFINED};
    return 0;
}
