/*
 * The interpreter is one function with one unwind rule, which is wrong wherever the interpreter
 * moves the stack pointer. This file finds those places by their instructions, and records them as
 * spans. It also reads offsets of the global state's fields out of the instructions that use them.
 */
#include <string.h>

#include "base/util.h"
#include "hosts/lua/jit/machine.h"

#define SAVE_REGISTERS "\x53\x41\x57\x41\x56\x48\x83\xec\x28" /* push rbx, r15, r14; sub rsp */
#define RESTORE_REGISTERS "\x48\x83\xc4\x28\x41\x5e\x41\x5f\x5b\x5d"
#define MAX_LANDING 96 /* bytes of code */
#define PUSH_RBP 0x55
#define ENDBR "\xf3\x0f\x1e\xfa"

struct pattern {
    const char *bytes;
    size_t length;
};

#define PATTERN(bytes)           \
    {                            \
        bytes, sizeof(bytes) - 1 \
    }

/* The instructions that differ between the interpreters of the two object models. */
struct dialect {
    struct pattern to_c;      /* and rbx, -8; sub rbx, rdx; neg rbx */
    struct pattern stored;    /* mov [rbp + base], rbx */
    struct pattern load_link; /* mov rbx, the link under rdx */
    struct pattern collect;   /* pops a return address into the C frame */
    struct pattern collected; /* pushes it back, and returns */
    struct pattern
        load; /* loads a trace from the list, its code, and the thread; stores the base */
    struct pattern enter;  /* from "sub rsp, 16" to the jump into the trace */
    struct pattern direct; /* restores rsp, r12 and r13 after a trace */
};

static const struct dialect wide = {
    PATTERN("\x48\x83\xe3\xf8\x48\x29\xd3\x48\xf7\xdb"),
    PATTERN("\x48\x89\x5d\x20"),
    PATTERN("\x48\x8b\x5a\xf8"),
    PATTERN("\x5d\x48\x89\x2c\x24"),
    PATTERN("\x48\x8b\x2c\x24\x55\xc3"),
    PATTERN("\x48\x8b\x04\xc1\x48\x8b\x40\x58\x48\x8b\x6c\x24\x10\x49\x89\x96"),
    PATTERN("\x48\x83\xec\x10\x4c\x89\x64\x24\x10\x4c\x89\x6c\x24\x08\xff\xe0"),
    PATTERN("\x48\x8d\x4c\x24\x10\x4c\x8b\x69\xf8\x4c\x8b\x21\x48\x89\xcc")};

static const struct dialect narrow = {
    PATTERN("\x83\xe3\xf8\x29\xd3\xf7\xdb"),
    PATTERN("\x89\x5d\x10"),
    PATTERN("\x8b\x5a\xfc"),
    PATTERN("\x5d\x48\x89\x6c\x24\x08"),
    PATTERN("\x48\x8b\x6c\x24\x08\x55\xc3"),
    PATTERN("\x8b\x04\x81\x48\x8b\x40\x40\x8b\x6c\x24\x18\x41\x89\x96"),
    PATTERN("\x48\x83\xec\x10\xff\xe0"),
    PATTERN("\x48\x83\xc4\x10\x4c\x8b\x6c\x24\x08\x4c\x8b\x24\x24")};

struct map {
    struct lj_build *build;
    const struct dialect *dialect;
    const uint8_t *code;
    size_t length;
    bool overflowed;
};

/* The offset of the first match from `from` on, or 0: nothing sought is at the very start. */
#define FIND(map, from, bytes) find(map, from, (struct pattern)PATTERN(bytes))

static size_t find(const struct map *map, size_t from, struct pattern pattern)
{
    const uint8_t *at = from < map->length ? memmem(map->code + from, map->length - from,
                                                    pattern.bytes, pattern.length)
                                           : NULL;
    return at ? (size_t)(at - map->code) : 0;
}

static size_t with_endbr(const struct map *map, size_t at)
{
    return at >= 4 && memcmp(map->code + at - 4, ENDBR, 4) == 0 ? at - 4 : at;
}

