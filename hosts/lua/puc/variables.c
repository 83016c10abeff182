#include "hosts/lua/puc/variables.h"

#include "hosts/lua/puc/frames.h"

/* The most instructions that we look back over, from a call to the loading of its function. */
#define MAX_ARGUMENT_CODE 256
#define MAX_LOCALS 1024
#define MAX_CALLERS 8

struct caller {
    const struct reader *reader;
    const struct proto *proto;
};

struct local {
    uintptr_t name;
    int32_t first, end; /* the instructions in its scope */
};

static bool read_instruction(const struct caller *caller, int index, uint32_t *instruction)
{
    return index >= 0 &&
           peek(caller->reader, instruction, caller->proto->code + (size_t)index * 4, 4);
}

/* The name of the next local in scope at an instruction, or 0. Locals come in register order. */
static uintptr_t next_local(const struct caller *caller, int index, uint32_t *position)
{
    const __typeof__(caller->reader->layout->proto) *fields = &caller->reader->layout->proto;
    uintptr_t locals = word_at(caller->proto->bytes, fields->locals);
    uint32_t count = int_at(caller->proto->bytes, fields->local_count);
    while (*position < count && *position < MAX_LOCALS) {
        struct local local;
        if (!peek(caller->reader, &local, locals + (*position)++ * sizeof local, sizeof local) ||
            local.first > index)
            break;
        if (index < local.end)
            return local.name;
    }
    return 0;
}

static uintptr_t local_name(const struct caller *caller, uint32_t reg, int index)
{
    uint32_t position = 0;
    uintptr_t name = next_local(caller, index, &position);
    for (; name && reg; reg--)
        name = next_local(caller, index, &position);
    return name;
}

static uintptr_t upvalue_name(const struct caller *caller, size_t number)
{
    const __typeof__(caller->reader->layout->proto) *fields = &caller->reader->layout->proto;
    if (number >= int_at(caller->proto->bytes, fields->upvalue_count))
        return 0;
    return peek_word(caller->reader, word_at(caller->proto->bytes, fields->upvalues) +
                                         number * fields->upvalue_size);
}

static uintptr_t constant_string(const struct caller *caller, size_t number)
{
    const __typeof__(caller->reader->layout->proto) *fields = &caller->reader->layout->proto;
    uintptr_t at = word_at(caller->proto->bytes, fields->constants) + number * SLOT_SIZE;
    uint8_t value[SLOT_SIZE];
    if (number >= int_at(caller->proto->bytes, fields->constant_count) ||
        !peek(caller->reader, value, at, sizeof value))
        return 0;
    return is_string_tag(value[TAG_OFFSET] & TAG_MASK) ? word_at(value, 0) : 0;
}

/* In 5.1, a closure's upvalues are listed after it as instructions that seem to load register 0. */
static bool lists_upvalue(const struct caller *caller, int index, uint32_t instruction)
{
    const struct bytecode *format = &caller->reader->layout->bytecode;
    if (format->closure == NO_OPCODE)
        return false;
    for (int count = 0; count < MAX_ARGUMENT_CODE; count++) {
        if (opcode_of(format, instruction) != format->get_upvalue ||
            register_of(format, instruction) != 0 ||
            !read_instruction(caller, --index, &instruction))
            return false;
        if (opcode_of(format, instruction) == format->closure)
            return true;
    }
    return false;
}

static uint32_t operand_b(const struct bytecode *format, uint32_t instruction)
{
    return instruction >> format->b_shift & ((1U << format->operand_bits) - 1);
}

/* Whether an instruction loads a variable, or a variable's field, into the register. */
static bool begins_operand(const struct caller *caller, int index, uint32_t instruction,
                           uint32_t reg)
{
    const struct bytecode *format = &caller->reader->layout->bytecode;
    uint32_t opcode = opcode_of(format, instruction);
    if (register_of(format, instruction) != reg)
        return false;
    if (opcode == format->get_field || opcode == format->self)
        return operand_b(format, instruction) != reg;
    return opcode == format->move || opcode == format->get_global ||
           opcode == format->get_upvalue_field ||
           (opcode == format->get_upvalue && !lists_upvalue(caller, index, instruction));
}

