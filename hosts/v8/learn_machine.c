/*
 * Fills the tables of machine.h. It calls a few of V8's functions that only index constant tables,
 * and takes offsets from the first instructions of accessors.
 */
#include <stdlib.h>
#include <string.h>

#include "hosts/binary.h"
#include "hosts/v8/build.h"
#include "hosts/v8/builtin_names.h"
#include "hosts/v8/work.h"

#define BLOB_HEADER_BYTES 24 /* three hashes, before the table of builtins */
#define MAX_PADDING 64       /* between two builtins */
#define ACCESSOR_BYTES 48
#define PROLOGUE_BYTES 160

/* BYTES("\x55") gives the text and its length. */
#define BYTES(text) text, sizeof(text) - 1

struct builtin_calls {
    const char *(*name)(int builtin);
    int (*kind)(int builtin);
    uintptr_t (*cpp_entry)(int builtin);
};

enum symbol {
    NAME,
    KIND,
    CPP_ENTRY,
    GET_CODE,
    GET_DATA,
    GET_ISOLATE_BLOB,
    GET_WASM_MANAGER,
    GET_CODE_RANGE,
    CODE,
    DATA,
    A_BUILTIN,
    SYMBOL_COUNT
};

static const char *const symbol_names[SYMBOL_COUNT] = {
    [NAME] = V8_NAMESPACE "8Builtins4nameENS0_7BuiltinE",
    [KIND] = V8_NAMESPACE "8Builtins6KindOfENS0_7BuiltinE",
    [CPP_ENTRY] = V8_NAMESPACE "8Builtins10CppEntryOfENS0_7BuiltinE",
    [GET_CODE] = V8_NAMESPACE "23DefaultEmbeddedBlobCodeEv",
    [GET_DATA] = V8_NAMESPACE "23DefaultEmbeddedBlobDataEv",
    [GET_ISOLATE_BLOB] = "_ZNK2v88internal7Isolate18embedded_blob_codeEv",
    [GET_WASM_MANAGER] = V8_NAMESPACE "4wasm18GetWasmCodeManagerEv",
    [GET_CODE_RANGE] = "_ZN2v87Isolate12GetCodeRangeEPPvPm",
    [CODE] = "v8_Default_embedded_blob_code_",
    [DATA] = "v8_Default_embedded_blob_data_",
    [A_BUILTIN] = "Builtins_JSEntry"};

/* Node has some 100,000 symbols, so all that is wanted of them is gathered in one pass. */
struct symbols {
    const struct swvi_binary *binary;
    struct v8_machine *machine;
    struct swvi_prefixes wanted; /* by what follows V8_NAMESPACE, in names that have it */
    size_t lengths[SYMBOL_COUNT];
    const void *found[SYMBOL_COUNT];
};

static uint32_t in_file(const struct swvi_binary *binary, const void *address)
{
    return (uint32_t)((uintptr_t)address - binary->module.bias);
}

static const char *past_namespace(const char *name)
{
    const size_t length = sizeof V8_NAMESPACE - 1;
    return strncmp(name, V8_NAMESPACE, length) == 0 ? name + length : name;
}

static void note_symbol(const char *name, const void *start, size_t size, void *user)
{
    struct symbols *symbols = user;
    struct v8_machine *machine = symbols->machine;
    const char *rest = past_namespace(name);
    if (!swvi_prefixes_may_hold(&symbols->wanted, rest))
        return;
    size_t length = strlen(name);
    for (size_t i = 0; i < SYMBOL_COUNT; i++)
        if (length == symbols->lengths[i] && memcmp(name, symbol_names[i], length) == 0)
            symbols->found[i] = start;
    enum v8_work work = rest == name ? V8_OTHER_WORK : swvi_v8_work_of(rest);
    uint32_t address = in_file(symbols->binary, start);
    if (work != V8_OTHER_WORK && machine->work_range_count < V8_MAX_WORK_RANGES)
        machine->work_ranges[machine->work_range_count++] =
            (struct v8_work_range){address, address + (uint32_t)size, work};
}

/* For records that begin with their address. */
static int by_start(const void *a, const void *b)
{
    const uint32_t *first = a, *second = b;
    return (*first > *second) - (*first < *second);
}

static void gather(struct symbols *symbols)
{
    struct v8_machine *machine = symbols->machine;
    for (size_t i = 0; i < SYMBOL_COUNT; i++) {
        symbols->lengths[i] = strlen(symbol_names[i]);
        swvi_prefixes_add(&symbols->wanted, past_namespace(symbol_names[i]));
    }
    swvi_v8_add_work_prefixes(&symbols->wanted);
    swvi_binary_each_symbol(symbols->binary, note_symbol, symbols);
    qsort(machine->work_ranges, machine->work_range_count, sizeof *machine->work_ranges, by_start);
}

/* Where these bytes end, if they are among the first of the code; or NULL. */
static const uint8_t *find_bytes(const struct swvi_binary *binary, const void *code, size_t reach,
                                 const char *bytes, size_t length)
{
    const uint8_t *found = code && swvi_binary_holds(binary, code, reach + sizeof(int32_t))
                               ? memmem(code, reach, bytes, length)
                               : NULL;
    return found ? found + length : NULL;
}

