/*
 * The interpreter is one function with one unwind rule, which is wrong while a C frame is made or
 * removed. It keeps a Lua frame's base in x19 and the bytecode pc in x21, except in the midst of
 * calls and returns. This file finds all those places by their instructions, and records them as
 * spans. It also reads offsets of the global state's fields out of the instructions that use them.
 */
#include <stdlib.h>

#include "base/util.h"
#include "hosts/lua/jit/aarch64/code.h"

#define MAKE_CFRAME 0xd10343ffU      /* sub sp, sp, #208 */
#define LOAD_FUNCTION 0xf85f0262U    /* ldur x2, [x19, #-16] */
#define LOAD_LINK 0xf85f8275U        /* ldur x21, [x19, #-8] */
#define STORE_LINK 0xf81f8275U       /* stur x21, [x19, #-8] */
#define LOAD_BASE 0xf94012f3U        /* ldr x19, [x23, #32] */
#define STORE_OLD_BASE 0xf90012f1U   /* str x17, [x23, #32] */
#define ADVANCE_BASE 0x91002273U     /* add x19, x19, #8 */
#define POINT_AT_RESULTS 0xd1004262U /* sub x2, x19, #16 */
#define DISPATCH 0xd61f0100U         /* br x8 */
#define SET_RECORD 0x9103001dU       /* add x29, x0, #192 */

#define ID_NEXT 4
#define NEAR 48 /* in instructions: the length of the longest routine that is followed */

/* Places are counted in instructions. */
struct map {
    struct lj_build *build;
    const uint32_t *code;
    size_t count;
    struct lj_span *marks; /* one for each instruction; a later mark replaces an earlier one */
    size_t callback;       /* the entry for FFI callbacks, or `count` */
    bool failed;           /* something that must be there was not */
};

static uint32_t word_at(const struct map *map, size_t at)
{
    return at < map->count ? map->code[at] : 0;
}

static void require(struct map *map, bool condition)
{
    map->failed |= !condition;
}

/* The first place from `at` on that holds the word, or map->count. */
static size_t search(const struct map *map, size_t at, uint32_t word)
{
    while (at < map->count && map->code[at] != word)
        at++;
    return at < map->count ? at : map->count;
}

static size_t find(struct map *map, size_t from, uint32_t word)
{
    size_t at = search(map, from, word);
    require(map, at < map->count);
    return at;
}

static size_t find_masked(struct map *map, size_t from, uint32_t word, uint32_t mask)
{
    for (size_t at = from; at - from < NEAR; at++)
        if ((word_at(map, at) & mask) == word)
            return at;
    map->failed = true;
    return map->count;
}

static size_t find_near(struct map *map, size_t from, uint32_t word)
{
    return find_masked(map, from, word, UINT32_MAX);
}

static size_t find_branch(struct map *map, size_t from)
{
    return find_masked(map, from, 0x14000000, 0xfc000000);
}

/* A load or a store with any offset. */
static size_t find_access(struct map *map, size_t from, uint32_t word)
{
    return find_masked(map, from, word, without_offset(UINT32_MAX));
}

static size_t with_bti(const struct map *map, size_t at)
{
    return at - is_bti(word_at(map, at - 1));
}

static uint32_t address_of(const struct map *map, size_t at)
{
    return map->build->interpreter.start + (uint32_t)(at * WORD);
}

/* Says what holds just before each instruction from `first` to `last` runs. */
static void mark(struct map *map, size_t first, size_t last, enum lj_span_kind kind, unsigned value)
{
    for (size_t at = first; at <= last && at < map->count; at++)
        map->marks[at] = (struct lj_span){.kind = (uint8_t)kind, .cfa_offset = (uint8_t)value};
}

/* A new frame is whole once its link is stored. One instruction later, x21 is its own pc. */
static size_t find_end_of_call(struct map *map, size_t from)
{
    return find_near(map, from, STORE_LINK) + 1;
}

