#include "cfi/write.h"

#include "cfi/bytes.h"
#include "cfi/opcodes.h"

#define POINTER_INDIRECT 0x80
#define LONG_RECORD 0xffffffffU

/* The header fields of a CIE and its FDE: all but their instructions. */
struct heading {
    struct swvi_fde fde;
    uintptr_t personality, lsda;
    uint8_t personality_encoding, lsda_encoding;
    bool key_b; /* aarch64: return addresses are signed with the B key */
};

void swvi_put(struct swvi_byte_sink *out, const void *bytes, size_t length)
{
    if (out->data && bytes)
        memcpy(out->data + out->size, bytes, length);
    else if (out->data)
        memset(out->data + out->size, 0, length);
    out->size += length;
}

static void put_number(struct swvi_byte_sink *out, uint64_t value, size_t size)
{
    swvi_put(out, &value, size);
}

static void put_u8(struct swvi_byte_sink *out, unsigned value)
{
    put_number(out, value, 1);
}

static void put_uleb(struct swvi_byte_sink *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        put_u8(out, (value & 0x7f) | 0x80);
    put_u8(out, (unsigned)value);
}

static void put_sleb(struct swvi_byte_sink *out, int64_t value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        put_u8(out, (value & 0x7f) | 0x80);
    put_u8(out, value & 0x7f);
}

static size_t pointer_size(const struct swvi_byte_sink *out)
{
    return out->address ? 4 : 8;
}

static void put_code_pointer(struct swvi_byte_sink *out, uintptr_t pointer)
{
    put_number(out, out->address ? pointer - (out->address + out->size) : pointer,
               pointer_size(out));
}

static size_t open_record(struct swvi_byte_sink *out)
{
    put_number(out, 0, 4);
    return out->size - 4;
}

static void close_record(struct swvi_byte_sink *out, size_t record)
{
    swvi_put(out, NULL, -(out->size - record) % 8); /* CFA_NOP */
    put_number(&(struct swvi_byte_sink){.data = out->data, .size = record}, out->size - record - 4,
               4);
}

static size_t open_cie(struct swvi_byte_sink *out, const struct heading *heading)
{
    size_t cie = open_record(out);
    put_number(out, 0, 4);
    put_u8(out, 1);
    put_u8(out, 'z');
    if (heading->personality)
        swvi_put(out, "PL", 2);
    put_u8(out, 'R');
    if (heading->fde.signal)
        put_u8(out, 'S');
    if (heading->key_b)
        put_u8(out, 'B');
    put_u8(out, 0);
    put_uleb(out, heading->fde.code_align);
    put_sleb(out, heading->fde.data_align);
    put_u8(out, heading->fde.ra_column);
    put_uleb(out, heading->personality ? 11 : 1);
    if (heading->personality) {
        put_u8(out, heading->personality_encoding & POINTER_INDIRECT);
        put_number(out, heading->personality, 8);
        put_u8(out, heading->lsda_encoding & POINTER_INDIRECT);
    }
    put_u8(out, out->address ? POINTER_PC_RELATIVE | POINTER_S32 : POINTER_NATIVE);
    return cie;
}

/* Closes the CIE, too. */
static size_t open_fde(struct swvi_byte_sink *out, size_t cie, const struct heading *heading)
{
    close_record(out, cie);
    size_t fde = open_record(out);
    put_number(out, out->size - cie, 4);
    put_code_pointer(out, heading->fde.start);
    put_number(out, heading->fde.length, pointer_size(out));
    put_uleb(out, heading->personality ? 8 : 0);
    if (heading->personality)
        put_number(out, heading->lsda, 8);
    return fde;
}

static void put_cfa_expression(struct swvi_byte_sink *out, const struct swvi_rule *rule)
{
    put_u8(out, OP_BREG0 + rule->cfa.reg);
    put_sleb(out, rule->cfa.offset);
    if (rule->cfa.where != SWVI_AT_REG)
        return;
    put_u8(out, OP_DEREF);
    put_u8(out, OP_CONSTS);
    put_sleb(out, rule->cfa_addend);
    put_u8(out, OP_PLUS);
}

