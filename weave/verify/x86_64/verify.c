/* Compares a real capture of registered code with the true stack that shadow.c keeps. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <stackweave/verify.h>
#include <stackweave/vm.h>

#include "base/util.h"
#include "weave/verify/x86_64/shadow.h"

/* A register that is further than this from the CFA is taken not to point into the frame. */
#define MAX_FRAME_SIZE (1U << 20)

static const uint8_t callee_saved[] = {ARCH_CALLEE_SAVED};
static const char *const reg_names[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
                                        "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};

struct check {
    swv_verify_report report;
    const ucontext_t *context;
    const struct swvi_true_frame *truth;
    bool failed, described;
    uint32_t wrong; /* at this step */
    uintptr_t declared_cfa;
    char name[SWV_MAX_NAME + 1];
    char buffer[SWV_CAPTURE_BYTES(32)];
};

static uintptr_t reg_value(const struct check *check, unsigned reg)
{
    return *swvi_context_reg(check->context, reg);
}

static uint32_t find_wrong(swv_walk *walk, const struct check *check)
{
    const swv_frame *caller = swv_walk_frame(walk, 1);
    if (!caller && (swv_walk_end_reason(walk) == SWV_END_ROOT ||
                    swv_walk_end_reason(walk) == SWV_END_SWITCHING))
        return SWV_REG_NONE;
    if (!check->described || check->declared_cfa != check->truth->cfa)
        return SWV_REG_SP;
    if (!caller || caller->pc != check->truth->return_address)
        return SWV_REG_RA;
    for (size_t i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++) {
        uintptr_t value;
        if (!swv_walk_reg(walk, 1, SWV_REG_DWARF(callee_saved[i]), &value) ||
            value != check->truth->callee_saved[i])
            return SWV_REG_DWARF(callee_saved[i]);
    }
    return SWV_REG_NONE;
}

/* A caller's registers can be read only during the capture. */
static int compare(swv_walk *walk, void *user)
{
    struct check *check = user;
    const swv_frame *caller = swv_walk_frame(walk, 1);
    check->described = caller ? caller->trust == SWV_TRUST_REGISTERED
                              : swv_walk_end_reason(walk) != SWV_END_NO_UNWIND_DATA;
    check->declared_cfa = swv_walk_frame(walk, 0)->cfa;
    check->wrong = find_wrong(walk, check);
    return 0;
}

/* rbp if it is a frame pointer, else sp, else a callee-saved register that points at the frame. */
static int choose_base(const struct check *check)
{
    uintptr_t cfa = check->truth->cfa, sp = reg_value(check, ARCH_SP);
    if (reg_value(check, ARCH_FP) == cfa - 16)
        return ARCH_FP;
    if (cfa - sp <= MAX_FRAME_SIZE)
        return ARCH_SP;
    for (size_t i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++)
        if (cfa - reg_value(check, callee_saved[i]) <= MAX_FRAME_SIZE)
            return callee_saved[i];
    return -1;
}

/* Looks for a caller's value in the frame, outermost slot first, and then in other registers. */
__attribute__((no_sanitize_address)) static bool locate(const struct check *check, uintptr_t low,
                                                        uintptr_t value, swv_saved_reg *saved)
{
    uintptr_t cfa = check->truth->cfa;
    for (uintptr_t slot = cfa - sizeof slot; slot >= low; slot -= sizeof slot) {
        if (*(const uintptr_t *)slot == value) {
            saved->offset = (int32_t)(slot - cfa);
            return true;
        }
    }
    for (unsigned reg = 0; reg < ARRAY_LENGTH(reg_names); reg++) {
        if (reg_value(check, reg) == value) {
            saved->in_reg = SWV_REG_DWARF(reg);
            return true;
        }
    }
    return false;
}

static void infer_row(const struct check *check, swv_layout_row *row)
{
    const struct swvi_true_frame *truth = check->truth;
    int base = choose_base(check);
    if (base < 0) {
        row->flags = SWV_ROW_SWITCHING;
        return;
    }
    row->cfa_reg = base == ARCH_SP   ? SWV_REG_SP
                   : base == ARCH_FP ? SWV_REG_FP
                                     : SWV_REG_DWARF((uint32_t)base);
    row->cfa_offset = (int32_t)(truth->cfa - reg_value(check, (unsigned)base));

    uintptr_t sp = reg_value(check, ARCH_SP);
    uintptr_t low =
        truth->cfa - sp <= MAX_FRAME_SIZE ? sp - ARCH_RED_ZONE : reg_value(check, (unsigned)base);
    swv_saved_reg *next = row->saved, saved = {.reg = SWV_REG_RA};
    if (locate(check, low, truth->return_address, &saved) && saved.offset != -ARCH_CALL_PUSH)
        *next++ = saved;
    for (size_t i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++) {
        saved = (swv_saved_reg){.reg = SWV_REG_DWARF(callee_saved[i])};
        if (reg_value(check, callee_saved[i]) != truth->callee_saved[i] &&
            locate(check, low, truth->callee_saved[i], &saved))
            *next++ = saved;
    }
}

static const swv_frame *innermost_physical(const swv_stack *stack)
{
    const swv_frame *frame = swv_stack_next(stack, NULL);
    while (frame && !(frame->flags & SWV_FRAME_PHYSICAL))
        frame = swv_stack_next(stack, frame);
    return frame;
}

static bool check_step(const ucontext_t *context, const struct swvi_true_frame *truth, void *data)
{
    struct check *check = data;
    check->context = context;
    check->truth = truth;
    check->wrong = SWV_REG_NONE;
    swv_capture_options options = {.size = sizeof options, .walk = compare, .user = check};
    const swv_stack *stack;
    if (swv_capture(context, &options, check->buffer, sizeof check->buffer, &stack) < 0)
        return true;
    const swv_frame *frame = innermost_physical(stack);
    if (!frame || frame->kind != SWV_KIND_JIT || !frame->function_start)
        return true;
    if (!check->wrong) {
        check->report.checked++;
        return true;
    }
    check->failed = true;
    check->report.reg = check->wrong;
    check->report.code_start = (const void *)frame->function_start;
    check->report.expected.code_offset = (uint32_t)(frame->pc - frame->function_start);
    infer_row(check, &check->report.expected);
    strncpy(check->name, frame->name ? frame->name : "code", sizeof check->name - 1);
    return false;
}

static const char *reg_name(uint32_t reg)
{
    size_t number = (size_t)swvi_reg_number(reg);
    return number < ARRAY_LENGTH(reg_names) ? reg_names[number] : "the return address";
}

__attribute__((format(printf, 2, 3))) static void say(swv_verify_report *report, const char *format,
                                                      ...)
{
    size_t used = strlen(report->message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(report->message + used, sizeof report->message - used, format, arguments);
    va_end(arguments);
}

static void explain(struct check *check)
{
    swv_verify_report *report = &check->report;
    const swv_layout_row *row = &report->expected;
    say(report, "%s+%u: ", check->name, row->code_offset);
    if (!check->described)
        say(report, "there is no layout");
    else
        say(report, "the layout is wrong about %s",
            report->reg == SWV_REG_SP ? "the CFA" : reg_name(report->reg));
    if (row->flags) {
        say(report, "; no register leads to the caller's stack");
        return;
    }
    say(report, "; it should say CFA = %s + %d", reg_name(row->cfa_reg), row->cfa_offset);
    for (const swv_saved_reg *saved = row->saved; saved->reg; saved++) {
        if (saved->in_reg)
            say(report, ", %s in %s", reg_name(saved->reg), reg_name(saved->in_reg));
        else
            say(report, ", %s at CFA - %d", reg_name(saved->reg), -saved->offset);
    }
}

int swv_code_verify(void (*call)(void *user), void *user, swv_verify_report *report)
{
    if (!call || (report && report->size < sizeof report->size))
        return -EINVAL;
    struct check *check = calloc(1, sizeof *check);
    if (!check)
        return -ENOMEM;
    int error = swvi_shadow_run(call, user, check_step, check);
    if (check->failed) {
        explain(check);
        error = -EPROTO;
    } else if (!error && !check->report.checked) {
        error = -ENOENT;
    }
    if (report) {
        check->report.size = report->size;
        memcpy(report, &check->report,
               report->size < sizeof *report ? report->size : sizeof *report);
    }
    free(check);
    return error;
}
