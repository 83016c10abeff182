#include "cfi/expression.h"

#include "cfi/bytes.h"
#include "cfi/opcodes.h"

#define MAX_DEPTH 16
#define MAX_STEPS 256 /* expressions can branch backwards */

struct evaluator {
    struct bytes code;
    const struct swvi_expression_frame *frame;
    unsigned depth;
    uintptr_t stack[MAX_DEPTH];
};

static uintptr_t fail(struct evaluator *e)
{
    e->code.failed = true;
    return 0;
}

static void push(struct evaluator *e, uintptr_t value)
{
    if (e->depth == MAX_DEPTH)
        fail(e);
    else
        e->stack[e->depth++] = value;
}

static uintptr_t pop(struct evaluator *e)
{
    return e->depth ? e->stack[--e->depth] : fail(e);
}

static uintptr_t peek(struct evaluator *e, unsigned below)
{
    return below < e->depth ? e->stack[e->depth - 1 - below] : fail(e);
}

static uintptr_t load(struct evaluator *e, size_t size)
{
    uintptr_t address = pop(e), value = 0;
    if (e->code.failed || size > sizeof value ||
        !e->frame->read(e->frame->user, &value, address, size))
        return fail(e);
    return value;
}

static uintptr_t register_plus_offset(struct evaluator *e, uint64_t reg)
{
    uintptr_t value;
    if (reg >= ARCH_REG_COUNT || !e->frame->reg(e->frame->user, (unsigned)reg, &value))
        return fail(e);
    return value + (uintptr_t)bytes_sleb(&e->code);
}

/* The eight fixed-size constants come in pairs, unsigned and signed, of doubling size. */
static uintptr_t constant(struct evaluator *e, unsigned which)
{
    size_t size = (size_t)1 << which / 2;
    return which % 2 ? (uintptr_t)bytes_signed(&e->code, size) : bytes_unsigned(&e->code, size);
}

static uintptr_t binary(struct evaluator *e, uint8_t op)
{
    uintptr_t b = pop(e), a = pop(e);
    intptr_t signed_a = (intptr_t)a, signed_b = (intptr_t)b;
    switch (op) {
    case OP_AND:
        return a & b;
    case OP_OR:
        return a | b;
    case OP_XOR:
        return a ^ b;
    case OP_PLUS:
        return a + b;
    case OP_MINUS:
        return a - b;
    case OP_MUL:
        return a * b;
    case OP_DIV:
        return b == 0 ? fail(e) : signed_b == -1 ? -a : (uintptr_t)(signed_a / signed_b);
    case OP_MOD:
        return b == 0 ? fail(e) : a % b;
    case OP_SHL:
        return b < 64 ? a << b : 0;
    case OP_SHR:
        return b < 64 ? a >> b : 0;
    case OP_SHRA:
        return (uintptr_t)(signed_a >> (b < 64 ? b : 63));
    case OP_EQ:
        return a == b;
    case OP_NE:
        return a != b;
    case OP_GE:
        return signed_a >= signed_b;
    case OP_GT:
        return signed_a > signed_b;
    case OP_LE:
        return signed_a <= signed_b;
    case OP_LT:
        return signed_a < signed_b;
    default:
        return fail(e);
    }
}

/* Runs an operator that pushes exactly one value, and returns that value for the caller to push. */
static uintptr_t value_of(struct evaluator *e, uint8_t op)
{
    uintptr_t top;
    switch (op) {
    case OP_LIT0 ... OP_LIT31:
        return op - (uintptr_t)OP_LIT0;
    case OP_CONST1U ... OP_CONST8S:
        return constant(e, op - (unsigned)OP_CONST1U);
    case OP_CONSTU:
    case OP_CONSTS:
        return bytes_leb(&e->code, op == OP_CONSTS);
    case OP_BREG0 ... OP_BREG31:
        return register_plus_offset(e, op - (unsigned)OP_BREG0);
    case OP_BREGX:
        return register_plus_offset(e, bytes_uleb(&e->code));
    case OP_DEREF:
        return load(e, sizeof(uintptr_t));
    case OP_DEREF_SIZE:
        return load(e, bytes_u8(&e->code));
    case OP_DUP:
    case OP_OVER:
        return peek(e, op == OP_OVER);
    case OP_PICK:
        return peek(e, bytes_u8(&e->code));
    case OP_PLUS_UCONST:
        return pop(e) + bytes_uleb(&e->code);
    case OP_NEG:
        return -pop(e);
    case OP_NOT:
        return ~pop(e);
    case OP_ABS:
        top = pop(e);
        return (intptr_t)top < 0 ? -top : top;
    default:
        return binary(e, op);
    }
}

/* Moves the top of the stack under the next `count` values. */
static void sink(struct evaluator *e, unsigned count)
{
    peek(e, count);
    for (unsigned i = e->depth - 1; count-- && !e->code.failed; i--) {
        uintptr_t top = e->stack[i];
        e->stack[i] = e->stack[i - 1];
        e->stack[i - 1] = top;
    }
}

static void execute(struct evaluator *e, uint8_t op)
{
    if (op == OP_SKIP || op == OP_BRA) {
        int64_t distance = bytes_signed(&e->code, 2);
        if (op == OP_SKIP || pop(e))
            e->code.at += (size_t)distance;
    } else if (op == OP_SWAP || op == OP_ROT) {
        sink(e, op == OP_SWAP ? 1 : 2);
    } else if (op == OP_DROP) {
        pop(e);
    } else if (op != OP_NOP) {
        push(e, value_of(e, op));
    }
}

bool swvi_evaluate(const uint8_t *code, size_t length, const struct swvi_expression_frame *frame,
                   const uintptr_t *first, uintptr_t *result)
{
    struct evaluator e = {.code = {.data = code, .end = length}, .frame = frame};
    if (first)
        push(&e, *first);
    for (unsigned steps = 0; steps < MAX_STEPS && bytes_left(&e.code); steps++)
        execute(&e, bytes_u8(&e.code));
    *result = pop(&e);
    return !e.code.failed && e.code.at == length;
}