/*
 * In `(a or b.c)()`, a jump may skip the load of c, so the code does not tell which was called.
 * Such a jump comes just before an operand, so the search ends at an operand that has none before
 * it.
 */
static bool is_bypassed(const struct caller *caller, int load, uint32_t instruction)
{
    const struct bytecode *format = &caller->reader->layout->bytecode;
    int bias = (int)(UINT32_MAX >> format->jump_shift >> 1);
    uint32_t reg = register_of(format, instruction);
    for (int index = load; index > load - MAX_ARGUMENT_CODE; index--) {
        bool begins = begins_operand(caller, index, instruction, reg);
        if (!read_instruction(caller, index - 1, &instruction))
            return index > 0;
        bool jumps = opcode_of(format, instruction) == format->jump;
        if (jumps ? index + (int)(instruction >> format->jump_shift) - bias == load + 1 : begins)
            return jumps;
    }
    return true;
}

/* The instruction before `index` that filled a temporary register, or -1. */
static int find_load(const struct caller *caller, int index, uint32_t reg, uint32_t *instruction)
{
    const struct bytecode *format = &caller->reader->layout->bytecode;
    for (int count = 0; count < MAX_ARGUMENT_CODE && read_instruction(caller, --index, instruction);
         count++) {
        uint32_t opcode = opcode_of(format, *instruction);
        if (register_of(format, *instruction) != reg || opcode == format->jump ||
            opcode == format->extra_argument ||
            (opcode >= format->first_flagged && opcode <= format->last_flagged) ||
            lists_upvalue(caller, index, *instruction))
            continue;
        return is_bypassed(caller, index, *instruction) ? -1 : index;
    }
    return -1;
}

/*
 * What an instruction loads: the variable or field named `key`. A field's table is in the register
 * or upvalue that `operand` numbers, as `owner` says.
 */
struct access {
    uintptr_t key;
    uint32_t operand;
    enum {
        OWNER_NONE,
        OWNER_REGISTER,
        OWNER_UPVALUE
    } owner;
};

static struct access decode(const struct caller *caller, int index, uint32_t instruction)
{
    const struct bytecode *format = &caller->reader->layout->bytecode;
    uint32_t opcode = opcode_of(format, instruction);
    uint32_t b = operand_b(format, instruction);
    struct access access = {.operand = b};
    if (opcode == format->move) {
        access.key = local_name(caller, b, index);
    } else if (opcode == format->get_upvalue) {
        access.key = upvalue_name(caller, b);
    } else if (opcode == format->get_global) {
        access.key = constant_string(caller, instruction >> format->c_shift);
    } else if (opcode == format->get_field || opcode == format->get_upvalue_field ||
               opcode == format->self) {
        uint32_t bit =
            opcode == format->self ? format->self_constant_bit : format->field_constant_bit;
        if ((instruction & bit) == bit)
            access.key = constant_string(caller, instruction >> format->c_shift & 0xff);
        access.owner = opcode == format->get_upvalue_field ? OWNER_UPVALUE : OWNER_REGISTER;
    }
    return access;
}

static uintptr_t owner_name(const struct caller *caller, int index, uint32_t instruction,
                            struct access access)
{
    if (access.owner == OWNER_NONE)
        return 0;
    if (access.owner == OWNER_UPVALUE)
        return upvalue_name(caller, access.operand);
    if (access.operand != register_of(&caller->reader->layout->bytecode, instruction))
        return local_name(caller, access.operand, index);
    int load = find_load(caller, index, access.operand, &instruction);
    return load < 0 ? 0 : decode(caller, load, instruction).key;
}

