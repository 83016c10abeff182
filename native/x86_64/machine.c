#include "native/x86_64/machine.h"

#include "base/arch.h"

#define WORD 8

/* No frame is this large, and sums of such offsets cannot overflow. */
#define MAX_OFFSET (1 << 28)

void swvi_machine_begin(struct swvi_machine *machine, struct swvi_state *state)
{
    machine->symbol_count = GENERAL_REGS;
    machine->store_count = 1;
    state->last_store = 0;
    for (uint8_t reg = 0; reg < GENERAL_REGS; reg++) {
        machine->symbols[reg] = (struct swvi_symbol){.origin = UNKNOWN_VALUE};
        state->regs[reg] = (struct swvi_value){.symbol = reg};
    }
}

/* Equal constants share a symbol, and so do loads of one word. Each unknown has its own. */
static struct swvi_value name(struct swvi_machine *machine, struct swvi_value origin,
                              uintptr_t number)
{
    unsigned symbol = origin.loaded || number ? GENERAL_REGS : machine->symbol_count;
    while (symbol < machine->symbol_count &&
           (machine->symbols[symbol].number != number ||
            !swvi_same_value(machine->symbols[symbol].origin, origin)))
        symbol++;
    if (symbol == MAX_SYMBOLS)
        return UNKNOWN_VALUE;
    if (symbol == machine->symbol_count)
        machine->symbols[machine->symbol_count++] = (struct swvi_symbol){origin, number};
    return (struct swvi_value){.symbol = (uint8_t)symbol};
}

static struct swvi_value add(struct swvi_value value, int64_t number)
{
    if (value.symbol == NO_SYMBOL || value.loaded || number < -MAX_OFFSET || number > MAX_OFFSET)
        return UNKNOWN_VALUE;
    value.offset += (int32_t)number;
    return value.offset < -MAX_OFFSET || value.offset > MAX_OFFSET ? UNKNOWN_VALUE : value;
}

/* A word of the frame gets a symbol when it is used as an address, since it may be a saved sp. */
static struct swvi_value as_address(struct swvi_machine *machine, struct swvi_value value)
{
    bool in_frame = value.symbol == ARCH_SP || value.symbol == ARCH_FP;
    return !value.loaded ? value : in_frame ? name(machine, value, 0) : UNKNOWN_VALUE;
}

/* Even an unknown sp has a symbol, so that what is pushed can be popped again. */
static void set(struct swvi_machine *machine, struct swvi_state *state, unsigned reg,
                struct swvi_value value)
{
    if (reg == ARCH_SP && (value = as_address(machine, value)).symbol == NO_SYMBOL)
        value = name(machine, UNKNOWN_VALUE, 0);
    state->regs[reg] = value;
}

void swvi_machine_clobber(struct swvi_machine *machine, struct swvi_state *state, unsigned regs)
{
    for (; regs; regs &= regs - 1)
        set(machine, state, (unsigned)__builtin_ctz(regs), UNKNOWN_VALUE);
}

/* A store by way of another symbol is taken not to touch the word. */
struct swvi_value swvi_machine_load(const struct swvi_machine *machine,
                                    const struct swvi_state *state, struct swvi_value address,
                                    int32_t offset)
{
    address = add(address, offset);
    if (address.symbol == NO_SYMBOL)
        return UNKNOWN_VALUE;
    for (unsigned at = state->last_store; at; at = machine->stores[at].previous) {
        const struct swvi_store *store = &machine->stores[at];
        int32_t distance = address.offset - store->address.offset;
        if (store->address.symbol == address.symbol && distance > -WORD && distance < store->size)
            return !distance && store->size == WORD ? store->value : UNKNOWN_VALUE;
    }
    address.loaded = true;
    return address;
}

static bool store(struct swvi_machine *machine, struct swvi_state *state, struct swvi_value address,
                  uint16_t size, struct swvi_value value)
{
    if (address.symbol == NO_SYMBOL)
        return true;
    if (machine->store_count == MAX_STORES)
        return false;
    machine->stores[machine->store_count] =
        (struct swvi_store){address, value, size, state->last_store};
    state->last_store = (uint16_t)machine->store_count++;
    return true;
}

static struct swvi_value address_of(struct swvi_machine *machine, const struct swvi_state *state,
                                    const struct swvi_operand *operand)
{
    return operand->kind == OPERAND_MEMORY
               ? add(as_address(machine, state->regs[operand->reg]), operand->number)
               : UNKNOWN_VALUE;
}

static struct swvi_value get(struct swvi_machine *machine, const struct swvi_state *state,
                             const struct swvi_operand *operand)
{
    if (operand->kind == OPERAND_REGISTER)
        return state->regs[operand->reg];
    /* Only the constants that a far jump needs are kept. */
    if (operand->kind == OPERAND_NUMBER && operand->number > INT32_MAX)
        return name(machine, UNKNOWN_VALUE, (uintptr_t)operand->number);
    return swvi_machine_load(machine, state, address_of(machine, state, operand), 0);
}

static bool put(struct swvi_machine *machine, struct swvi_state *state,
                const struct swvi_operand *operand, struct swvi_value value)
{
    if (operand->kind != OPERAND_REGISTER)
        return store(machine, state, address_of(machine, state, operand), operand->size, value);
    set(machine, state, operand->reg, value);
    return true;
}

static struct swvi_value pop(struct swvi_machine *machine, struct swvi_state *state)
{
    struct swvi_value value = swvi_machine_load(machine, state, state->regs[ARCH_SP], 0);
    set(machine, state, ARCH_SP, add(state->regs[ARCH_SP], WORD));
    return value;
}

/* The register changes last, since the other operand's address may depend on it. */
static bool exchange(struct swvi_machine *machine, struct swvi_state *state,
                     const struct swvi_operand *other, const struct swvi_operand *reg)
{
    struct swvi_value value = get(machine, state, other);
    return put(machine, state, other, get(machine, state, reg)) && put(machine, state, reg, value);
}

bool swvi_machine_run(struct swvi_machine *machine, struct swvi_state *state,
                      const struct swvi_instruction *instruction)
{
    const struct swvi_operand *to = &instruction->to, *from = &instruction->from;
    struct swvi_value value;
    switch (instruction->operation) {
    case DO_MOVE:
        return put(machine, state, to, get(machine, state, from));
    case DO_ADDRESS:
        return put(machine, state, to, address_of(machine, state, from));
    case DO_ADD:
        return put(machine, state, to, add(get(machine, state, to), from->number));
    case DO_EXCHANGE:
        return to->kind == OPERAND_REGISTER ? exchange(machine, state, from, to)
                                            : exchange(machine, state, to, from);
    case DO_PUSH:
        value = get(machine, state, from);
        set(machine, state, ARCH_SP, add(state->regs[ARCH_SP], -WORD));
        return store(machine, state, state->regs[ARCH_SP], WORD, value);
    case DO_POP:
        value = pop(machine, state);
        return put(machine, state, to, value);
    case DO_LEAVE:
        set(machine, state, ARCH_SP, state->regs[ARCH_FP]);
        set(machine, state, ARCH_FP, pop(machine, state));
        return true;
    default:
        if (to->kind == OPERAND_MEMORY && !put(machine, state, to, UNKNOWN_VALUE))
            return false;
        swvi_machine_clobber(machine, state, instruction->clobbered);
        return true;
    }
}
