/* Every row of the C and C++ libraries' unwind data, against libdw's reading of the same file. */
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "cfi/expression.h"
#include "native/module.h"
#include "tests/support/test.h"

/* Both readings are evaluated on one made-up frame, in which no two places hold the same value. */
static bool made_up_register(void *user, unsigned reg, uintptr_t *value)
{
    *value = swvi_hash(*(const uintptr_t *)user, reg);
    return true;
}

static uintptr_t made_up_memory(uintptr_t address)
{
    return swvi_hash(1, address);
}

static bool read_made_up(void *user, void *to, uintptr_t from, size_t length)
{
    (void)user;
    assert_int_equal(length, sizeof from);
    *(uintptr_t *)to = made_up_memory(from);
    return true;
}

static uintptr_t ours(const struct swvi_rule *rule, struct swvi_location at, const uintptr_t *cfa,
                      uintptr_t seed)
{
    const struct swvi_expression_frame frame = {made_up_register, read_made_up, &seed};
    uintptr_t value = cfa ? *cfa : 0;
    if (at.where == SWVI_AT_REG || at.where == SWVI_IS_REG)
        made_up_register(&seed, at.reg, &value);
    if (at.where == SWVI_AT_EXPR || at.where == SWVI_IS_EXPR)
        assert_true(swvi_evaluate(rule->expressions + at.offset, at.length, &frame, cfa, &value));
    else
        value += (uintptr_t)at.offset;
    bool loads = at.where == SWVI_AT_CFA || at.where == SWVI_AT_REG || at.where == SWVI_AT_EXPR;
    return loads ? made_up_memory(value) : value;
}

static uintptr_t their_binary(uint8_t op, uintptr_t a, uintptr_t b)
{
    switch (op) {
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_and:
        return a & b;
    case DW_OP_shl:
        return a << b;
    case DW_OP_ge:
        return (intptr_t)a >= (intptr_t)b;
    default:
        fail_msg("this test does not know operator %#x", op);
        return 0;
    }
}

static uintptr_t theirs(const Dwarf_Op *ops, size_t count, uintptr_t cfa, bool is_value,
                        uintptr_t seed)
{
    uintptr_t stack[32] = {0}, *top = stack + 1;
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        bool extended = op->atom == DW_OP_bregx;
        if (extended || (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)) {
            made_up_register(&seed, extended ? op->number : op->atom - (unsigned)DW_OP_breg0,
                             ++top);
            *top += extended ? op->number2 : op->number;
        } else if (op->atom == DW_OP_regx) {
            made_up_register(&seed, (unsigned)op->number, ++top);
            is_value = true;
        } else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
            *++top = op->atom - (uintptr_t)DW_OP_lit0;
        } else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts) {
            *++top = op->number;
        } else if (op->atom == DW_OP_call_frame_cfa) {
            *++top = cfa;
        } else if (op->atom == DW_OP_plus_uconst) {
            *top += op->number;
        } else if (op->atom == DW_OP_deref) {
            *top = made_up_memory(*top);
        } else if (op->atom == DW_OP_stack_value) {
            is_value = true;
        } else if (top-- > stack && op->atom != DW_OP_drop) {
            *top = their_binary(op->atom, top[0], top[1]);
        }
    }
    return is_value ? *top : made_up_memory(*top);
}

static void compare_register(const struct swvi_rule *rule, unsigned reg, Dwarf_Frame *row,
                             int column, uintptr_t cfa, uintptr_t seed)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    struct swvi_location at = rule->regs[reg];
    assert_int_equal(dwarf_frame_register(row, column, room, &ops, &count), 0);
    if (reg == ARCH_SP && at.where == SWVI_SAME)
        at = (struct swvi_location){.where = SWVI_IS_CFA};
    /* libdw has defaults of its own for registers that the data does not mention. */
    if (count)
        assert_int_equal(ours(rule, at, &cfa, seed), theirs(ops, count, cfa, false, seed));
    else if (reg == ARCH_RA && column == ARCH_RA)
        assert_int_equal(at.where, ops ? SWVI_UNDEFINED : SWVI_SAME);
    else if (reg != ARCH_SP && reg != ARCH_RA)
        assert_in_range(at.where, SWVI_SAME, SWVI_UNDEFINED);
}

static void compare_row(const struct swvi_module *module, uintptr_t address, Dwarf_Frame *row)
{
    struct swvi_section section;
    struct swvi_fde fde;
    struct swvi_rule rule;
    Dwarf_Op *ops;
    size_t count;
    bool signal;
    uintptr_t pc = module->info.bias + address;
    int ra_column = dwarf_frame_info(row, NULL, NULL, &signal);
    assert_int_equal(swvi_module_fde(module, pc, &section, &fde), 0);
    assert_in_range(pc, fde.start, fde.start + fde.length - 1);
    assert_int_equal(swvi_eh_rule(&section, &fde, pc, &rule), 0);
    assert_int_equal(dwarf_frame_cfa(row, &ops, &count), 0);
    uintptr_t cfa = ours(&rule, rule.cfa, NULL, address);
    assert_int_equal(cfa, theirs(ops, count, 0, true, address));
    assert_int_equal(!!(rule.flags & SWVI_RULE_SIGNAL), signal);
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++)
        compare_register(&rule, reg, row, reg == ARCH_RA ? ra_column : (int)reg, cfa, address);
}

static void assert_undescribed(const struct swvi_module *module, uintptr_t address)
{
    struct swvi_section section;
    struct swvi_fde fde;
    uintptr_t pc = module->info.bias + address;
    assert_true(swvi_module_fde(module, pc, &section, &fde) < 0 || pc - fde.start >= fde.length);
}

static void compare_library(const char *name, const char *symbol)
{
    struct swvi_module scratch;
    uintptr_t inside = (uintptr_t)dlsym(dlopen(name, RTLD_NOW), symbol), start = 0, end = 0;
    const struct swvi_module *module = swvi_module_find(inside, &scratch);
    assert_true(module && swvi_module_text(module, inside, &start, &end));
    int fd = open(module->info.path, O_RDONLY);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
    size_t rows = 0;
    for (Dwarf_Addr at = start - module->info.bias, next; at < end - module->info.bias; at = next) {
        Dwarf_Frame *row;
        next = at + 1;
        if (dwarf_cfi_addrframe(cfi, at, &row) != 0) {
            assert_undescribed(module, at);
            continue;
        }
        dwarf_frame_info(row, NULL, &next, NULL);
        compare_row(module, at, row);
        compare_row(module, next - 1, row);
        free(row);
        rows++;
    }
    print_message("%s: %zu rows\n", name, rows);
    assert_true(rows > 10000);
    dwarf_cfi_end(cfi);
    elf_end(elf);
    close(fd);
}

static void libc_rows(void **state)
{
    (void)state;
    compare_library("libc.so.6", "getpid");
}

static void libstdcxx_rows(void **state)
{
    (void)state;
    compare_library("libstdc++.so.6", "__cxa_demangle");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(libc_rows),
                                       cmocka_unit_test(libstdcxx_rows)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
