/* Machine code for aarch64. x29 and x30 are saved, but there is no frame pointer. */
#include <string.h>

#include "../toy.h"

#define FRAME_SIZE (16 + 8 * TOY_MAX_SLOTS)

static void emit(struct toy_code *code, uint32_t instruction)
{
    memcpy(code->bytes + code->length, &instruction, sizeof instruction);
    code->length += sizeof instruction;
}

static void load(struct toy_code *code, uint32_t reg, int slot)
{
    emit(code, 0xf94003e0 | (uint32_t)(2 + slot) << 10 | reg); /* ldr reg, [sp, #n] */
}

static void store(struct toy_code *code, int slot)
{
    emit(code, 0xf90003e0 | (uint32_t)(2 + slot) << 10); /* str x0, [sp, #n] */
}

static void set(struct toy_code *code, uint32_t reg, uint64_t value)
{
    for (uint32_t part = 0; part < 4; part++, value >>= 16) /* movk reg, #n, lsl #(16 * part) */
        emit(code, 0xf2800000 | part << 21 | (uint32_t)(value & 0xffff) << 5 | reg);
}

void toy_emit_enter(struct toy_code *code)
{
    emit(code, 0xa9807bfd | (128 - FRAME_SIZE / 8) << 15); /* stp x29, x30, [sp, #-n]! */
    code->frame_size = FRAME_SIZE;
    code->body_offset = code->length;
    store(code, 0);
}

void toy_emit_number(struct toy_code *code, int slot, int64_t number)
{
    set(code, 0, (uint64_t)number);
    store(code, slot);
}

void toy_emit_copy(struct toy_code *code, int slot, int from)
{
    load(code, 0, from);
    store(code, slot);
}

void toy_emit_arithmetic(struct toy_code *code, int slot, int operation)
{
    static const uint32_t instructions[] = {[TOY_ADD] = 0x8b010000,       /* add x0, x0, x1 */
                                            [TOY_SUBTRACT] = 0xcb010000,  /* sub */
                                            [TOY_MULTIPLY] = 0x9b017c00}; /* mul */
    load(code, 0, slot);
    load(code, 1, slot + 1);
    emit(code, instructions[operation]);
    store(code, slot);
}

void toy_emit_call(struct toy_code *code, int slot, uintptr_t helper, const void *first_argument)
{
    set(code, 0, (uintptr_t)first_argument);
    load(code, 1, slot);
    set(code, 16, helper);
    emit(code, 0xd63f0200); /* blr x16 */
    store(code, slot);
}

void toy_emit_leave(struct toy_code *code, int slot)
{
    load(code, 0, slot);
    emit(code, 0xa8c07bfd | FRAME_SIZE / 8 << 15); /* ldp x29, x30, [sp], #n */
    code->return_offset = code->length;
    emit(code, 0xd65f03c0); /* ret */
}
