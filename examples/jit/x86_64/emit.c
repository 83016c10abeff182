/* Machine code for x86-64. There is no frame pointer. */
#include <string.h>

#include "../toy.h"

#define FRAME_SIZE (8 * TOY_MAX_SLOTS + 8) /* with the return address, a multiple of 16 */

/* An opcode and its operand. No opcode here holds a zero byte. */
static void emit(struct toy_code *code, const char *opcode, int64_t operand, uint32_t operand_size)
{
    for (; *opcode; opcode++)
        code->bytes[code->length++] = (uint8_t)*opcode;
    memcpy(code->bytes + code->length, &operand, operand_size);
    code->length += operand_size;
}

static void load(struct toy_code *code, int slot)
{
    emit(code, "\x48\x8b\x84\x24", 8 * slot, 4); /* mov rax, [rsp + n] */
}

static void store(struct toy_code *code, int slot)
{
    emit(code, "\x48\x89\x84\x24", 8 * slot, 4); /* mov [rsp + n], rax */
}

void toy_emit_enter(struct toy_code *code)
{
    emit(code, "\x48\x81\xec", FRAME_SIZE, 4); /* sub rsp, n */
    code->frame_size = FRAME_SIZE;
    code->body_offset = code->length;
    emit(code, "\x48\x89\x3c\x24", 0, 0); /* mov [rsp], rdi */
}

void toy_emit_number(struct toy_code *code, int slot, int64_t number)
{
    emit(code, "\x48\xb8", number, 8); /* mov rax, n */
    store(code, slot);
}

void toy_emit_copy(struct toy_code *code, int slot, int from)
{
    load(code, from);
    store(code, slot);
}

void toy_emit_arithmetic(struct toy_code *code, int slot, int operation)
{
    static const char *const opcodes[] = {[TOY_ADD] = "\x48\x03\x84\x24", /* add rax, [rsp + n] */
                                          [TOY_SUBTRACT] = "\x48\x2b\x84\x24",      /* sub */
                                          [TOY_MULTIPLY] = "\x48\x0f\xaf\x84\x24"}; /* imul */
    load(code, slot);
    emit(code, opcodes[operation], 8 * (slot + 1), 4);
    store(code, slot);
}

void toy_emit_call(struct toy_code *code, int slot, uintptr_t helper, const void *first_argument)
{
    emit(code, "\x48\xbf", (intptr_t)first_argument, 8); /* mov rdi, n */
    emit(code, "\x48\x8b\xb4\x24", 8 * slot, 4);         /* mov rsi, [rsp + n] */
    emit(code, "\x48\xb8", (intptr_t)helper, 8);         /* mov rax, n */
    emit(code, "\xff\xd0", 0, 0);                        /* call rax */
    store(code, slot);
}

void toy_emit_leave(struct toy_code *code, int slot)
{
    load(code, slot);
    emit(code, "\x48\x81\xc4", FRAME_SIZE, 4); /* add rsp, n */
    code->return_offset = code->length;
    emit(code, "\xc3", 0, 0); /* ret */
}