uint32_t swvi_puc_spell_call(const struct reader *reader, const struct proto *proto, uintptr_t pc,
                             struct swvi_name *name)
{
    const struct bytecode *format = &reader->layout->bytecode;
    struct caller caller = {reader, proto};
    uint32_t instruction;
    int index = swvi_puc_index(proto, pc);
    name->text[0] = '\0';
    if (!read_instruction(&caller, index, &instruction))
        return 0;
    index = find_load(&caller, index, register_of(format, instruction), &instruction);
    /* A C function that a call has just made, as in `zlib.deflate(9)(text)`. */
    bool made = index >= 0 && opcode_of(format, instruction) == format->call;
    if (made)
        index = find_load(&caller, index, register_of(format, instruction), &instruction);
    if (index < 0)
        return 0;
    struct access access = decode(&caller, index, instruction);
    uint32_t opcode = opcode_of(format, instruction);
    if (swvi_puc_append_string(reader, name, owner_name(&caller, index, instruction, access))) {
        if (strcmp(name->text, "_ENV") == 0)
            name->text[0] = '\0';
        else
            swvi_name_append(name, opcode == format->self ? ":" : ".");
    }
    if (!swvi_puc_append_string(reader, name, access.key))
        name->text[0] = '\0';
    else if (made)
        swvi_name_append(name, "()");
    bool is_parameter = opcode == format->move &&
                        access.operand < proto->bytes[reader->layout->proto.parameter_count];
    return (made ? SPELT_RESULT : 0) | (is_parameter ? SPELT_ALIAS : 0);
}

static bool holds(const struct naming *naming, uintptr_t slot)
{
    struct value value;
    return swvi_puc_value(naming->reader, slot, &value) && value.tag == TAG_CLOSURE &&
           value.bits == naming->function->closure;
}

/* The compiler's own variables, as "(for state)", begin with a parenthesis. */
static void remember_variable(const struct reader *reader, uintptr_t name, struct found_name *found)
{
    found->text.text[0] = '\0';
    if (swvi_puc_append_string(reader, &found->text, name) && found->text.text[0] == '(')
        found->text.text[0] = '\0';
    remember_name(reader, found);
}

/* A variable of a caller's function: an upvalue by its number, or else a local by its name. */
struct variable {
    uintptr_t proto, number;
    uintptr_t name;
};

static NOINLINE uintptr_t read_upvalue_name(const struct reader *reader, struct variable variable)
{
    const __typeof__(reader->layout->proto) *fields = &reader->layout->proto;
    uint32_t count;
    if (peek_byte(reader, variable.proto + TAG_OFFSET) != fields->tag ||
        !peek(reader, &count, variable.proto + fields->upvalue_count, sizeof count) ||
        variable.number >= count)
        return 0;
    return peek_word(reader, peek_word(reader, variable.proto + fields->upvalues) +
                                 variable.number * fields->upvalue_size);
}

static bool spell_variable(const struct reader *reader, struct variable variable,
                           struct found_name *found)
{
    if (!swv_walk_recall(reader->walk, variable.name ? variable.name : variable.proto,
                         swvi_memo_detail(MEMO_VARIABLE, variable.name ? 0 : 1 + variable.number),
                         &found->frame))
        remember_variable(
            reader, variable.name ? variable.name : read_upvalue_name(reader, variable), found);
    return found->frame.name;
}

static bool find_upvalue(const struct naming *naming, const struct function *function,
                         size_t *number)
{
    const struct reader *reader = naming->reader;
    const __typeof__(reader->layout->closure) *closure = &reader->layout->closure;
    uintptr_t upvalues[8];
    for (size_t at = 0, left; (left = function->upvalue_count - at); at += left) {
        left = left < ARRAY_LENGTH(upvalues) ? left : ARRAY_LENGTH(upvalues);
        if (!peek(reader, upvalues, function->closure + closure->upvalues + at * sizeof *upvalues,
                  left * sizeof *upvalues))
            return false;
        for (size_t i = 1; i < left; i++)
            __builtin_prefetch((const void *)(upvalues[i] + closure->upvalue_value));
        for (size_t i = 0; i < left; i++) {
            *number = at + i;
            if (upvalues[i] &&
                holds(naming, peek_word(reader, upvalues[i] + closure->upvalue_value)))
                return true;
        }
    }
    return false;
}