/* Keeps spans in order. If two have the same offset, the one added later counts. */
static void add(struct map *map, size_t offset, enum lj_span_kind kind, unsigned cfa_offset)
{
    struct lj_build *build = map->build;
    if (build->span_count == LJ_MAX_SPANS) {
        map->overflowed = true;
        return;
    }
    size_t at = build->span_count++;
    for (; at && build->spans[at - 1].offset > offset; at--)
        build->spans[at] = build->spans[at - 1];
    build->spans[at] = (struct lj_span){(uint16_t)offset, (uint8_t)kind, (uint8_t)cfa_offset};
}

/* An offset from the global state, out of an operand that is relative to the dispatch table. */
static uint32_t global_offset(const struct map *map, size_t operand)
{
    uint32_t displacement;
    memcpy(&displacement, map->code + operand, sizeof displacement);
    return map->build->dispatch + displacement;
}

static const char *map_entries(struct map *map)
{
    int entries = 0;
    for (size_t at = 0; (at = FIND(map, at + 1, SAVE_REGISTERS));) {
        /*
         * The entries of the API begin by pushing rbp. The entry for FFI callbacks does not, since
         * the callback's thunk has already pushed it.
         */
        if (map->code[at - 1] == PUSH_RBP) {
            add(map, with_endbr(map, at - 1), LJ_SPAN_PARTIAL, 8);
            add(map, at, LJ_SPAN_PARTIAL, 16);
            entries++;
        } else {
            add(map, with_endbr(map, at), LJ_SPAN_PARTIAL, 16);
            map->build->callback_entry =
                map->build->interpreter.start + (uint32_t)with_endbr(map, at);
        }
        add(map, at + 1, LJ_SPAN_PARTIAL, 24);
        add(map, at + 3, LJ_SPAN_PARTIAL, 32);
        add(map, at + 5, LJ_SPAN_PARTIAL, 40);
        add(map, at + 9, LJ_SPAN_BODY, 0);
    }
    return entries == 4 ? NULL : "the interpreter's entries";
}

static void add_epilogue(struct map *map, size_t at)
{
    add(map, at + 4, LJ_SPAN_PARTIAL, 40);
    add(map, at + 6, LJ_SPAN_PARTIAL, 32);
    add(map, at + 8, LJ_SPAN_PARTIAL, 24);
    add(map, at + 9, LJ_SPAN_PARTIAL, 16);
    add(map, at + 10, LJ_SPAN_PARTIAL, 8);
}

static const char *map_returns(struct map *map)
{
    const struct dialect *dialect = map->dialect;
    size_t to_c = find(map, 0, dialect->to_c);
    size_t stored = find(map, to_c, dialect->stored);
    size_t leave = FIND(map, stored, RESTORE_REGISTERS "\xc3");
    size_t rethrow = FIND(map, leave, RESTORE_REGISTERS "\xe9");
    /* Next, an error lands in pcall. Until then, rdx and rbx are left over from dead frames. */
    size_t landed = find(map, rethrow, dialect->load_link);
    /* The return begins by setting vmstate: mov dword [r14 + offset], state. */
    if (to_c < 12 || FIND(map, to_c - 11, "\x41\xc7\x86") != to_c - 11 || !stored || !leave ||
        !rethrow || landed - rethrow > MAX_LANDING)
        return "the interpreter's returns";
    map->build->vmstate = global_offset(map, to_c - 8);
    add(map, to_c + dialect->to_c.length, LJ_SPAN_RETURNING, 0);
    add(map, stored + dialect->stored.length, LJ_SPAN_RETURNED, 0);
    add_epilogue(map, leave);
    add(map, leave + 11, LJ_SPAN_RETURNED, 0);
    add_epilogue(map, rethrow);
    add(map, rethrow + 15, LJ_SPAN_RETURNED, 0);
    add(map, landed + dialect->load_link.length, LJ_SPAN_BODY, 0);
    return NULL;
}

