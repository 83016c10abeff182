/*
 * An instruction, reduced to what it does to general registers, to memory and to the pc. Zydis does
 * the decoding, and nothing else here depends on it.
 */
#ifndef SWV_NATIVE_X86_64_DECODE_H
#define SWV_NATIVE_X86_64_DECODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_INSTRUCTION_BYTES 15
#define GENERAL_REGS 16

struct swvi_operand {
    enum {
        OPERAND_OTHER, /* nothing that is followed: part of a register, or a vector */
        OPERAND_REGISTER,
        OPERAND_NUMBER,
        OPERAND_MEMORY,  /* at reg + number */
        OPERAND_GLOBAL,  /* in memory at `number` */
        OPERAND_INDEXED, /* in memory, at an address that has an index register */
    } kind;
    uint8_t reg;   /* a DWARF number */
    uint16_t size; /* in bytes */
    int64_t number;
};

enum swvi_operation {
    DO_OTHER, /* gives unknown values to `clobbered`, and to `to` if that is memory */
    DO_MOVE,
    DO_ADDRESS, /* lea */
    DO_ADD,     /* of a number */
    DO_EXCHANGE,
    DO_PUSH,
    DO_POP,
    DO_LEAVE,
    DO_SYSTEM_CALL,
    DO_CALL, /* this and the next two go to `from` */
    DO_JUMP,
    DO_BRANCH,
    DO_RETURN, /* and then pops from.number bytes */
    DO_STOP    /* a trap, or anything else after which the next instruction does not run */
};

struct swvi_instruction {
    enum swvi_operation operation;
    uint8_t length;
    bool is_if_above;   /* ja, which is how a switch statement checks its bounds */
    uint16_t clobbered; /* a bit for each register that it writes */
    struct swvi_operand to, from;
};

/* Room for the decoder's own structures, which are too large for a handler's stack. */
struct swvi_decoder_memory {
    _Alignas(16) char bytes[1536];
};

/* Decodes the instruction that stands at pc. False if there is none. Signal-safe. */
bool swvi_decode(struct swvi_decoder_memory *memory, const uint8_t *bytes, size_t size,
                 uintptr_t pc, struct swvi_instruction *instruction);

#endif