/* A call's locals lie under the function that it has called, whose slot is `end`. */
static NOINLINE bool may_have_local(const struct naming *naming, const struct call *call,
                                    uintptr_t end)
{
    uint8_t slots[8 * SLOT_SIZE];
    if (naming->reader->moving || end - call->base > (size_t)MAX_LOCALS * SLOT_SIZE)
        return true;
    for (uintptr_t at = call->base; at < end; at += sizeof slots) {
        size_t length = end - at < sizeof slots ? end - at : sizeof slots;
        if (!peek(naming->reader, slots, at, length))
            return true;
        for (size_t i = 0; i + SLOT_SIZE <= length; i += SLOT_SIZE)
            if (word_at(slots, i) == naming->function->closure)
                return true;
    }
    return false;
}

static NOINLINE uintptr_t find_local(const struct naming *naming, const struct call *call,
                                     const struct function *function)
{
    struct proto proto;
    const struct caller caller = {naming->reader, &proto};
    if (!swvi_puc_proto(naming->reader, function, call, &proto))
        return 0;
    int index = swvi_puc_index(&proto, call->saved_pc);
    size_t parameters = proto.bytes[naming->reader->layout->proto.parameter_count];
    uint32_t position = 0;
    uintptr_t name;
    for (size_t reg = 0; (name = next_local(&caller, index, &position)); reg++)
        if (reg >= parameters && holds(naming, call->base + reg * SLOT_SIZE))
            return name;
    return 0;
}

static bool find_variable(const struct naming *naming, const struct call *call, uintptr_t end,
                          struct variable *variable)
{
    struct function function;
    if (call->kind != CALL_LUA ||
        !swvi_puc_callee(naming->reader, naming->thread, call, false, &function) || function.is_c ||
        (function.wild && !swvi_puc_is_running(naming->reader, &function, call)))
        return false;
    variable->proto = function.body;
    variable->name = 0;
    return find_upvalue(naming, &function, &variable->number) ||
           (may_have_local(naming, call, end) &&
            (variable->name = find_local(naming, call, &function)));
}

/* Moves *call outward as it goes. `end` is the slot of the function that it has called, or 0. */
static bool search_callers(const struct naming *naming, struct call *call, uintptr_t end,
                           struct found_name *found)
{
    for (int count = 0; count < MAX_CALLERS && call->kind <= CALL_C; count++) {
        struct variable variable = {0};
        if (find_variable(naming, call, end, &variable) &&
            spell_variable(naming->reader, variable, found))
            return true;
        end = call->slot;
        swvi_puc_call(naming->reader, naming->thread, call->parent, call);
    }
    return false;
}

/* A coroutine's body is known to the thread that resumed it. */
static NOINLINE bool find_resumer(const struct naming *naming, struct thread *resumer)
{
    const struct reader *reader = naming->reader;
    for (int index = naming->index; index >= 0 && index < reader->depth; index++)
        if (swvi_puc_resumes(reader, index, swvi_puc_site(reader, index)))
            return swvi_puc_thread(reader, swvi_puc_state_at(reader, index + 1), false, resumer);
    return false;
}

bool swvi_puc_name_in_callers(const struct naming *naming, struct found_name *found)
{
    struct call call = *naming->parent;
    struct thread resumer;
    if (search_callers(naming, &call, naming->call->slot, found))
        return true;
    if (!find_resumer(naming, &resumer))
        return false;
    struct naming outer = *naming;
    outer.thread = &resumer;
    swvi_puc_call(naming->reader, &resumer, resumer.top_call, &call);
    return search_callers(&outer, &call, 0, found);
}