static void put_cfa(struct swvi_byte_sink *out, const struct swvi_rule *rule)
{
    if (rule->cfa.where == SWVI_IS_REG && rule->cfa.offset >= 0) {
        put_u8(out, CFA_DEF_CFA);
        put_uleb(out, rule->cfa.reg);
        put_uleb(out, (uint64_t)rule->cfa.offset);
        return;
    }
    struct swvi_byte_sink count = {0};
    put_cfa_expression(&count, rule);
    put_u8(out, CFA_DEF_CFA_EXPRESSION);
    put_uleb(out, count.size);
    put_cfa_expression(out, rule);
}

static void put_location(struct swvi_byte_sink *out, unsigned reg, struct swvi_location location)
{
    static const uint8_t opcodes[] = {[SWVI_SAME] = CFA_SAME_VALUE,
                                      [SWVI_UNDEFINED] = CFA_UNDEFINED,
                                      [SWVI_AT_CFA] = CFA_OFFSET_EXTENDED_SF,
                                      [SWVI_IS_CFA] = CFA_VAL_OFFSET_SF,
                                      [SWVI_IS_REG] = CFA_REGISTER};
    put_u8(out, opcodes[location.where]);
    put_uleb(out, reg);
    if (location.where == SWVI_AT_CFA || location.where == SWVI_IS_CFA)
        put_sleb(out, location.offset);
    else if (location.where == SWVI_IS_REG)
        put_uleb(out, location.reg);
}

size_t swvi_eh_write_rows(struct swvi_byte_sink *out, uintptr_t start, size_t length,
                          const swv_layout_row *rows, size_t count)
{
    struct heading heading = {.fde = {.start = start + rows->code_offset,
                                      .length = length - rows->code_offset,
                                      .code_align = 1,
                                      .data_align = 1,
                                      .ra_column = ARCH_RA}};
    size_t fde = open_fde(out, open_cie(out, &heading), &heading);
    struct swvi_rule before = {0}, rule;
    for (size_t i = 0; i < count; i++, before = rule) {
        swvi_rule_from_row(&rows[i], &rule);
        /* DWARF's one way to say that the caller cannot be found. */
        if (rule.flags & SWVI_RULE_SWITCHING)
            rule.regs[ARCH_RA] = (struct swvi_location){.where = SWVI_UNDEFINED};
        if (i) {
            put_u8(out, CFA_ADVANCE_LOC4);
            put_number(out, rows[i].code_offset - rows[i - 1].code_offset, 4);
        }
        put_cfa(out, &rule);
        for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++)
            if (memcmp(&rule.regs[reg], &before.regs[reg], sizeof *rule.regs) != 0)
                put_location(out, reg, rule.regs[reg]);
    }
    close_record(out, fde);
    return fde;
}

/* The contents of the record that holds a position, or ends at it. The section has been checked. */
static struct bytes record_around(const struct swvi_section *section, size_t position)
{
    struct bytes bytes = {.data = section->data, .end = section->size};
    for (;;) {
        uint64_t length = bytes_unsigned(&bytes, 4);
        if (length == LONG_RECORD)
            length = bytes_unsigned(&bytes, 8);
        if (bytes.at + length >= position || !bytes_skip(&bytes, length))
            return bytes;
    }
}

/* A stored zero means a null pointer, even in a pc-relative encoding. */
static uintptr_t read_pointer(struct bytes *bytes, uint8_t encoding, uintptr_t origin)
{
    struct bytes ahead = *bytes;
    uintptr_t pointer = bytes_pointer(bytes, encoding & ~POINTER_INDIRECT, origin);
    return bytes_formatted(&ahead, encoding) ? pointer : 0;
}

