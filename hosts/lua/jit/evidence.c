#include "hosts/lua/jit/evidence.h"

#include "base/util.h"
#include "hosts/lua/evidence.h"
#include "hosts/lua/jit/variables.h"

#define TYPE_FALSE 1
#define TYPE_TRUE 2
#define TYPE_INTEGER 13 /* only in a build that keeps integers apart, as all do on aarch64 */
#define NIL UINT64_MAX
#define MAX_NAME_BYTES 65536

/* The operation of each opcode, as swvi_evidence_add_operation spells it. */
static const char operations[] = "<<[[========        -#+-*/%+-*/%+-*/%^.";

enum {
    OP_LOAD_SHORT = 41,
    OP_LOAD_PRIMITIVE = 43, /* nil, false or true */
    OP_SET_UPVALUE_PRIMITIVE = 49,
    OP_GET_INDEX = 58
};

struct pass {
    const struct lj_reader *reader;
    swv_evidence *evidence;
    size_t items; /* counted before they are read */
};

/* Counts items that are about to be read. Returns false if there are now too many in all. */
static bool has_room(struct pass *pass, size_t items)
{
    return (pass->items += items) <= SWVI_EVIDENCE_ITEMS;
}

static void add_instruction(uint32_t instruction, swv_evidence *evidence)
{
    uint32_t opcode = instruction & 0xff, d = instruction >> 16;
    if (opcode < sizeof operations - 1)
        swvi_evidence_add_operation(evidence, operations[opcode]);
    else if ((opcode == OP_LOAD_PRIMITIVE || opcode == OP_SET_UPVALUE_PRIMITIVE) && d)
        swvi_evidence_add_operation(evidence, d == 1 ? 'f' : 't');
    else if (opcode == OP_LOAD_SHORT || opcode == OP_GET_INDEX)
        swvi_evidence_add_number(evidence, opcode == OP_LOAD_SHORT ? (int16_t)d : (uint8_t)d);
}

/*
 * The JIT compiler patches loops and returns, but none of the instructions that count here. The
 * header, which it patches most, is not read.
 */
static bool add_code(struct pass *pass, uintptr_t code, size_t length)
{
    uint32_t part[16];
    if (!has_room(pass, length))
        return true;
    for (size_t at = 1; at < length; at += ARRAY_LENGTH(part)) {
        size_t count = length - at < ARRAY_LENGTH(part) ? length - at : ARRAY_LENGTH(part);
        if (!lj_read(pass->reader, part, code + at * LJ_INSTRUCTION, count * LJ_INSTRUCTION))
            return false;
        for (size_t i = 0; i < count; i++)
            add_instruction(part[i], pass->evidence);
    }
    return true;
}

static void add_upvalues(struct pass *pass, const struct lj_function *function)
{
    const struct lj_proto *proto = &function->proto;
    char name[SWVI_NAME_SIZE];
    struct lj_variables list =
        lj_open_variables(pass->reader, function, proto->upvalue_names, MAX_NAME_BYTES);
    for (unsigned i = 0; i < proto->upvalue_count; i++) {
        swvi_lj_next_upvalue(&list, name);
        swvi_evidence_add_word(pass->evidence, name, strlen(name));
    }
}

static bool add_string(struct pass *pass, uintptr_t string)
{
    char text[SWVI_WORD_BYTES + 1];
    long length = swvi_lj_read_string(pass->reader, string, text, sizeof text);
    if (length >= 0)
        swvi_evidence_add_word(pass->evidence, text, (size_t)length);
    return length >= 0;
}

static bool add_value(struct pass *pass, uint64_t value)
{
    double number; /* what is no number reads as a NaN, which adds nothing */
    memcpy(&number, &value, sizeof number);
    if (~value >> 47 == TYPE_INTEGER)
        number = (int32_t)value;
    swvi_evidence_add_number(pass->evidence, number);
    if (~value >> 47 == TYPE_FALSE || ~value >> 47 == TYPE_TRUE)
        swvi_evidence_add_operation(pass->evidence, ~value >> 47 == TYPE_TRUE ? 't' : 'f');
    return !lj_object(value, LJ_STRING) || add_string(pass, lj_object(value, LJ_STRING));
}

static bool add_values(struct pass *pass, uintptr_t values, size_t count)
{
    uint64_t value;
    if (!has_room(pass, count))
        return true;
    for (size_t i = 0; i < count; i++)
        if (!lj_read(pass->reader, &value, values + i * LJ_SLOT, LJ_SLOT) ||
            !add_value(pass, lj_value(pass->reader, value)))
            return false;
    return true;
}

/* A constructor's constant fields are kept as a table, which is copied whenever it runs. */
static bool add_template(struct pass *pass, uintptr_t at)
{
    struct lj_table table;
    if (!lj_read_table(pass->reader, at, &table))
        return false;
    if (!has_room(pass, (size_t)table.node_mask + 1))
        return true;
    for (size_t i = 0; i <= table.node_mask; i++) {
        struct lj_node node;
        if (!lj_read_nodes(pass->reader, &node, table.nodes + i * sizeof node, 1))
            return false;
        /* The key of a nil may have been freed, and a key that is a number may be in no text. */
        if (node.value != NIL && (!add_value(pass, node.value) ||
                                  (lj_object(node.key, LJ_STRING) && !add_value(pass, node.key))))
            return false;
    }
    return add_values(pass, table.array, table.array_size);
}

/* Objects lie below proto->constants, and numbers from there up. */
static bool add_constants(struct pass *pass, const struct lj_proto *proto, uint32_t *children)
{
    for (size_t i = 1; i <= proto->constant_count && i <= UINT16_MAX + 1; i++) {
        uintptr_t object = lj_constant_at(pass->reader, proto, (unsigned)i - 1);
        uint8_t type = lj_type_of(pass->reader, object);
        if (!type)
            return false;
        *children += type == LJ_PROTO;
        if (has_room(pass, 1) && ((type == LJ_STRING && !add_string(pass, object)) ||
                                  (type == LJ_TABLE && !add_template(pass, object))))
            return false;
    }
    return add_values(pass, proto->constants, proto->number_count);
}

static bool gather(const struct lj_reader *reader, const struct lj_function *function,
                   swv_evidence *evidence)
{
    const struct lj_proto *proto = &function->proto;
    struct pass pass = {reader, evidence, 0};
    struct swvi_shape shape = {.last_line = (uint32_t)proto->first_line + proto->line_count,
                               .parameters = proto->parameter_count,
                               .is_vararg = proto->flags & LJ_PROTO_VARARG};
    if (!add_code(&pass, function->code, proto->code_length) ||
        !add_constants(&pass, proto, &shape.children))
        return false;
    add_upvalues(&pass, function);
    swvi_evidence_add_shape(evidence, shape);
    if (!has_room(&pass, 0))
        swvi_evidence_add_all(evidence);
    return true;
}

NOINLINE void swvi_lj_give_evidence(const struct lj_reader *reader,
                                    const struct lj_function *function, swv_evidence *evidence)
{
    if (!gather(reader, function, evidence))
        *evidence = (swv_evidence){{0}};
}
