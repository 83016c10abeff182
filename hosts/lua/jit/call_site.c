#include "hosts/lua/jit/call_site.h"

#include "base/util.h"
#include "hosts/lua/jit/tables.h"
#include "hosts/lua/jit/variables.h"

#define MAX_INSTRUCTIONS_BACK 128
#define MAX_NAME_BYTES 8192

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
static bool local_name(const struct lj_reader *reader, const struct lj_function *function,
                       uint32_t position, unsigned slot, char name[SWVI_NAME_SIZE])
{
    struct lj_variables locals =
        lj_open_variables(reader, function, function->proto.local_names, MAX_NAME_BYTES);
    while (swvi_lj_next_local(&locals, name) && locals.born <= position)
        if (position - locals.born < locals.life && slot-- == 0)
            return name[0];
    return false;
}

static bool upvalue_name(const struct lj_reader *reader, const struct lj_function *function,
                         unsigned index, char name[SWVI_NAME_SIZE])
{
    struct lj_variables upvalues =
        lj_open_variables(reader, function, function->proto.upvalue_names, MAX_NAME_BYTES);
    for (unsigned i = 0; i <= index; i++)
        swvi_lj_next_upvalue(&upvalues, name);
    return name[0] != '\0';
}

/* An instruction, and its index in the function. */
struct place {
    uint32_t position;
    struct lj_instruction instruction;
};

static struct place place_of(const struct lj_frame *frame)
{
    return (struct place){.position =
                              (uint32_t)((frame->pc - frame->function.code) / LJ_INSTRUCTION) - 1};
}

static bool read_place(const struct lj_reader *reader, const struct lj_frame *frame,
                       struct place *place)
{
    return lj_read(reader, &place->instruction,
                   frame->function.code + place->position * LJ_INSTRUCTION, LJ_INSTRUCTION);
}

/* Moves from an instruction to the one before it that filled a temporary slot. */
static bool step_to_load(const struct lj_reader *reader, const struct lj_frame *caller,
                         unsigned slot, struct place *place)
{
    const struct lj_instruction *at = &place->instruction;
    /*
     * Arguments are built in higher slots, so the last instruction whose operand A is the slot
     * filled it. The exceptions are the operations on upvalues, whose A is not a destination.
     */
    for (int i = 0;
         i < MAX_INSTRUCTIONS_BACK && --place->position > 0 && read_place(reader, caller, place);
         i++)
        if (at->a == slot && (at->opcode < OP_SET_UPVALUE_FIRST || at->opcode > OP_CLOSE_UPVALUES))
            return true;
    return false;
}

/* Finds the instruction that loaded the function which a frame is calling. */
static bool find_last_load(const struct lj_reader *reader, const struct lj_frame *caller,
                           struct place *place)
{
    const struct lj_instruction *call = &place->instruction;
    *place = place_of(caller);
    return lj_has_pc(&caller->function, caller->pc) &&
           caller->pc > caller->function.code + LJ_INSTRUCTION &&
           read_place(reader, caller, place) && call->opcode >= OP_CALL_FIRST &&
           call->opcode <= OP_CALL_LAST && step_to_load(reader, caller, call->a, place);
}

/* Goes back through `a.b.c` to the variable. */
static struct lj_load trace_back(const struct lj_reader *reader, const struct lj_frame *caller,
                                 struct place place)
{
    struct lj_load load = {.slot = place.instruction.a};
    while (place.instruction.opcode == OP_GET_FIELD) {
        struct lj_instruction field = place.instruction;
        if (load.key_count == LJ_MAX_FIELDS)
            return load;
        load.keys[load.key_count++] = field.c;
        if (field.b != field.a)
            place.instruction = (struct lj_instruction){.opcode = OP_MOVE, .c = field.b};
        else if (!step_to_load(reader, caller, field.b, &place))
            return load;
    }
    load.variable = place.instruction;
    return load;
}

static uintptr_t key_of(const struct lj_reader *reader, const struct lj_frame *caller,
                        struct lj_instruction load)
{
    if (load.opcode != OP_GET_GLOBAL && load.opcode != OP_GET_FIELD)
        return 0;
    return lj_constant_at(reader, &caller->function.proto,
                          load.opcode == OP_GET_FIELD ? load.c : operand_d(load));
}