/* Reads the personality routine and the LSDA. Exceptions need them; our own parser skips them. */
static void read_handlers(const struct swvi_section *section, struct heading *heading)
{
    struct bytes cie = record_around(section, heading->fde.cie_program);
    bytes_skip(&cie, 4);
    uint8_t version = bytes_u8(&cie), lsda_encoding = POINTER_OMITTED;
    const char *letters = (const char *)cie.data + cie.at;
    bytes_skip(&cie, strlen(letters) + 1);
    bytes_uleb(&cie); /* the two alignments, the return address column, and the data's length */
    bytes_sleb(&cie);
    (void)(version == 1 ? bytes_u8(&cie) : bytes_uleb(&cie));
    bytes_uleb(&cie);
    for (; *letters; letters++) {
        if (*letters == 'P') {
            heading->personality_encoding = bytes_u8(&cie);
            heading->personality =
                read_pointer(&cie, heading->personality_encoding, section->address);
        } else if (*letters == 'L') {
            lsda_encoding = bytes_u8(&cie);
        } else if (*letters == 'R') {
            bytes_u8(&cie);
        } else if (*letters == 'B') {
            heading->key_b = true;
        }
    }
    if (lsda_encoding == POINTER_OMITTED)
        return;
    struct bytes fde = record_around(section, heading->fde.program);
    bytes_skip(&fde, 4);
    bytes_formatted(&fde, heading->fde.pointer_encoding);
    bytes_formatted(&fde, heading->fde.pointer_encoding);
    bytes_uleb(&fde);
    heading->lsda = read_pointer(&fde, lsda_encoding, section->address);
    heading->lsda_encoding = lsda_encoding;
}

/* Moves past an instruction's operands: numbers of these sizes, LEB128 ones, and blocks. */
static void skip_operands(struct bytes *code, uint8_t opcode)
{
    static const char *const operands[CFA_OPERAND_MASK + 1] = {[CFA_ADVANCE_LOC1] = "1",
                                                               [CFA_ADVANCE_LOC2] = "2",
                                                               [CFA_ADVANCE_LOC4] = "4",
                                                               [CFA_OFFSET_EXTENDED] = "LL",
                                                               [CFA_RESTORE_EXTENDED] = "L",
                                                               [CFA_UNDEFINED] = "L",
                                                               [CFA_SAME_VALUE] = "L",
                                                               [CFA_REGISTER] = "LL",
                                                               [CFA_DEF_CFA] = "LL",
                                                               [CFA_DEF_CFA_REGISTER] = "L",
                                                               [CFA_DEF_CFA_OFFSET] = "L",
                                                               [CFA_DEF_CFA_EXPRESSION] = "B",
                                                               [CFA_EXPRESSION] = "LB",
                                                               [CFA_OFFSET_EXTENDED_SF] = "LL",
                                                               [CFA_DEF_CFA_SF] = "LL",
                                                               [CFA_DEF_CFA_OFFSET_SF] = "L",
                                                               [CFA_VAL_OFFSET] = "LL",
                                                               [CFA_VAL_OFFSET_SF] = "LL",
                                                               [CFA_VAL_EXPRESSION] = "LB",
                                                               [CFA_GNU_ARGS_SIZE] = "L",
                                                               [CFA_GNU_NEGATIVE_OFFSET_EXTENDED] =
                                                                   "LL"};
    const char *kind = opcode <= CFA_OPERAND_MASK                   ? operands[opcode]
                       : (opcode & ~CFA_OPERAND_MASK) == CFA_OFFSET ? "L"
                                                                    : NULL;
    for (; kind && *kind; kind++) {
        uint64_t number = *kind == 'L' || *kind == 'B' ? bytes_uleb(code) : (uint64_t)(*kind - '0');
        if (*kind != 'L')
            bytes_skip(code, number);
    }
}

/* Copies instructions. One of them holds an address, which is written anew. */
static void put_program(struct swvi_byte_sink *out, const struct swvi_section *section,
                        uint8_t encoding, size_t start, size_t end)
{
    struct bytes code = {.data = section->data, .at = start, .end = end};
    while (bytes_left(&code)) {
        uint8_t opcode = bytes_u8(&code);
        if (opcode != CFA_SET_LOC) {
            skip_operands(&code, opcode);
            continue;
        }
        swvi_put(out, section->data + start, code.at - start);
        put_code_pointer(out, bytes_pointer(&code, encoding, section->address));
        start = code.at;
    }
    swvi_put(out, section->data + start, end - start);
}

size_t swvi_eh_write_copy(struct swvi_byte_sink *out, const struct swvi_section *section,
                          const struct swvi_fde *fde)
{
    struct heading heading = {.fde = *fde};
    read_handlers(section, &heading);
    if (out->address)
        heading.personality = 0;
    size_t cie = open_cie(out, &heading);
    put_program(out, section, fde->pointer_encoding, fde->cie_program, fde->cie_program_end);
    size_t record = open_fde(out, cie, &heading);
    put_program(out, section, fde->pointer_encoding, fde->program, fde->program_end);
    close_record(out, record);
    return record;
}
