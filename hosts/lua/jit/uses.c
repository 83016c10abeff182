#include "hosts/lua/jit/uses.h"

#include <string.h>

#include "base/util.h"
#include "hosts/lua/jit/call_site.h"

#define ITERATOR_SLOTS 3U /* a generic loop keeps its iterator this far below each call of it */
#define NO_STRING UINT32_MAX
#define MAX_PROTOS 8
#define FILTER_HASHES 3

static const char operators[] = "cdata.__add\0cdata.__sub\0cdata.__mul\0cdata.__div\0"
                                "cdata.__mod\0cdata.__pow\0cdata.__unm\0cdata.__index\0";

static const char plain_builtins[] =
    "bit.band\0bit.bor\0bit.bxor\0bit.bnot\0bit.lshift\0bit.rshift\0bit.arshift\0bit.rol\0"
    "bit.ror\0bit.tobit\0math.floor\0math.ceil\0math.abs\0math.min\0math.max\0math.sqrt\0"
    "ipairs\0ipairs iterator\0pairs\0type\0assert\0select\0getmetatable\0setmetatable\0"
    "string.byte\0";

/* `names` has a NUL after each name, and another at the end. */
static bool is_one_of(const struct lj_reader *reader, uint8_t id, const char *names)
{
    const struct lj_build *build = &reader->vm->build;
    const char *own = build->names + build->name_at[id];
    for (const char *name = names; *name; name += strlen(name) + 1)
        if (*name == *own && strcmp(name, own) == 0)
            return true;
    return false;
}

static void add_use(struct lj_uses *uses, uintptr_t address)
{
    uint64_t hash = swvi_hash(0, address);
    for (int i = 0; i < FILTER_HASHES; i++, hash >>= 16)
        uses->filter[hash / 64 % ARRAY_LENGTH(uses->filter)] |= (uint64_t)1 << hash % 64;
}

static bool may_use(const struct lj_uses *uses, uintptr_t address)
{
    uint64_t hash = swvi_hash(0, address);
    for (int i = 0; i < FILTER_HASHES; i++, hash >>= 16)
        if (!(uses->filter[hash / 64 % ARRAY_LENGTH(uses->filter)] >> hash % 64 & 1))
            return false;
    return true;
}

static void add_function(const struct lj_reader *reader, uintptr_t at, uintptr_t own,
                         struct lj_uses *uses)
{
    struct lj_closure closure;
    if (!lj_read_closure_header(reader, at, &closure))
        return;
    if (closure.id != LJ_ID_LUA) {
        uses->has_c_operator |= is_one_of(reader, closure.id, operators);
        return;
    }
    add_use(uses, closure.code);
    uses->inlines |= closure.code != own;
}

void swvi_lj_read_uses(const struct lj_reader *reader, const struct lj_trace *trace, uintptr_t own,
                       struct lj_uses *uses)
{
    uintptr_t protos[MAX_PROTOS];
    unsigned proto_count = 0;
    struct lj_constant constant;
    struct lj_scan scan;
    memset(uses->filter, 0, sizeof uses->filter);
    uses->inlines = uses->inlines_metamethod = uses->has_c_operator = false;
    uses->methods.count = 0;
    lj_open_scan(&scan, reader, trace, trace->lowest_constant, LJ_FIRST_IR);
    while (swvi_lj_next_address(&scan, &constant)) {
        add_use(uses, constant.value);
        if (constant.ir.type == LJ_FUNCTION)
            add_function(reader, constant.value, own, uses);
        else if (constant.ir.type == LJ_PROTO && proto_count < MAX_PROTOS)
            protos[proto_count++] = constant.value;
    }
    /* A prototype may only be returned to. If it is called, its code's address is a constant too.
     */
    uses->inlines |= proto_count == MAX_PROTOS;
    while (proto_count-- > 0) {
        uintptr_t code = protos[proto_count] + lj_proto_size(reader);
        uses->inlines |= code != own && may_use(uses, code);
    }
    if (uses->inlines)
        uses->inlines_metamethod = swvi_lj_read_methods(reader, trace, &uses->methods);
}

/* The number of the string constant that an instruction names, or NO_STRING. */
static unsigned string_named(struct lj_bytecode instruction)
{
    switch (instruction.opcode) {
    case BC_TGETS:
    case BC_TSETS:
        return instruction.operand & UINT8_MAX;
    case BC_ISEQS:
    case BC_ISNES:
    case BC_KSTR:
    case BC_GGET:
    case BC_GSET:
        return instruction.operand;
    default:
        return NO_STRING;
    }
}

