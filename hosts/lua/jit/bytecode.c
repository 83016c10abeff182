#include "hosts/lua/jit/bytecode.h"

#include <string.h>

#include "hosts/lua/jit/route.h"
#include "hosts/lua/jit/traces.h"

#define OPCODE 0xffU
#define OPERAND_A 0xff00U

/*
 * JLOOP also replaces returns and iterators, whose operands only the trace still has. The compiler
 * patches before the trace is an object with a type, so the type is not checked. While a LOOP is
 * half patched it names no trace, and is returned as it is.
 */
static uint32_t replaced(const struct lj_reader *reader, uintptr_t global, uint32_t jump)
{
    uintptr_t trace = swvi_lj_trace_at(reader, global, jump >> 16);
    uint32_t instruction;
    return trace && lj_read(reader, &instruction,
                            trace + LJ_OFFSET(reader, trace, start_instruction), sizeof instruction)
               ? instruction
               : jump;
}

/* A loop's jump gives way to a trace's number, but the loop's other jump says the same. */
static uint32_t plain_form(uint32_t instruction)
{
    switch (instruction & OPCODE) {
    case BC_ITERN:
        return (instruction & ~OPCODE) | BC_ITERC;
    case BC_ISNEXT:
        return (instruction & ~OPCODE) | BC_JMP;
    case BC_JFORI:
        return (instruction & ~OPCODE) | BC_FORI;
    case BC_FORL ... BC_JFORL:
        return (instruction & OPERAND_A) | BC_FORL;
    case BC_ITERL ... BC_JITERL:
        return (instruction & OPERAND_A) | BC_ITERL;
    case BC_LOOP ... BC_JLOOP:
        return (instruction & OPERAND_A) | BC_LOOP;
    default:
        return instruction;
    }
}

void swvi_lj_unpatch(const struct lj_reader *reader, uintptr_t global, void *code, size_t count)
{
    uint8_t *bytes = code;
    for (size_t at = 0; at < count * LJ_INSTRUCTION; at += LJ_INSTRUCTION) {
        if (bytes[at] < BC_ITERN || bytes[at] > BC_JLOOP)
            continue;
        uint32_t instruction;
        memcpy(&instruction, bytes + at, sizeof instruction);
        if (bytes[at] == BC_JLOOP)
            instruction = replaced(reader, global, instruction);
        instruction = plain_form(instruction);
        memcpy(bytes + at, &instruction, sizeof instruction);
    }
}
