#include "hosts/lua/jit/bytecode.h"

#include <string.h>

/* These opcodes have had the same numbers in every LuaJIT 2.1. */
enum opcode {
    OP_ITERC = 69,
    OP_ITERN,
    OP_ISNEXT = 72,
    OP_FORI = 77,
    OP_JFORI,
    OP_FORL,
    OP_IFORL,
    OP_JFORL,
    OP_ITERL,
    OP_IITERL,
    OP_JITERL,
    OP_LOOP,
    OP_ILOOP,
    OP_JLOOP,
    OP_JMP
};

#define OPCODE 0xffU
#define OPERAND_A 0xff00U
#define TRACE_START 72 /* the offset in a trace of struct trace_start */

struct trace_start {
    uintptr_t at;
    uint32_t instruction; /* as it was before the patch */
};

/*
 * JLOOP also replaces returns and iterators, whose operands only the trace still has. While a LOOP
 * is half patched it names no trace, and is returned as it is.
 */
static uint32_t replaced(const struct lj_reader *reader, uintptr_t global, uintptr_t at,
                         uint32_t instruction)
{
    struct {
        uintptr_t at;
        uint32_t unused, length;
    } traces;
    struct trace_start start;
    uint32_t number = instruction >> 16;
    if (!global || !reader->vm->build.traces ||
        !lj_read(reader, &traces, global + reader->vm->build.traces, sizeof traces) ||
        number >= traces.length)
        return instruction;
    uintptr_t trace = lj_word(reader, traces.at + number * sizeof trace);
    return trace && lj_read(reader, &start, trace + TRACE_START, sizeof start) && start.at == at
               ? start.instruction
               : instruction;
}

/* A loop's jump gives way to a trace's number, but the loop's other jump says the same. */
static uint32_t plain_form(uint32_t instruction)
{
    switch (instruction & OPCODE) {
    case OP_ITERN:
        return (instruction & ~OPCODE) | OP_ITERC;
    case OP_ISNEXT:
        return (instruction & ~OPCODE) | OP_JMP;
    case OP_JFORI:
        return (instruction & ~OPCODE) | OP_FORI;
    case OP_FORL ... OP_JFORL:
        return (instruction & OPERAND_A) | OP_FORL;
    case OP_ITERL ... OP_JITERL:
        return (instruction & OPERAND_A) | OP_ITERL;
    case OP_LOOP ... OP_JLOOP:
        return (instruction & OPERAND_A) | OP_LOOP;
    default:
        return instruction;
    }
}

void swvi_lj_unpatch(const struct lj_reader *reader, uintptr_t global, uintptr_t from, void *code,
                     size_t count)
{
    uint8_t *bytes = code;
    for (size_t at = 0; at < count * LJ_INSTRUCTION; at += LJ_INSTRUCTION) {
        if (bytes[at] < OP_ITERN || bytes[at] > OP_JLOOP)
            continue;
        uint32_t instruction;
        memcpy(&instruction, bytes + at, sizeof instruction);
        if (bytes[at] == OP_JLOOP)
            instruction = replaced(reader, global, from + at, instruction);
        instruction = plain_form(instruction);
        memcpy(bytes + at, &instruction, sizeof instruction);
    }
}