static const char *map_helpers(struct map *map)
{
    /* A subroutine that pops its return address, runs the collector, and pushes it back. */
    size_t collect = find(map, 0, map->dialect->collect);
    size_t collected = find(map, collect, map->dialect->collected);
    /* The helpers come last, and begin with floor, which loads a mask. */
    size_t leaves = FIND(map, collected, "\x48\xb8\xff\xff\xff\xff\xff\xff\xff\x7f");
    size_t cpuid = FIND(map, leaves, "\x53\x31\xc9\x0f\xa2");
    size_t cpuid_end = FIND(map, cpuid, "\x5b\xc3");
    if (!collect || !collected || !leaves || !cpuid || !cpuid_end)
        return "the interpreter's helpers";
    add(map, collect, LJ_SPAN_SHIFTED, LJ_CFRAME_SIZE + 8);
    add(map, collect + 1, LJ_SPAN_BODY, 0);
    add(map, collected + map->dialect->collected.length - 1, LJ_SPAN_SHIFTED, LJ_CFRAME_SIZE + 8);
    add(map, collected + map->dialect->collected.length, LJ_SPAN_BODY, 0);
    add(map, with_endbr(map, leaves), LJ_SPAN_LEAF, 8);
    add(map, cpuid + 1, LJ_SPAN_LEAF, 16);
    add(map, cpuid_end + 1, LJ_SPAN_LEAF, 8);
    return NULL;
}

static const char *map_traces(struct map *map)
{
    struct lj_build *build = map->build;
    size_t handler = FIND(map, 0, "\x41\x55\x41\x54\x41\x53\x41\x52");
    if (!handler)
        return NULL; /* built without the compiler */

    const struct dialect *dialect = map->dialect;
    size_t load = find(map, 0, dialect->load);
    size_t enter = find(map, load, dialect->enter);
    size_t direct = find(map, handler, dialect->direct);
    /* Stores the exit's number, and seven bytes later the trace's. */
    size_t note = FIND(map, handler, "\x41\x89\x86");
    if (load < 4 || !enter || !direct || !note || FIND(map, note, "\x41\x89\x8e") != note + 7)
        return "the ways into and out of traces";
    add(map, enter + 4, LJ_SPAN_SHIFTED, LJ_CFRAME_SIZE + 16);
    add(map, enter + dialect->enter.length, LJ_SPAN_BODY, 0);
    add(map, with_endbr(map, handler), LJ_SPAN_EXIT, 0);
    add(map, with_endbr(map, direct), LJ_SPAN_EXIT_DIRECT, 0);
    add(map, direct + dialect->direct.length, LJ_SPAN_BODY, 0);
    build->exit_handler = build->interpreter.start + (uint32_t)with_endbr(map, handler);
    build->exit_noted = build->interpreter.start + (uint32_t)note + 14;
    build->exit_number = global_offset(map, note + 3);
    build->exited_trace = global_offset(map, note + 10);
    build->traces = global_offset(map, load - 4);
    build->jit_base = global_offset(map, load + dialect->load.length);
    return NULL;
}

const char *swvi_lj_map_code(struct lj_build *build, uintptr_t bias)
{
    static const char *(*const parts[])(struct map *) = {map_entries, map_returns, map_helpers,
                                                         map_traces};
    struct map map = {build, build->is_narrow ? &narrow : &wide,
                      (const uint8_t *)(bias + build->interpreter.start), build->interpreter.length,
                      false};
    if (map.length > UINT16_MAX)
        return "an interpreter of the usual size";
    add(&map, 0, LJ_SPAN_BODY, 0);
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++) {
        const char *missing = parts[i](&map);
        if (missing)
            return missing;
    }
    if (map.overflowed)
        return "an interpreter of the usual shape";

    /* The function through which the FFI calls C follows the interpreter. */
    uintptr_t start, end = (uintptr_t)map.code + map.length;
    size_t length;
    if (build->callback_entry && swv_function_range(end, &start, &length) == 0 && start == end)
        build->ffi_call = (struct lj_extent){(uint32_t)(start - bias), (uint32_t)length};
    return NULL;
}
