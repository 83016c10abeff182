/* A libFuzzer target: the input is a segment that begins with .eh_frame_hdr, or is .eh_frame. */
#include <stdlib.h>
#include <string.h>

#include "cfi/eh_frame.h"
#include "cfi/expression.h"

#define ORIGIN 0x10000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool any_register(void *user, unsigned reg, uintptr_t *value)
{
    (void)user;
    if (reg >= ARCH_REG_COUNT)
        abort();
    *value = (uintptr_t)reg << 8;
    return true;
}

static bool any_memory(void *user, void *to, uintptr_t from, size_t length)
{
    (void)user;
    memset(to, (int)from, length);
    return from % 7;
}

static void evaluate(const struct swvi_rule *rule, struct swvi_location at)
{
    const struct swvi_expression_frame frame = {any_register, any_memory, NULL};
    uintptr_t value = ORIGIN;
    if (at.where == SWVI_AT_EXPR || at.where == SWVI_IS_EXPR)
        swvi_evaluate(rule->expressions + at.offset, at.length, &frame, &value, &value);
}

static void read_rule(const struct swvi_section *section, const struct swvi_fde *fde, uintptr_t pc)
{
    struct swvi_rule rule;
    if (swvi_eh_rule(section, fde, pc, &rule) < 0)
        return;
    evaluate(&rule, rule.cfa);
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++)
        evaluate(&rule, rule.regs[reg]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct swvi_section section = {.data = data, .size = size, .address = ORIGIN};
    struct swvi_fde fde;
    for (size_t offset = 0; swvi_eh_next_fde(&section, &offset, &fde) == 1;) {
        read_rule(&section, &fde, fde.start + fde.length / 2);
        read_rule(&section, &fde, fde.start + fde.length - 1);
    }
    struct swvi_eh_header header;
    for (uintptr_t pc = 0, start; pc < 2 * ORIGIN; pc += ORIGIN / 4)
        if (swvi_eh_header_read(&section, 0, &header) == 0 &&
            swvi_eh_read_fde(&section, swvi_eh_header_search(&header, pc, &start) - ORIGIN, &fde) ==
                0)
            read_rule(&section, &fde, fde.start + fde.length - 1);
    return 0;
}