static void mark_prologue(struct map *map, size_t at)
{
    require(map, word_at(map, at + 1) == 0xa90c7bfd &&     /* stp x29, x30, [sp, #192] */
                     word_at(map, at + 2) == 0x910303fd && /* add x29, sp, #192 */
                     word_at(map, at + 3) == 0xa90b4ff4 && /* stp x20, x19, [sp, #176] */
                     word_at(map, at + 11) == 0xa9076ffc); /* stp x28, x27, [sp, #112] */
    mark(map, with_bti(map, at), at, LJ_SPAN_PARTIAL, 0);
    mark(map, at + 1, at + 2, LJ_SPAN_PARTIAL, LJ_CFRAME_SIZE);
    mark(map, at + 3, at + 11, LJ_SPAN_PARTIAL, RECORD_SIZE);
}

/* The entries are those of resume, pcall, call and cpcall, and then the one for callbacks. */
static void map_entries(struct map *map)
{
    size_t entries[LJ_API_ENTRIES], from = 0;
    for (size_t i = 0; i < LJ_API_ENTRIES; from = entries[i++] + 1)
        entries[i] = find(map, from, MAKE_CFRAME);
    size_t call = find_near(map, entries[2], LOAD_FUNCTION);
    mark(map, entries[0], call - 1, LJ_SPAN_RETURNED, 0);
    mark(map, call, find_end_of_call(map, call), LJ_SPAN_LINKED, X_BASE);
    mark(map, entries[3], find_branch(map, entries[3]), LJ_SPAN_RETURNED, 0);
    for (size_t i = 0; i < LJ_API_ENTRIES; i++)
        mark_prologue(map, entries[i]);

    size_t callback = search(map, from, MAKE_CFRAME);
    map->callback = with_bti(map, callback);
    if (callback == map->count)
        return; /* built without the FFI */
    map->build->callback_entry = address_of(map, map->callback);
    /* The way back follows, and begins by saving the base: stp x19, x3, [x23, #32]. */
    size_t entered = find(map, callback, DISPATCH), leaving = find_near(map, entered, 0xa9020ef3);
    mark(map, callback, entered, LJ_SPAN_RETURNED, 0);
    mark(map, leaving + 1, map->count, LJ_SPAN_RETURNED, 0);
    mark_prologue(map, callback);
}

/*
 * C calls a routine that jumps to an outer C frame, and it runs on into the place where errors
 * land. Older builds set only sp on the way, and leave x29 as it was.
 */
static void mark_landing(struct map *map, size_t first, size_t last)
{
    first += is_bti(word_at(map, first));
    uint32_t word = word_at(map, first);
    require(map, word == SET_RECORD || (word & 0x3ff) == 0x1f); /* from x0 to sp */
    if (word != SET_RECORD)
        mark(map, first, last, LJ_SPAN_SHIFTED, LJ_CFRAME_SIZE);
    mark(map, with_bti(map, first), first, LJ_SPAN_LEAF, 0);
}

static void map_returns_to_c(struct map *map)
{
    /* A return from pcall comes first: tbz; ldur x21, [x17, #-8]; and soon mov x19, x17. */
    size_t from_pcall = find(map, 0, 0xf85f8235);
    size_t stored = find_near(map, from_pcall, STORE_OLD_BASE);
    mark(map, from_pcall - 1, stored, LJ_SPAN_LINKED, X_BASE);
    mark(map, from_pcall, find_near(map, from_pcall, 0xaa1103f3), LJ_SPAN_CALLING, X_OLD_BASE);

    size_t leave = find_near(map, stored, 0xa94b4ff4); /* ldp x20, x19, [sp, #176] */
    require(map, word_at(map, leave + 9) == 0xa94c7bfd && word_at(map, leave + 11) == RET);
    /* The rare cases of a return end by loading the new top: ldr x19, [x23, #40]. */
    size_t to_c = find_branch(map, find_near(map, leave, 0xf94016f3)) + 1;
    size_t to_pcall = find_branch(map, to_c) + 1, landed = find_near(map, to_pcall, LOAD_LINK);
    mark(map, stored + 1, landed, LJ_SPAN_RETURNED, 0);
    mark(map, landed + 1, find_branch(map, landed), LJ_SPAN_LINKED, X_BASE);
    mark(map, leave, leave + 9, LJ_SPAN_SHIFTED, LJ_CFRAME_SIZE);
    mark(map, leave + 10, leave + 10, LJ_SPAN_PARTIAL, LJ_CFRAME_SIZE);
    mark(map, leave + 11, leave + 11, LJ_SPAN_PARTIAL, 0);
    mark_landing(map, to_c, to_pcall - 1);
    mark_landing(map, to_pcall, landed);
}

