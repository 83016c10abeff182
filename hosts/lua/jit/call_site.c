#include "hosts/lua/jit/call_site.h"

#include "hosts/lua/jit/tables.h"
#include "hosts/lua/jit/variables.h"

#define MAX_INSTRUCTIONS_BACK 128
#define MAX_NAME_BYTES 8192
#define MAX_FIELDS 4 /* in a.b.c.d.e() */
#define UPVALUE_POINTER 32

/*
 * These opcodes have had the same numbers in every LuaJIT 2.1. Calibration checks the four that
 * load a named function.
 */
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

static unsigned operand_d(struct lj_instruction instruction)
{
    return (unsigned)instruction.b << 8 | instruction.c;
}

/* The nth variable that is alive at an instruction is the one in slot n. */
static bool local_name(const struct lj_reader *reader, const struct lj_proto *proto,
                       uint32_t position, unsigned slot, char name[SWVI_NAME_SIZE])
{
    struct lj_variables locals = lj_open_variables(reader, proto->local_names, MAX_NAME_BYTES);
    while (swvi_lj_next_local(&locals, name) && locals.born <= position)
        if (position - locals.born < locals.life && slot-- == 0)
            return name[0];
    return false;
}

static bool upvalue_name(const struct lj_reader *reader, const struct lj_proto *proto,
                         unsigned index, char name[SWVI_NAME_SIZE])
{
    struct lj_variables upvalues = lj_open_variables(reader, proto->upvalue_names, MAX_NAME_BYTES);
    for (unsigned i = 0; i <= index; i++)
        swvi_lj_next_upvalue(&upvalues, name);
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
    return lj_slot(reader, lj_word(reader, cell + UPVALUE_POINTER));
}

/* Moves from an instruction to the one before it that filled a temporary slot. */
static bool step_to_load(const struct lj_reader *reader, const struct lj_frame *caller,
                         unsigned slot, struct lj_load *load)
{
    struct lj_instruction *at = &load->instruction;
    /*
     * Arguments are built in higher slots, so the last instruction whose operand A is the slot
     * filled it. The exceptions are the operations on upvalues, whose A is not a destination.
     */
    for (int i = 0; i < MAX_INSTRUCTIONS_BACK && --load->position > 0; i++) {
        if (!lj_read(reader, at, caller->function.code + load->position * LJ_INSTRUCTION,
                     sizeof *at))
            break;
        if (at->a == slot && (at->opcode < OP_SET_UPVALUE_FIRST || at->opcode > OP_CLOSE_UPVALUES))
            return true;
    }
    return false;
}

bool swvi_lj_find_load(const struct lj_reader *reader, const struct lj_frame *caller,
                       struct lj_load *load, char name[SWVI_NAME_SIZE])
{
    const struct lj_proto *proto = &caller->function.proto;
    uintptr_t at = caller->pc - LJ_INSTRUCTION;
    struct lj_instruction call;
    load->position = (uint32_t)((at - caller->function.code) / LJ_INSTRUCTION);
    if (!lj_has_pc(&caller->function, caller->pc) || at <= caller->function.code ||
        !lj_read(reader, &call, at, sizeof call) || call.opcode < OP_CALL_FIRST ||
        call.opcode > OP_CALL_LAST || !step_to_load(reader, caller, call.a, load))
        return false;
    unsigned d = operand_d(load->instruction);
    load->from_table = load->instruction.opcode >= OP_GET_GLOBAL;
    name[0] = '\0';
    switch (load->instruction.opcode) {
    case OP_MOVE:
        return local_name(reader, proto, load->position, d, name);
    case OP_GET_UPVALUE:
        return upvalue_name(reader, proto, d, name);
    case OP_GET_GLOBAL:
        return swvi_lj_append_string(reader, name, constant(reader, proto, d));
    case OP_GET_FIELD:
        return swvi_lj_append_string(reader, name, constant(reader, proto, load->instruction.c));
    default:
        return false;
    }
}

static uint64_t slot_value(const struct lj_reader *reader, const struct lj_frame *frame,
                           unsigned slot)
{
    return frame->base ? lj_slot(reader, frame->base + slot * LJ_SLOT) : 0;
}

/* What a local, an upvalue or a global holds now, or 0. */
static uint64_t variable_value(const struct lj_reader *reader, const struct lj_frame *caller,
                               struct lj_instruction load)
{
    uintptr_t own = caller->function.closure;
    if (load.opcode == OP_MOVE)
        return slot_value(reader, caller, operand_d(load));
    if (own && load.opcode == OP_GET_UPVALUE)
        return upvalue(reader, own, operand_d(load));
    if (!own || load.opcode != OP_GET_GLOBAL)
        return 0;
    uintptr_t environment = lj_word(reader, own + offsetof(struct lj_closure, environment));
    return swvi_lj_index(reader, lj_tagged(environment, LJ_TABLE),
                         constant(reader, &caller->function.proto, operand_d(load)));
}

/* Goes back through `a.b.c` to the variable, and then forward through its fields. */
static uint64_t field_value(const struct lj_reader *reader, const struct lj_frame *caller,
                            struct lj_load load)
{
    uint8_t keys[MAX_FIELDS];
    size_t count = 0;
    while (load.instruction.opcode == OP_GET_FIELD) {
        struct lj_instruction field = load.instruction;
        if (count == MAX_FIELDS)
            return 0;
        keys[count++] = field.c;
        if (field.b != field.a)
            load.instruction = (struct lj_instruction){.opcode = OP_MOVE, .c = field.b};
        else if (!step_to_load(reader, caller, field.b, &load))
            return 0;
    }
    uint64_t value = variable_value(reader, caller, load.instruction);
    while (value && count)
        value =
            swvi_lj_index(reader, value, constant(reader, &caller->function.proto, keys[--count]));
    return value;
}

uint64_t swvi_lj_loaded_value(const struct lj_reader *reader, const struct lj_frame *caller,
                              struct lj_load load)
{
    if (!load.from_table)
        return variable_value(reader, caller, load.instruction);
    /* A trace does not keep the slots up to date, and a table may be half resized. */
    struct lj_reader unsure = lj_unsure(reader);
    struct lj_instruction last = load.instruction;
    uint64_t value = field_value(&unsure, caller, load);
    if (value || last.opcode != OP_GET_FIELD)
        return value;
    /* In `f():method()`, no variable holds the object, but it is the call's first argument. */
    return swvi_lj_index(&unsure, slot_value(reader, caller, last.a + 2U),
                         constant(reader, &caller->function.proto, last.c));
}

uint64_t swvi_lj_callee(const struct lj_reader *reader, const struct lj_frame *caller,
                        unsigned slot)
{
    uintptr_t done = (caller->pc - caller->function.code) / LJ_INSTRUCTION;
    struct lj_load load = {.position = (uint32_t)done - 1};
    if (!step_to_load(reader, caller, slot, &load))
        return 0;
    load.from_table = load.instruction.opcode >= OP_GET_GLOBAL;
    return swvi_lj_loaded_value(reader, caller, load);
}