static uint32_t displacement(const uint8_t *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

/* Later releases inline the function, and leave only the array that it returns. */
static const void *blob_part(const void *function, const void *array)
{
    return function ? ((const void *(*)(void))function)() : array;
}

struct extent {
    uint32_t offset, size;
};

static bool follows(struct extent last, struct extent next)
{
    return next.size && next.offset - (last.offset + last.size) <= MAX_PADDING;
}

/* The blob's table has an extent for each builtin, and other fields that vary between releases. */
static bool learn_extents(const struct swvi_binary *binary, const uint8_t *data,
                          struct v8_machine *machine)
{
    const uint8_t *table = data + BLOB_HEADER_BYTES;
    struct extent last, next;
    size_t stride = sizeof last;
    if (!swvi_binary_holds(binary, table, 64))
        return false;
    memcpy(&last, table, sizeof last);
    do
        memcpy(&next, table + (stride += sizeof(uint32_t)), sizeof next);
    while (stride < 48 && !follows(last, next));
    for (machine->builtin_count = 1; machine->builtin_count < V8_MAX_BUILTINS; last = next) {
        const uint8_t *entry = table + machine->builtin_count * stride;
        if (!swvi_binary_holds(binary, entry, sizeof next))
            return false;
        memcpy(&next, entry, sizeof next);
        if (!follows(last, next))
            break;
        machine->builtin_offsets[machine->builtin_count++] = next.offset;
    }
    machine->blob_size = last.offset + last.size;
    return machine->builtin_count > 1000 && machine->builtin_count < V8_MAX_BUILTINS;
}

static int find_builtin(const struct builtin_calls *calls, uint32_t count, const char *name)
{
    for (int builtin = 0; builtin < (int)count; builtin++)
        if (strcmp(calls->name(builtin), name) == 0)
            return builtin;
    return -1;
}

/* A linker may have merged two functions, and then neither name can be trusted. */
static void sort_cpp_builtins(struct v8_machine *machine)
{
    struct v8_cpp_builtin *all = machine->cpp_builtins;
    qsort(all, machine->cpp_builtin_count, sizeof *all, by_start);
    for (uint32_t i = 1; i < machine->cpp_builtin_count; i++)
        if (all[i].start == all[i - 1].start)
            all[i].script_name = all[i - 1].script_name = 0;
}

/* V8's numbers for kinds vary too, so they are taken from builtins whose kinds are known. */
static bool learn_names(const struct swvi_binary *binary, const struct builtin_calls *calls,
                        struct v8_machine *machine)
{
    int count = (int)machine->builtin_count;
    int generated = find_builtin(calls, machine->builtin_count, "ArrayPrototypeSort");
    int written = find_builtin(calls, machine->builtin_count, "JsonStringify");
    if (generated < 0 || written < 0 || !strstr(calls->name(count - 1), "Handler"))
        return false;
    size_t used = 1;
    for (int builtin = 0; builtin < count; builtin++) {
        struct v8_builtin *entry = &machine->builtins[builtin];
        const char *name = calls->name(builtin);
        int kind = calls->kind(builtin);
        bool is_cpp = kind == calls->kind(written);
        entry->own_name = in_file(binary, name);
        entry->role = kind == calls->kind(count - 1) ? V8_HANDLER : swvi_v8_role_of(name);
        if ((!is_cpp && kind != calls->kind(generated)) ||
            used + V8_MAX_SCRIPT_NAME >= V8_SCRIPT_NAMES_BYTES ||
            !swvi_v8_script_name_of(name, machine->script_names + used))
            continue;
        entry->script_name = (uint16_t)used;
        used += strlen(machine->script_names + used) + 1;
        if (is_cpp && machine->cpp_builtin_count < V8_MAX_CPP_BUILTINS)
            machine->cpp_builtins[machine->cpp_builtin_count++] = (struct v8_cpp_builtin){
                in_file(binary, (const void *)calls->cpp_entry(builtin)), entry->script_name};
    }
    sort_cpp_builtins(machine);
    return true;
}

/* The layouts count on these instructions. */
static bool learn_frames(const struct swvi_binary *binary, const uint8_t *blob,
                         struct v8_machine *machine)
{
    for (uint32_t builtin = 0; builtin < machine->builtin_count; builtin++) {
        const uint8_t *code = blob + machine->builtin_offsets[builtin];
        if (machine->builtins[builtin].role == V8_ENTRY && !machine->first_entry)
            machine->first_entry = builtin;
        /* sub rsp, 8; push r12; push r13; push r14; push r15; push rbx */
        if (machine->builtins[builtin].role == V8_ENTRY &&
            find_bytes(binary, code, 19,
                       BYTES("\x48\x83\xec\x08\x41\x54\x41\x55\x41\x56\x41\x57\x53")) != code + 19)
            return false;
        /* pop rdi; push rbp; mov rbp, rsp */
        if (machine->builtins[builtin].role == V8_WASM_PROLOGUE &&
            !find_bytes(binary, code, 5, BYTES("\x5f\x55\x48\x89\xe5")))
            return false;
        if (machine->builtins[builtin].role != V8_PROLOGUE)
            continue;
        /* pop r8 to r15; push rbp; mov rbp, rsp; and later the push of the same register */
        const uint8_t *body = find_bytes(binary, code, PROLOGUE_BYTES, BYTES("\x55\x48\x89\xe5"));
        const uint8_t *pop = body ? body - 6 : NULL;
        if (!pop || pop[0] != 0x41 || (pop[1] & 0xf8) != 0x58)
            return false;
        const char push[] = {0x41, (char)(pop[1] - 8)};
        const uint8_t *pushed = find_bytes(binary, body, PROLOGUE_BYTES, push, sizeof push);
        if (!pushed)
            return false;
        machine->prologue_pop = (uint32_t)(pop - blob);
        machine->prologue_push = (uint32_t)(pushed - sizeof push - blob);
        machine->prologue_register = 8 + (pop[1] & 7U);
    }
    return true;
}

static bool learn_isolate(const struct swvi_binary *binary, const void *get_blob,
                          const void *get_range, struct v8_machine *machine)
{
    /* mov rax, [rdi + offset] in each, and then mov rax, [rax + offset] */
    const uint8_t *blob = find_bytes(binary, get_blob, 16, BYTES("\x48\x8b\x87"));
    const uint8_t *range = find_bytes(binary, get_range, 16, BYTES("\x48\x8b\x87"));
    const uint8_t *region = find_bytes(binary, range, ACCESSOR_BYTES, BYTES("\x48\x8b\x40"));
    if (!blob || !region)
        return false;
    machine->isolate_blob = displacement(blob);
    machine->isolate_code_range = displacement(range);
    machine->code_range_region = *region;
    return true;
}

/* Without these symbols, regular expressions are shown without their patterns. */
static void learn_regexp(const struct swvi_binary *binary, unsigned major_version,
                         struct v8_machine *machine)
{
    static const char *const symbols[][2] = {
        {"type_JSRegExp__JS_REG_EXP_TYPE", "class_JSRegExp__source__Object"},
        {"type_IrRegExpData__IR_REG_EXP_DATA_TYPE", "class_RegExpData__source__Tagged_String_"}};
    const char *const *names = symbols[major_version >= 13];
    int32_t type, pattern;
    bool known =
        swvi_v8_published(binary, names[0], &type) && swvi_v8_published(binary, names[1], &pattern);
    machine->regexp_type = known ? (uint16_t)type : V8_NO_TYPE;
    machine->regexp_pattern = known ? (uint16_t)pattern : 0;
}

/* No symbol gives a WasmCode's offsets. The walk checks them against the pc each time. */
static void learn_wasm(const struct swvi_binary *binary, const void *get, unsigned major_version,
                       struct v8_machine *machine)
{
    /* mov rax, [rip + offset] */
    const uint8_t *load = find_bytes(binary, get, 16, BYTES("\x48\x8b\x05"));
    if (load)
        machine->wasm_manager = in_file(binary, load + sizeof(int32_t)) + displacement(load);
    machine->wasm_code = major_version < 11   ? (struct v8_wasm_code){0x20, 0x30, 0x10, 0}
                         : major_version < 13 ? (struct v8_wasm_code){0x18, 0x2c, 0x50, 0x24}
                                              : (struct v8_wasm_code){0x20, 0x38, 0, 0x2c};
}

const char *swvi_v8_learn_machine(const struct swvi_binary *binary, unsigned major_version,
                                  struct v8_machine *machine)
{
    struct symbols symbols = {.binary = binary, .machine = machine};
    const void *const *found = symbols.found;
    gather(&symbols);
    const struct builtin_calls calls = {(const char *(*)(int))found[NAME],
                                        (int (*)(int))found[KIND],
                                        (uintptr_t(*)(int))found[CPP_ENTRY]};
    const uint8_t *blob = blob_part(found[GET_CODE], found[CODE]);
    const uint8_t *data = blob_part(found[GET_DATA], found[DATA]);
    if (!calls.name || !calls.kind || !calls.cpp_entry || !blob || !data)
        return "it has been stripped of the symbols that lead to its builtins";
    if (binary->module.end - binary->module.bias > UINT32_MAX ||
        !learn_extents(binary, data, machine) ||
        !swvi_binary_holds(binary, blob, machine->blob_size) ||
        !learn_names(binary, &calls, machine))
        return "its table of builtins has an unknown form";
    if (!learn_frames(binary, blob, machine))
        return "its builtins make their frames in an unknown way";
    if (!learn_isolate(binary, found[GET_ISOLATE_BLOB], found[GET_CODE_RANGE], machine))
        return "it does not show where an isolate keeps its code";
    machine->blob = in_file(binary, blob);
    machine->blob_has_symbols = found[A_BUILTIN];
    swvi_v8_index_machine(machine);
    learn_regexp(binary, major_version, machine);
    learn_wasm(binary, found[GET_WASM_MANAGER], major_version, machine);
    return NULL;
}
