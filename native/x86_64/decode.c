#include "native/x86_64/decode.h"

#include "base/arch.h"
#include "native/x86_64/zydis.h"

struct decoded {
    ZydisDecoderContext context;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
} __attribute__((may_alias));

_Static_assert(sizeof(struct decoded) <= sizeof(struct swvi_decoder_memory), "make more room");

static bool is_whole(ZydisRegister reg)
{
    return reg >= ZYDIS_REGISTER_RAX && reg <= ZYDIS_REGISTER_R15;
}

/* The DWARF number of the general register of which this is all or a part, or -1. */
static int general_number(ZydisRegister reg)
{
    static const uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    if (is_whole(reg))
        return numbers[reg - ZYDIS_REGISTER_RAX];
    if (reg >= ZYDIS_REGISTER_EAX && reg <= ZYDIS_REGISTER_R15D)
        return numbers[reg - ZYDIS_REGISTER_EAX];
    if (reg >= ZYDIS_REGISTER_AX && reg <= ZYDIS_REGISTER_R15W)
        return numbers[reg - ZYDIS_REGISTER_AX];
    if (reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_R15B)
        return numbers[reg - ZYDIS_REGISTER_AH];
    return reg >= ZYDIS_REGISTER_AL && reg <= ZYDIS_REGISTER_BL ? numbers[reg - ZYDIS_REGISTER_AL]
                                                                : -1;
}

static struct swvi_operand reduce_memory(const ZydisDecodedOperandMem *memory, uintptr_t next)
{
    struct swvi_operand reduced = {.number = memory->disp.value};
    if (memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS)
        return reduced;
    if (memory->index != ZYDIS_REGISTER_NONE) {
        reduced.kind = OPERAND_INDEXED;
    } else if (memory->base == ZYDIS_REGISTER_RIP) {
        reduced.kind = OPERAND_GLOBAL;
        reduced.number = (int64_t)(next + (uintptr_t)memory->disp.value);
    } else if (is_whole(memory->base)) {
        reduced.kind = OPERAND_MEMORY;
        reduced.reg = (uint8_t)general_number(memory->base);
    }
    return reduced;
}

static struct swvi_operand reduce(const ZydisDecodedOperand *operand, uintptr_t next)
{
    struct swvi_operand reduced = {0};
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        reduced = reduce_memory(&operand->mem, next);
    } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        reduced.kind = OPERAND_NUMBER;
        reduced.number = (int64_t)(operand->imm.value.u + (operand->imm.is_relative ? next : 0));
    } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && is_whole(operand->reg.value)) {
        reduced.kind = OPERAND_REGISTER;
        reduced.reg = (uint8_t)general_number(operand->reg.value);
    }
    reduced.size = operand->size / 8;
    return reduced;
}

/* For an instruction that works on whole words. */
static enum swvi_operation word_operation(ZydisMnemonic mnemonic)
{
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        return DO_MOVE;
    case ZYDIS_MNEMONIC_LEA:
        return DO_ADDRESS;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        return DO_ADD;
    case ZYDIS_MNEMONIC_XCHG:
        return DO_EXCHANGE;
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        return DO_PUSH;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
        return DO_POP;
    case ZYDIS_MNEMONIC_LEAVE:
        return DO_LEAVE;
    case ZYDIS_MNEMONIC_CALL:
        return DO_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return DO_JUMP;
    case ZYDIS_MNEMONIC_RET:
        return DO_RETURN;
    default:
        return DO_OTHER;
    }
}

static bool traps(const ZydisDecodedInstruction *instruction)
{
    ZydisMnemonic mnemonic = instruction->mnemonic;
    /* Two zero bytes are an instruction, but one that only padding holds. */
    bool is_padding = mnemonic == ZYDIS_MNEMONIC_ADD && instruction->length == 2 &&
                      !instruction->opcode && !instruction->raw.modrm.mod &&
                      !instruction->raw.modrm.reg && !instruction->raw.modrm.rm;
    return is_padding || mnemonic == ZYDIS_MNEMONIC_UD0 || mnemonic == ZYDIS_MNEMONIC_UD1 ||
           mnemonic == ZYDIS_MNEMONIC_UD2 || instruction->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED ||
           instruction->meta.category == ZYDIS_CATEGORY_INTERRUPT ||
           instruction->meta.category == ZYDIS_CATEGORY_IO ||
           instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
}

static enum swvi_operation operation_of(const ZydisDecodedInstruction *instruction, bool sets_pc)
{
    if (traps(instruction))
        return DO_STOP;
    if (instruction->mnemonic == ZYDIS_MNEMONIC_SYSCALL)
        return DO_SYSTEM_CALL;
    if (instruction->meta.category == ZYDIS_CATEGORY_COND_BR &&
        instruction->attributes & ZYDIS_ATTRIB_IS_RELATIVE)
        return DO_BRANCH;
    enum swvi_operation operation =
        instruction->operand_width == 64 ? word_operation(instruction->mnemonic) : DO_OTHER;
    return operation == DO_OTHER && sets_pc ? DO_STOP : operation;
}

/* Notes all that the instruction writes, also what it does not name. True if that includes pc. */
static bool note_writes(const struct decoded *decoded, uintptr_t next, struct swvi_instruction *out)
{
    bool sets_pc = false;
    for (unsigned i = 0; i < decoded->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            out->to = reduce(operand, next);
        } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            int reg = general_number(operand->reg.value);
            out->clobbered |= reg < 0 ? 0 : 1U << reg;
            sets_pc |= operand->reg.value == ZYDIS_REGISTER_RIP;
        }
    }
    return sets_pc;
}

bool swvi_decode(struct swvi_decoder_memory *memory, const uint8_t *bytes, size_t size,
                 uintptr_t pc, struct swvi_instruction *out)
{
    struct decoded *decoded = (struct decoded *)memory;
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    if (!ZYAN_SUCCESS(swvi_zydis.decode_instruction(&swvi_zydis.decoder, &decoded->context, bytes,
                                                    size, &decoded->instruction)) ||
        (instruction->operand_count && !ZYAN_SUCCESS(swvi_zydis.decode_operands(
                                           &swvi_zydis.decoder, &decoded->context, instruction,
                                           decoded->operands, instruction->operand_count))))
        return false;
    uintptr_t next = pc + instruction->length;
    *out = (struct swvi_instruction){.length = instruction->length,
                                     .is_if_above = instruction->mnemonic == ZYDIS_MNEMONIC_JNBE};
    out->operation = operation_of(instruction, note_writes(decoded, next, out));
    if (out->operation == DO_OTHER)
        return true;

    unsigned named = instruction->operand_count_visible;
    struct swvi_operand first = {.size = sizeof(uintptr_t)};
    if (named)
        first = reduce(&decoded->operands[0], next);
    out->to = first;
    out->from = named > 1 ? reduce(&decoded->operands[1], next) : first;
    if (out->operation == DO_ADD && out->from.kind != OPERAND_NUMBER)
        out->operation = DO_OTHER;
    else if (instruction->mnemonic == ZYDIS_MNEMONIC_SUB)
        out->from.number = -out->from.number;
    return true;
}