static void map_returns_to_lua(struct map *map)
{
    /* x19 follows the results as they are copied, from sub x2, x19, #16 until mov x19, x3. */
    size_t copy = find(map, 0, POINT_AT_RESULTS), copied = find_near(map, copy, 0xaa0303f3);
    size_t fill = find_near(map, copied, ADVANCE_BASE);
    require(map, word_at(map, copy - 2) == 0xb85fc2b0); /* ldur w16, [x21, #-4] */
    mark(map, copy - 2, copy, LJ_SPAN_LINKED, X_BASE);
    mark(map, copy + 1, copied, LJ_SPAN_LINKED, 2 | AT_FUNCTION);
    mark(map, fill, find_branch(map, fill), LJ_SPAN_LINKED, 2 | AT_FUNCTION);

    /* The returns of no result and of one come next, and end with sub x19, x3, x27, lsl #3. */
    for (size_t i = 0, at = find_branch(map, find_near(map, fill, LOAD_LINK)); i < 2; i++) {
        size_t loaded = find_near(map, at, LOAD_LINK);
        at = find_near(map, loaded, 0xcb1b0c73);
        mark(map, loaded + 1, at, LJ_SPAN_LINKED, X_BASE);
    }

    /* From a metamethod: ldur x2, [x17, #-16]; mov x3, x19; ldur x21, [x3, #-24]. */
    size_t resume = find(map, 0, 0xf85f0222), kept = find_near(map, resume, 0xaa1303e3);
    mark(map, resume, kept, LJ_SPAN_LINKED, X_BASE);
    mark(map, kept + 1, find_near(map, kept, 0xf85e8075), LJ_SPAN_LINKED, 3);
}

static void map_builtins(struct map *map)
{
    /* They begin with assert, at ldr x0, [x19], and end with a step of the collector. */
    size_t first = find(map, find(map, 0, MAKE_CFRAME), 0xf9400260);
    size_t last = find_near(map, find(map, first, 0xaa1b03fe), RET); /* mov x30, x27 */
    require(map, word_at(map, first + 3) == LOAD_LINK);
    mark(map, with_bti(map, first), last, LJ_SPAN_BUILTIN, 0);

    /* next has C store its results, at an address that it gives by sub x2, x19, #16. */
    size_t next = find(map, first, POINT_AT_RESULTS) + 1;
    mark(map, next, next, LJ_SPAN_BUILTIN, ID_NEXT);

    size_t returned = find(map, first, 0xcb090f73); /* sub x19, x27, x9, lsl #3 */
    mark(map, returned + 1, find_near(map, returned, DISPATCH), LJ_SPAN_BODY, 0);

    /* resume and wrap save the base, and then read the coroutine's: ldp x17, x1, [x0, #32]. */
    for (size_t i = 0, at = first; i < 2; i++) {
        at = find(map, at + 1, 0xa9420411);
        mark(map, at, find_near(map, at, LOAD_BASE), LJ_SPAN_RETURNED, 0);
    }
}

static void map_calls(struct map *map)
{
    /* Two bytecodes, pcall and xpcall each begin with mov x17, x19. */
    for (size_t i = 0, at = 0; i < 4; i++) {
        at = find(map, at + 1, 0xaa1303f1);
        size_t last = i < 2 ? find_end_of_call(map, at) : find_branch(map, at);
        mark(map, at + 1, last, LJ_SPAN_CALLING, X_OLD_BASE);
    }
    /* __index and __newindex, which have saved the base: sub x9, x19, #2. */
    for (size_t i = 0, at = 0; i < 2; i++) {
        at = find(map, at + 1, 0xd1000a69);
        mark(map, at, find_branch(map, at), LJ_SPAN_RETURNED, 0);
    }
    /* The metamethod of an operator, whose frame is at x0: add x21, x9, #2. Then __call. */
    size_t linked = find(map, 0, 0x91000935), call = find(map, linked, STORE_OLD_BASE);
    mark(map, linked + 1, find_branch(map, linked), LJ_SPAN_LINKED, 0);
    mark(map, call - 1, find_end_of_call(map, call), LJ_SPAN_LINKED, X_BASE);
}