static bool spell(const struct lj_reader *reader, const struct lj_frame *caller, struct place place,
                  char name[SWVI_NAME_SIZE])
{
    unsigned d = operand_d(place.instruction);
    name[0] = '\0';
    if (place.instruction.opcode == OP_MOVE)
        return local_name(reader, &caller->function, place.position, d, name);
    if (place.instruction.opcode == OP_GET_UPVALUE)
        return upvalue_name(reader, &caller->function, d, name);
    return swvi_lj_append_string(reader, name, key_of(reader, caller, place.instruction));
}

/* The load is kept in place of the frame's evidence. */
static NOINLINE void describe_call(const struct lj_reader *reader, const struct lj_frame *caller,
                                   struct swvi_name *text, swv_vm_frame *frame)
{
    struct place place;
    *frame = (swv_vm_frame){.size = sizeof *frame};
    if (find_last_load(reader, caller, &place) && spell(reader, caller, place, text->text)) {
        struct lj_load load = trace_back(reader, caller, place);
        _Static_assert(sizeof load <= sizeof frame->evidence, "it fits");
        memcpy(&frame->evidence, &load, sizeof load);
        swvi_name_give(text, frame);
    }
    swv_walk_remember(reader->walk, frame);
}

NOINLINE const char *swvi_lj_find_load(const struct lj_reader *reader,
                                       const struct lj_frame *caller, struct lj_load *load,
                                       struct swvi_name *text)
{
    swv_vm_frame frame;
    frame.size = sizeof frame;
    if (!lj_has_pc(&caller->function, caller->pc))
        return NULL;
    uint64_t detail = swvi_hash(lj_shape(&caller->function.proto), caller->function.code);
    if (!swv_walk_recall(reader->walk, caller->pc, swvi_memo_detail(LJ_MEMO_CALL, detail), &frame))
        describe_call(reader, caller, text, &frame);
    memcpy(load, &frame.evidence, sizeof *load);
    return frame.name;
}

uintptr_t swvi_lj_called_key(const struct lj_reader *reader, const struct lj_frame *caller)
{
    struct place place;
    return find_last_load(reader, caller, &place) ? key_of(reader, caller, place.instruction) : 0;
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
        return swvi_lj_upvalue(reader, own, operand_d(load));
    if (!own || load.opcode != OP_GET_GLOBAL)
        return 0;
    uintptr_t environment = lj_reference(reader, own + LJ_OFFSET(reader, closure, environment));
    return swvi_lj_index(reader, lj_tagged(environment, LJ_TABLE), key_of(reader, caller, load));
}

uint64_t swvi_lj_loaded_value(const struct lj_reader *reader, const struct lj_frame *caller,
                              const struct lj_load *load, bool is_running)
{
    const struct lj_proto *proto = &caller->function.proto;
    uint64_t value = variable_value(reader, caller, load->variable);
    if (!load->key_count)
        return value;
    /* The collector keeps alive what a waiting frame holds. A table may be half resized. */
    struct lj_reader unsure = lj_unsure(reader);
    bool is_live = !is_running && !reader->moving && load->variable.opcode != OP_GET_GLOBAL;
    for (size_t i = load->key_count; value && i--; is_live = false)
        value = swvi_lj_index(is_live ? reader : &unsure, value,
                              lj_constant_at(reader, proto, load->keys[i]));
    if (value)
        return value;
    /* In `f():method()`, no variable holds the object, but it is the call's first argument. */
    return swvi_lj_index(&unsure, slot_value(reader, caller, load->slot + lj_frame_slots(reader)),
                         lj_constant_at(reader, proto, load->keys[0]));
}

uint64_t swvi_lj_callee(const struct lj_reader *reader, const struct lj_frame *caller,
                        unsigned slot)
{
    struct place place = place_of(caller);
    if (!step_to_load(reader, caller, slot, &place))
        return 0;
    struct lj_load load = trace_back(reader, caller, place);
    return swvi_lj_loaded_value(reader, caller, &load, true);
}
