/*
 * Names a function by the bytecode that loaded it for the call. LuaJIT keeps no record of tail
 * calls, so that may have been another function: a variable is believed only if it holds this one.
 */
#include <string.h>

#include "hosts/luajit/names.h"

#define MAX_INSTRUCTIONS_BACK 128
#define MAX_NAME_BYTES_SEARCHED 8192
#define MAX_COLLISIONS 16
#define UPVALUE_POINTER 32
#define FIRST_NAME_BYTE 7 /* lower ones stand for the hidden variables of loops */

/* The opcodes that have had these numbers in every 2.1. Calibration checks those that name. */
enum opcode {
    OP_MOVE = 18,
    OP_GET_UPVALUE = 45,
    OP_SET_UPVALUE_FIRST = 46,
    OP_CLOSE_UPVALUES = 50,
    OP_GET_GLOBAL = 54,
    OP_GET_FIELD = 57,
    OP_CALL_FIRST = 65,
    OP_CALL_LAST = 66
};

struct instruction {
    uint8_t opcode, a, c, b;
};

static unsigned operand_d(struct instruction instruction)
{
    return (unsigned)instruction.b << 8 | instruction.c;
}

/* A prototype's variable names, a byte at a time. Past an error it gives zeros. */
struct bytes {
    const struct lj_reader *reader;
    uintptr_t at, end, held;
    uint8_t buffer[32];
};

static uint8_t next_byte(struct bytes *bytes)
{
    /* An aligned block never crosses into another page. */
    uintptr_t block = bytes->at & ~(sizeof bytes->buffer - 1);
    if (bytes->at >= bytes->end || (block != bytes->held && !lj_read(bytes->reader, bytes->buffer,
                                                                     block, sizeof bytes->buffer)))
        return 0;
    bytes->held = block;
    return bytes->buffer[bytes->at++ - block];
}

static struct bytes open_bytes(const struct lj_reader *reader, uintptr_t at)
{
    return (struct bytes){.reader = reader, .at = at, .end = at ? at + MAX_NAME_BYTES_SEARCHED : 0};
}

static uint32_t next_number(struct bytes *bytes)
{
    uint32_t number = 0;
    for (unsigned shift = 0; shift < 32; shift += 7) {
        uint8_t byte = next_byte(bytes);
        number |= (uint32_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return number;
}

static void next_text(struct bytes *bytes, char *text, size_t size)
{
    size_t length = 0;
    for (uint8_t byte; (byte = next_byte(bytes));) {
        if (length < size - 1)
            text[length++] = (char)byte;
    }
    text[length] = '\0';
}

/* The nth variable that is alive at an instruction is the one in slot n. */
static bool local_name(const struct lj_reader *reader, const struct lj_proto *proto,
                       uint32_t position, unsigned slot, char name[LJ_NAME_SIZE])
{
    struct bytes bytes = open_bytes(reader, proto->local_names);
    uint32_t born = 0;
    for (uint8_t first; (first = next_byte(&bytes));) {
        name[0] = (char)first;
        if (first >= FIRST_NAME_BYTE)
            next_text(&bytes, name + 1, LJ_NAME_SIZE - 1);
        born += next_number(&bytes);
        if (born > position)
            break;
        if (position - born < next_number(&bytes) && slot-- == 0)
            return first >= FIRST_NAME_BYTE;
    }
    return false;
}

static bool upvalue_name(const struct lj_reader *reader, const struct lj_proto *proto,
                         unsigned index, char name[LJ_NAME_SIZE])
{
    struct bytes bytes = open_bytes(reader, proto->upvalue_names);
    for (unsigned i = 0; i <= index; i++)
        next_text(&bytes, name, LJ_NAME_SIZE);
    return name[0] != '\0';
}

static uintptr_t constant(const struct lj_reader *reader, const struct lj_proto *proto,
                          unsigned index)
{
    return index < proto->constant_count
               ? lj_word(reader, proto->constants - (index + 1) * sizeof(uintptr_t))
               : 0;
}

static uint64_t upvalue(const struct lj_reader *reader, uintptr_t closure, unsigned index)
{
    uintptr_t cell = lj_word(reader, closure + sizeof(struct lj_closure) + index * sizeof cell);
    return lj_word(reader, lj_word(reader, cell + UPVALUE_POINTER));
}

/* 0 if the environment itself lacks it: then it came through a metatable. */
static uint64_t global(const struct lj_reader *reader, uintptr_t closure, uintptr_t name)
{
    struct lj_table table;
    struct lj_string string;
    uintptr_t environment = lj_word(reader, closure + offsetof(struct lj_closure, environment));
    if (!lj_read(reader, &table, environment, sizeof table) ||
        !lj_read(reader, &string, name, sizeof string))
        return 0;
    struct lj_node node = {.next = table.nodes + (string.id & table.node_mask) * sizeof node};
    for (int i = 0; i < MAX_COLLISIONS && node.next; i++) {
        if (!lj_read(reader, &node, node.next, sizeof node))
            break;
        if (node.key == lj_tagged(name, LJ_STRING))
            return node.value;
    }
    return 0;
}

/* Finds the instruction that filled the slot of the call before pc. */
static bool find_load(const struct lj_reader *reader, const struct lj_frame *caller,
                      struct instruction *load, uint32_t *position)
{
    uintptr_t code = caller->function.code, at = caller->pc - LJ_INSTRUCTION;
    struct instruction call;
    if (at <= code || !lj_read(reader, &call, at, sizeof call) || call.opcode < OP_CALL_FIRST ||
        call.opcode > OP_CALL_LAST)
        return false;
    /* Arguments are built in higher slots; only operations on upvalues use A for something else. */
    for (int i = 0; i < MAX_INSTRUCTIONS_BACK && (at -= LJ_INSTRUCTION) > code; i++) {
        if (!lj_read(reader, load, at, sizeof *load))
            break;
        if (load->a == call.a &&
            (load->opcode < OP_SET_UPVALUE_FIRST || load->opcode > OP_CLOSE_UPVALUES)) {
            *position = (uint32_t)((at - code) / LJ_INSTRUCTION);
            return true;
        }
    }
    return false;
}

bool swvi_lj_call_site_name(const struct lj_reader *reader, const struct lj_frame *caller,
                            uintptr_t closure, char name[LJ_NAME_SIZE])
{
    struct instruction load;
    uint32_t position;
    if (!lj_has_pc(&caller->function, caller->pc) || !find_load(reader, caller, &load, &position))
        return false;

    const struct lj_proto *proto = &caller->function.proto;
    uintptr_t own = caller->function.closure;
    uint64_t callee = lj_tagged(closure, LJ_FUNCTION);
    unsigned d = operand_d(load);
    switch (load.opcode) {
    case OP_MOVE:
        return caller->base && lj_word(reader, caller->base + d * LJ_SLOT) == callee &&
               local_name(reader, proto, position, d, name);
    case OP_GET_UPVALUE:
        return own && upvalue(reader, own, d) == callee && upvalue_name(reader, proto, d, name);
    case OP_GET_GLOBAL: {
        uintptr_t key = constant(reader, proto, d);
        uint64_t value = own ? global(reader, own, key) : 0;
        return (!value || value == callee) &&
               swvi_lj_read_string(reader, key, name, LJ_NAME_SIZE) > 0;
    }
    case OP_GET_FIELD:
        return swvi_lj_read_string(reader, constant(reader, proto, load.c), name, LJ_NAME_SIZE) > 0;
    default:
        return false;
    }
}