static void map_helpers(struct map *map)
{
    /* They come last before the entry for callbacks, and begin with a remainder: eor; cmp w3, #0.
     */
    size_t first = find(map, find(map, 0, 0xaa1b03fe), 0x4a010003);
    require(map, word_at(map, first + 1) == 0x7100007f && word_at(map, map->callback - 1) == RET);
    mark(map, with_bti(map, first), map->callback - 1, LJ_SPAN_LEAF, 0);

    /* add x9, x22, w16, uxtb #3; and soon ldr x8, [x9, #dispatch]. */
    size_t load = find_access(map, find(map, 0, 0x8b300ec9), 0xf9400128);
    require(map, map->build->dispatch == 0);
    map->build->dispatch = offset_in(word_at(map, load));
}

static void map_traces(struct map *map)
{
    struct lj_build *build = map->build;
    size_t handler = search(map, 0, 0xd10803ff); /* sub sp, sp, #512 */
    if (handler == map->count)
        return; /* built without the compiler */

    /* It works out the trace's number, and stores w0, the exit's, and then w1, the trace's. */
    size_t note = find_access(map, find(map, handler, 0x53055021), 0xb90002c0);
    require(map, without_offset(word_at(map, note + 1)) == 0xb90002c1);
    build->exit_handler = address_of(map, with_bti(map, handler));
    build->exit_noted = address_of(map, note + 2);
    build->exit_number = offset_in(word_at(map, note));
    build->exited_trace = offset_in(word_at(map, note + 1));
    mark(map, with_bti(map, handler), find_branch(map, note), LJ_SPAN_EXIT, 0);

    /* The way in loads the list into x0 and a trace from it, and stores x19. */
    size_t load = find(map, 0, 0xf87c781c), list = find_access(map, load - 2, 0xf94002c0);
    require(map, list < load);
    build->traces = offset_in(word_at(map, list));
    build->jit_base = offset_in(word_at(map, find_access(map, load, 0xf90002d3)));
}

static void join_marks(struct map *map)
{
    struct lj_build *build = map->build;
    for (size_t at = 0; at < map->count && !map->failed; at++) {
        struct lj_span span = map->marks[at];
        if (at && span.kind == map->marks[at - 1].kind &&
            span.cfa_offset == map->marks[at - 1].cfa_offset)
            continue;
        span.offset = (uint16_t)(at * WORD);
        require(map, build->span_count < LJ_MAX_SPANS);
        if (!map->failed)
            build->spans[build->span_count++] = span;
    }
}

const char *swvi_lj_map_code(struct lj_build *build, uintptr_t bias)
{
    static const struct {
        void (*run)(struct map *);
        const char *subject;
    } parts[] = {{map_entries, "the interpreter's entries"},
                 {map_returns_to_c, "the interpreter's returns to C"},
                 {map_returns_to_lua, "the interpreter's returns to Lua"},
                 {map_builtins, "the built-in functions"},
                 {map_calls, "the interpreter's calls"},
                 {map_helpers, "the interpreter's helpers"},
                 {map_traces, "the ways into and out of traces"},
                 {join_marks, "an interpreter of the usual shape"}};
    struct map map = {.build = build,
                      .code = (const uint32_t *)(bias + build->interpreter.start),
                      .count = build->interpreter.length / WORD};
    if (!map.count || build->interpreter.length > UINT16_MAX)
        return "an interpreter of the usual size";
    if (!(map.marks = calloc(map.count, sizeof *map.marks)))
        return "the memory to map the interpreter";
    size_t done = 0;
    while (done < ARRAY_LENGTH(parts) && !map.failed)
        parts[done++].run(&map);
    free(map.marks);
    if (map.failed)
        return parts[done - 1].subject;

    /* The function through which the FFI calls C follows the interpreter. */
    uintptr_t start, end = (uintptr_t)(map.code + map.count);
    size_t length;
    if (!build->callback_entry)
        return NULL;
    if (swv_function_range(end, &start, &length) != 0 || start != end ||
        map.code[map.count + is_bti(map.code[map.count])] != FFI_CALL_PUSH)
        return "the FFI's way to call C";
    build->ffi_call = (struct lj_extent){(uint32_t)(start - bias), (uint32_t)length};
    return NULL;
}
