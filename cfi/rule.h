/*
 * The unwind rule: how to get from a frame at one pc to its caller. DWARF unwind data, registered
 * layout rows and the answers of layout callbacks are all converted to this form.
 */
#ifndef SWV_CFI_RULE_H
#define SWV_CFI_RULE_H

#include <stackweave/code.h>

#include "base/arch.h"

enum swvi_where {
    SWVI_SAME = 0,  /* unchanged */
    SWVI_UNDEFINED, /* lost; for the return address, there is no caller */
    SWVI_AT_CFA,    /* in memory at CFA + offset */
    SWVI_IS_CFA,    /* CFA + offset itself */
    SWVI_AT_REG,    /* in memory at reg + offset */
    SWVI_IS_REG,    /* reg + offset itself */
    SWVI_AT_EXPR,   /* in memory at what a DWARF expression yields */
    SWVI_IS_EXPR    /* what the expression yields itself */
};

/* Stands in a location's `reg` for a register that walks do not track. */
#define SWVI_NO_REG 0xff

struct swvi_location {
    uint8_t where; /* enum swvi_where */
    uint8_t reg;
    uint16_t length; /* of an expression, which begins at the rule's expressions + offset */
    int32_t offset;
};

enum {
    SWVI_RULE_SIGNAL = 1 << 0,    /* the caller was interrupted */
    SWVI_RULE_SWITCHING = 1 << 1, /* the caller cannot be found */
    /* libunwind must not step here: we corrected the rule, or the return address is signed. */
    SWVI_RULE_BUILTIN_ONLY = 1 << 2
};

struct swvi_rule {
    struct swvi_location cfa; /* IS_REG, AT_REG or IS_EXPR */
    int32_t cfa_addend;       /* added to what AT_REG loads */
    uint32_t flags;
    const uint8_t *expressions;
    struct swvi_location regs[ARCH_REG_COUNT];
};

/* Returns 0, -EINVAL (no such register here) or -EOPNOTSUPP (unknown flags or reserved bits). */
int swvi_rule_from_row(const swv_layout_row *row, struct swvi_rule *rule);

#endif
