#include "hosts/lua/puc/evidence.h"

#include "base/util.h"
#include "hosts/lua/evidence.h"

#define TAG_BOOLEAN 1 /* from 5.4, false */
#define TAG_TRUE 17
#define TAG_NUMBER 3
#define TAG_OTHER_NUMBER 19 /* an integer in 5.3, and a float from 5.4 */

/*
 * The operation of each opcode, as swvi_evidence_add_operation spells it. A `b` loads the boolean
 * in operand B. From 5.4, arithmetic is followed by an `m`, whose operand C names its metamethod:
 * that tells x - 1 from x + -1, which the first opcode does not.
 */
static const char operations_51[] = "  b         +-*/%^- #. =<[";
static const char operations_52[] = "   b         +-*/%^- #. =<[";
static const char operations_53[] = "   b         +-*%^/\\&|~{}-~ #. =<[";
static const char operations_54[] =
    "     f t                                      mmm-~ #.   =<[==<[<[";
static const char metamethods_54[] = "      +-*%^/\\&|~{}";

/* The opcodes that hold a number from 5.4 on. */
enum {
    OP_LOAD_INTEGER = 1,
    OP_LOAD_FLOAT = 2,
    OP_GET_INDEX = 13,
    OP_SET_INDEX = 17,
    OP_METAMETHOD_IMMEDIATE = 47,
    OP_COMPARE_IMMEDIATE_FIRST = 61,
    OP_COMPARE_IMMEDIATE_LAST = 65
};

#define ENTRY(table, index) ((index) < sizeof(table) - 1 ? (table)[index] : ' ')

static void add_instruction_54(uint32_t instruction, swv_evidence *evidence)
{
    uint32_t opcode = instruction & 0x7f, b = instruction >> 16 & 0xff, c = instruction >> 24;
    int operation = ENTRY(operations_54, opcode);
    swvi_evidence_add_operation(evidence,
                                (char)(operation == 'm' ? ENTRY(metamethods_54, c) : operation));
    if (opcode == OP_LOAD_INTEGER || opcode == OP_LOAD_FLOAT)
        swvi_evidence_add_number(evidence, (int)(instruction >> 15) - 0xffff);
    else if (opcode == OP_GET_INDEX || opcode == OP_SET_INDEX)
        swvi_evidence_add_number(evidence, opcode == OP_GET_INDEX ? c : b);
    else if (opcode == OP_METAMETHOD_IMMEDIATE ||
             (opcode >= OP_COMPARE_IMMEDIATE_FIRST && opcode <= OP_COMPARE_IMMEDIATE_LAST))
        swvi_evidence_add_number(evidence, (int)b - 0x7f);
}

static void add_instruction(unsigned version, uint32_t instruction, swv_evidence *evidence)
{
    if (version >= 504) {
        add_instruction_54(instruction, evidence);
        return;
    }
    uint32_t opcode = instruction & 0x3f;
    int operation = version == 501   ? ENTRY(operations_51, opcode)
                    : version == 502 ? ENTRY(operations_52, opcode)
                                     : ENTRY(operations_53, opcode);
    if (operation == 'b')
        operation = instruction >> 23 ? 't' : 'f';
    swvi_evidence_add_operation(evidence, (char)operation);
}

static bool add_code(const struct reader *reader, const struct proto *proto, swv_evidence *evidence)
{
    uint32_t part[16];
    for (size_t at = 0; at < proto->code_count; at += ARRAY_LENGTH(part)) {
        size_t left = proto->code_count - at;
        size_t count = left < ARRAY_LENGTH(part) ? left : ARRAY_LENGTH(part);
        if (!peek(reader, part, proto->code + at * sizeof *part, count * sizeof *part))
            return false;
        for (size_t i = 0; i < count; i++)
            add_instruction(reader->layout->version, part[i], evidence);
    }
    return true;
}

static bool add_string(const struct reader *reader, uintptr_t at, swv_evidence *evidence)
{
    struct string string;
    char text[SWVI_WORD_BYTES];
    if (!swvi_puc_string(reader, at, false, &string))
        return false;
    size_t length = string.length < sizeof text ? string.length : sizeof text;
    if (length && !peek(reader, text, string.text, length))
        return false;
    swvi_evidence_add_word(evidence, text, length);
    return true;
}

/* Each record begins with the upvalue's name. */
static bool add_upvalues(const struct reader *reader, uintptr_t records, size_t count,
                         swv_evidence *evidence)
{
    size_t size = reader->layout->proto.upvalue_size;
    for (size_t i = 0; i < count; i++)
        if (!add_string(reader, peek_word(reader, records + i * size), evidence))
            return false;
    return true;
}

static bool add_constants(const struct reader *reader, uintptr_t constants, size_t count,
                          swv_evidence *evidence)
{
    bool is_new = reader->layout->version >= 504;
    unsigned integer_tag = is_new ? TAG_NUMBER : TAG_OTHER_NUMBER;
    for (size_t i = 0; i < count; i++) {
        uint8_t value[SLOT_SIZE];
        double number;
        if (!peek(reader, value, constants + i * SLOT_SIZE, sizeof value))
            return false;
        unsigned tag = value[TAG_OFFSET] & TAG_MASK;
        memcpy(&number, value, sizeof number);
        if (tag == TAG_NUMBER || tag == TAG_OTHER_NUMBER)
            swvi_evidence_add_number(
                evidence, tag == integer_tag ? (double)(intptr_t)word_at(value, 0) : number);
        else if (tag == TAG_BOOLEAN || tag == TAG_TRUE)
            swvi_evidence_add_operation(
                evidence, (is_new ? tag == TAG_TRUE : int_at(value, 0) != 0) ? 't' : 'f');
        else if (is_string_tag(tag) && !add_string(reader, word_at(value, 0), evidence))
            return false;
    }
    return true;
}

/* In every version, the byte after the count of parameters says whether `...` follows them. */
static struct swvi_shape shape_of(const struct layout *layout, const struct proto *proto)
{
    return (struct swvi_shape){.last_line = int_at(proto->bytes, layout->proto.last_line),
                               .parameters = proto->bytes[layout->proto.parameter_count],
                               .children = int_at(proto->bytes, layout->proto.child_count),
                               .is_vararg = proto->bytes[layout->proto.parameter_count + 1] & 3};
}

static bool gather(const struct reader *reader, const struct proto *proto, swv_evidence *evidence)
{
    const __typeof__(reader->layout->proto) *fields = &reader->layout->proto;
    const uint8_t *bytes = proto->bytes;
    size_t upvalues = int_at(bytes, fields->upvalue_count);
    size_t constants = int_at(bytes, fields->constant_count);
    swvi_evidence_add_shape(evidence, shape_of(reader->layout, proto));
    if (proto->code_count + upvalues + constants > SWVI_EVIDENCE_ITEMS) {
        swvi_evidence_add_all(evidence);
        return true;
    }
    return add_code(reader, proto, evidence) &&
           add_upvalues(reader, word_at(bytes, fields->upvalues), upvalues, evidence) &&
           add_constants(reader, word_at(bytes, fields->constants), constants, evidence);
}

void swvi_puc_give_evidence(const struct reader *reader, const struct proto *proto,
                            swv_evidence *evidence)
{
    if (!gather(reader, proto, evidence))
        *evidence = (swv_evidence){{0}};
}