void swvi_lj_close_unused(const struct lj_reader *reader, const struct lj_uses *uses,
                          const struct lj_function *function, struct lj_listing *listing)
{
    /* A function names a few strings many times, so the latest answers are kept. */
    struct {
        uint16_t number;
        bool is_known, is_unused;
    } answers[64] = {0};
    for (uint32_t i = 0; i < listing->end - listing->first; i++) {
        unsigned number = string_named(listing->code[i]);
        if (number == NO_STRING)
            continue;
        __typeof__(&answers[0]) answer = &answers[number % ARRAY_LENGTH(answers)];
        if (!answer->is_known || answer->number != number) {
            uintptr_t string = lj_constant_at(reader, &function->proto, number);
            *answer =
                (__typeof__(*answer)){(uint16_t)number, true, string && !may_use(uses, string)};
        }
        if (answer->is_unused)
            listing->code[i].opcode = BC_FNEW;
    }
}

/* Arguments are built in higher slots, so the last instruction that names the slot has filled it.
 */
static struct lj_bytecode find_load(const struct lj_listing *listing, uint32_t call, unsigned slot)
{
    for (uint32_t at = call; at-- > listing->first;) {
        struct lj_bytecode load = lj_instruction(listing, at);
        if (load.slot != slot || (load.opcode >= BC_USETV && load.opcode <= BC_UCLO))
            continue;
        /* In `(a or b)()`, a jump passes over the last load. */
        struct lj_bytecode before = lj_instruction(listing, at - 1);
        return before.opcode == BC_JMP && before.slot > slot ? before : load;
    }
    return (struct lj_bytecode){.opcode = BC_JMP};
}

bool swvi_lj_find_method(const struct lj_reader *reader, const struct lj_uses *uses, uintptr_t key,
                         struct lj_function *callee)
{
    for (unsigned i = 0; key && i < uses->methods.count; i++) {
        const struct lj_method *method = &uses->methods.at[i];
        if (method->key == key)
            return (method->closure || method->code) &&
                   swvi_lj_read_function(reader, method->closure, method->code, callee);
    }
    return false;
}

/*
 * A trace does not keep the slots up to date, so what is found through one may be dead. An upvalue
 * is always alive. `load` is the opcode that gets the function.
 */
static bool find_in_variable(const struct lj_reader *reader, const struct lj_frame *frame,
                             unsigned load, unsigned slot, struct lj_function *callee)
{
    struct lj_reader own = load == BC_UGET ? *reader : lj_unsure(reader);
    uint64_t value = 0;
    if (load != BC_ITERC)
        value = swvi_lj_callee(&own, frame, slot);
    else if (frame->base)
        value = lj_slot(reader, frame->base + (slot - ITERATOR_SLOTS) * LJ_SLOT);
    uintptr_t closure = lj_object(value, LJ_FUNCTION);
    return closure && swvi_lj_read_function(&own, closure, 0, callee);
}

enum lj_callee swvi_lj_find_callee(const struct lj_reader *reader, const struct lj_uses *uses,
                                   const struct lj_listing *listing, const struct lj_frame *frame,
                                   unsigned slot, struct lj_function *callee)
{
    uint32_t call = (uint32_t)((frame->pc - frame->function.code) / LJ_INSTRUCTION) - 1;
    struct lj_bytecode load = lj_instruction(listing, call);
    if (load.opcode != BC_ITERC)
        load = find_load(listing, call, slot);
    if (load.opcode == BC_JMP ||
        (!swvi_lj_find_method(reader, uses,
                              lj_constant_at(reader, &frame->function.proto, string_named(load)),
                              callee) &&
         !find_in_variable(reader, frame, load.opcode, slot, callee)))
        return LJ_CALLEE_UNKNOWN;
    if (!may_use(uses, callee->id == LJ_ID_LUA ? callee->code : callee->closure))
        return load.opcode == BC_UGET && callee->id == LJ_ID_LUA ? LJ_CALLEE_UNUSED
                                                                 : LJ_CALLEE_UNKNOWN;
    if (callee->id == LJ_ID_LUA)
        return LJ_CALLEE_LUA;
    if (is_one_of(reader, callee->id, plain_builtins))
        return LJ_CALLEE_PLAIN;
    return is_one_of(reader, callee->id, "pcall\0xpcall\0") ? LJ_CALLEE_PCALL : LJ_CALLEE_NATIVE;
}
