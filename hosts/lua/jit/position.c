/*
 * A stretch may finish some inlined calls, pass through others, and begin yet more. These calls
 * form a tree, and each gets the lines of its own route and a weight: the count of its instructions
 * that can be doing what the trace is doing. A call is shown if it has most of its caller's weight,
 * and is doubtful unless it has all.
 */
#include "hosts/lua/jit/position.h"

#include <string.h>

#include "base/util.h"
#include "hosts/lua/jit/call_site.h"
#include "hosts/lua/jit/route.h"
#include "hosts/lua/jit/stretch.h"

#define MAX_CALLS 28
#define MAX_STRETCHES_SEARCHED 128
#define NO_PARENT (-1)
#define FIRST_ARGUMENT 2  /* in slots, from the function that is called */
#define ITERATOR_SLOTS 3U /* a generic loop keeps its iterator this far below each call of it */

/* How a call's route begins or ends. The first three are those of enum lj_meaning. */
enum edge {
    EDGE_NEXT = LJ_PC_NEXT,
    EDGE_UNTAKEN = LJ_PC_UNTAKEN,
    EDGE_EITHER = LJ_PC_EITHER,
    EDGE_CALL = 4, /* in the call or metamethod at the position */
    EDGE_OPEN = 8  /* at the function's entry, or at any return */
};

struct call {
    uintptr_t closure, code;
    uint32_t from, to;
    uint32_t site; /* the position of this call in its parent */
    int32_t first_line, last_line;
    uint16_t own_weight, weight;
    uint8_t from_edge, to_edge; /* 0 if the call only waits for another throughout */
    int8_t parent;
    bool may_hide_call; /* a function that we did not find may have been inlined into it */
};

struct survey {
    const struct lj_reader *reader;
    uintptr_t global;
    const struct lj_trace *trace;
    const struct lj_frame *root;
    unsigned work; /* the kinds that can be going on */
    unsigned ffi_calls;
    bool inlines, inlines_metamethod; /* Lua functions, anywhere in the trace */
    bool has_c_operator;              /* on a C object, whose metamethod may make another */
    int count;
    struct call calls[MAX_CALLS];
};

/* The frames of a snapshot, innermost first. */
struct chain {
    int count;
    enum edge edge; /* of the innermost; the others are in calls */
    struct link {
        uintptr_t closure, code;
        uint32_t position;
    } links[LJ_MAX_LEVELS];
};

static bool read_function(const struct lj_reader *reader, uintptr_t closure, uintptr_t code,
                          struct lj_function *function)
{
    return closure ? swvi_lj_read_closure(reader, closure, function)
                   : swvi_lj_read_proto(reader, code - sizeof function->proto, function);
}

bool swvi_lj_level_function(const struct lj_reader *reader, const struct lj_level *level,
                            struct lj_function *function)
{
    return read_function(reader, level->closure, level->code, function);
}

static uintptr_t pc_at(uintptr_t code, uint32_t position)
{
    return code + (position + (uintptr_t)1) * LJ_INSTRUCTION;
}

/* Calls that are too deep are left out, and their caller is taken to be about to make them. */
static void add_link(struct chain *chain, const struct lj_frame *frame)
{
    const struct lj_function *function = &frame->function;
    bool has_pc = lj_has_pc(function, frame->pc) && frame->pc != function->code;
    if (chain->count == LJ_MAX_LEVELS)
        chain->count = 0;
    if (!chain->count && !has_pc)
        return;
    uintptr_t position = has_pc ? (frame->pc - function->code) / LJ_INSTRUCTION - 1 : 0;
    chain->links[chain->count++] =
        (struct link){function->closure, function->code, (uint32_t)position};
}

static bool read_chain(const struct survey *survey, unsigned number, enum lj_meaning meaning,
                       struct chain *chain)
{
    struct lj_snapshot snapshot;
    struct lj_frame frame;
    int frames = 1;
    chain->count = 0;
    if (!swvi_lj_open_snapshot(survey->reader, survey->trace, number, &snapshot))
        return false;
    while (lj_is_inlined(&snapshot)) {
        enum lj_step step = swvi_lj_step_inlined(survey->reader, &snapshot, &frame);
        if (step == LJ_STEP_BROKEN)
            return false;
        if (step == LJ_STEP_FRAME) {
            add_link(chain, &frame);
            frames++;
        }
    }
    frame = *survey->root;
    if (!swvi_lj_finish_snapshot(survey->reader, &snapshot, &frame))
        return false;
    add_link(chain, &frame);
    chain->edge = frames == chain->count ? (enum edge)meaning : EDGE_NEXT;
    return chain->count > 0;
}

/* Counts from the outermost. */
static const struct link *link_at(const struct chain *chain, int level)
{
    return &chain->links[chain->count - 1 - level];
}

static uint8_t edge_at(const struct chain *chain, int level)
{
    return level == chain->count - 1 ? (uint8_t)chain->edge : EDGE_CALL;
}

static struct call *add_call(struct survey *survey, const struct link *link, int parent,
                             uint32_t site)
{
    if (survey->count == MAX_CALLS) {
        survey->calls[parent == NO_PARENT ? 0 : parent].may_hide_call = true;
        return NULL;
    }
    struct call *call = &survey->calls[survey->count++];
    *call = (struct call){
        .closure = link->closure, .code = link->code, .site = site, .parent = (int8_t)parent};
    return call;
}

/* Adds a chain's calls from `level` inward, which the stretch either finishes or begins. */
static void add_open_calls(struct survey *survey, const struct chain *chain, int level,
                           bool finishes)
{
    for (int parent = level - 1; level < chain->count; level++, parent = survey->count - 1) {
        const struct link *link = link_at(chain, level);
        struct call *call =
            add_call(survey, link, parent, level ? link_at(chain, level - 1)->position : 0);
        if (!call)
            return;
        call->from = call->to = link->position;
        call->from_edge = finishes ? edge_at(chain, level) : EDGE_OPEN;
        call->to_edge = finishes ? EDGE_OPEN : edge_at(chain, level);
    }
}

static void plant_tree(struct survey *survey, const struct chain *start, const struct chain *end)
{
    int level = 0;
    survey->count = 0;
    while (level < start->count && level < end->count) {
        const struct link *from = link_at(start, level), *to = link_at(end, level);
        if (from->code != to->code)
            break; /* there was a tail call */
        struct call *call =
            add_call(survey, from, level - 1, level ? link_at(start, level - 1)->position : 0);
        uint8_t from_edge = edge_at(start, level), to_edge = edge_at(end, level);
        level++;
        if (from_edge != EDGE_CALL || to_edge != EDGE_CALL || from->position != to->position) {
            call->from = from->position;
            call->to = to->position;
            call->from_edge = from_edge;
            call->to_edge = to_edge;
            break;
        }
    }
    add_open_calls(survey, start, level, true);
    add_open_calls(survey, end, level, false);
}

/* The kinds of work for which an instruction can have made code. */
static unsigned work_of(unsigned opcode)
{
    static const struct {
        uint8_t last;
        uint16_t work;
    } runs[] = {{BC_ISGT, LJ_WORK_ANY | LJ_WORK_ORDER},
                {BC_ISNEP, LJ_WORK_ANY},
                {BC_NOT, LJ_WORK_SLOT},
                {BC_UNM, LJ_WORK_ANY | LJ_WORK_CDATA},
                {BC_LEN, LJ_WORK_LOAD | LJ_WORK_LENGTH},
                {BC_POW, LJ_WORK_ANY | LJ_WORK_CDATA},
                {BC_CAT, LJ_WORK_TEXT},
                {BC_KNIL, 0},
                {BC_UGET, LJ_WORK_LOAD},
                {BC_USETP, LJ_WORK_ANY | LJ_WORK_BARRIER},
                {BC_TNEW - 1, 0},
                {BC_TDUP, LJ_WORK_TABLE},
                {BC_GGET, LJ_WORK_LOAD},
                {BC_GSET, LJ_WORK_ANY | LJ_WORK_NEW_KEY},
                {BC_TGETR, LJ_WORK_LOAD | LJ_WORK_CDATA},
                {BC_TSETR, LJ_WORK_ANY | LJ_WORK_NEW_KEY},
                {BC_ITERC, LJ_WORK_ALL},
                {BC_ITERN, LJ_WORK_ANY | LJ_WORK_NEXT},
                {BC_ISNEXT, LJ_WORK_LOAD | LJ_WORK_SLOT},
                {BC_JFORI, LJ_WORK_SLOT},
                {BC_JMP, 0},
                {UINT8_MAX, LJ_WORK_ANY | LJ_WORK_CDATA}};
    size_t i = 0;
    while (opcode > runs[i].last)
        i++;
    bool is_math =
        opcode == BC_MODVN || opcode == BC_MODNV || opcode == BC_MODVV || opcode == BC_POW;
    return runs[i].work ? runs[i].work | LJ_WORK_OTHER | (is_math ? LJ_WORK_MATH : 0) : 0;
}

static bool may_have_metamethod(unsigned opcode)
{
    return opcode <= BC_ISNEP || (opcode >= BC_UNM && opcode <= BC_CAT) ||
           (opcode >= BC_GGET && opcode <= BC_TSETR);
}

static void add_line(const struct survey *survey, struct call *call,
                     const struct lj_function *function, uint32_t position)
{
    int32_t line = swvi_lj_line(survey->reader, function, pc_at(call->code, position));
    if (line > 0 && (!call->first_line || line < call->first_line))
        call->first_line = line;
    if (line > call->last_line)
        call->last_line = line;
}

/*
 * A trace keeps each function that it calls, or its prototype, among its constants. Sets the id and
 * code of the next one.
 */
static bool next_callee(const struct survey *survey, uint32_t *reference, struct lj_closure *callee)
{
    struct lj_constant constant;
    while (swvi_lj_next_object(survey->reader, survey->trace, reference, &constant)) {
        if (constant.ir.type == LJ_PROTO) {
            callee->id = LJ_ID_LUA;
            callee->code = constant.value + sizeof(struct lj_proto);
            return true;
        }
        if (constant.ir.type == LJ_FUNCTION &&
            lj_read(survey->reader, callee, constant.value, sizeof *callee))
            return true;
    }
    return false;
}

static bool has_inlined(const struct survey *survey, uintptr_t code)
{
    struct lj_closure callee;
    for (uint32_t at = survey->trace->lowest_constant; next_callee(survey, &at, &callee);)
        if (callee.id == LJ_ID_LUA && callee.code == code)
            return true;
    return false;
}

/* `names` has a NUL after each name, and another at the end. */
static bool is_one_of(const struct survey *survey, uint8_t id, const char *names)
{
    const struct lj_build *build = &survey->reader->vm->build;
    const char *own = build->names + build->name_at[id];
    for (const char *name = names; *name; name += strlen(name) + 1)
        if (strcmp(name, own) == 0)
            return true;
    return false;
}

static void survey_callees(struct survey *survey)
{
    static const char operators[] = "cdata.__add\0cdata.__sub\0cdata.__mul\0cdata.__div\0"
                                    "cdata.__mod\0cdata.__pow\0cdata.__unm\0cdata.__index\0";
    struct lj_closure callee;
    survey->inlines = survey->has_c_operator = false;
    for (uint32_t at = survey->trace->lowest_constant; next_callee(survey, &at, &callee);) {
        if (callee.id == LJ_ID_LUA)
            survey->inlines |= callee.code != survey->root->function.code;
        else
            survey->has_c_operator |= is_one_of(survey, callee.id, operators);
    }
    survey->inlines_metamethod =
        survey->inlines && swvi_lj_inlines_metamethod(survey->reader, survey->trace);
}

/* A tail call may lead to a function that the stretch ends in. */
static bool is_begun(const struct survey *survey, int parent, uint32_t site, uintptr_t code)
{
    for (const struct call *call = survey->calls; call < survey->calls + survey->count; call++)
        if (call->parent == parent && call->site == site && call->code == code)
            return true;
    return false;
}

/* The function that a call's variable holds now, which may not be the one that it held then. */
static bool find_callee(const struct survey *survey, const struct lj_frame *frame,
                        struct lj_bytecode call, struct lj_function *callee)
{
    struct lj_reader unsure = lj_unsure(survey->reader);
    uint64_t value = 0;
    if (call.opcode != BC_ITERC)
        value = swvi_lj_callee(&unsure, frame, call.slot);
    else if (frame->base)
        value = lj_slot(&unsure, frame->base + (call.slot - ITERATOR_SLOTS) * LJ_SLOT);
    return swvi_lj_read_closure(&unsure, lj_object(value, LJ_FUNCTION), callee);
}

/* Adds a call that begins and ends within the stretch, so that no snapshot shows it. */
static int add_whole_call(struct survey *survey, int index, uint32_t position, bool is_tail,
                          const struct lj_function *callee)
{
    int parent = is_tail ? survey->calls[index].parent : index;
    uint32_t site = is_tail ? survey->calls[index].site : position;
    if (is_tail && is_begun(survey, parent, site, callee->code))
        return NO_PARENT;
    struct call *call =
        add_call(survey, &(struct link){callee->closure, callee->code, 0}, parent, site);
    if (!call)
        return NO_PARENT;
    call->from_edge = call->to_edge = EDGE_OPEN;
    return survey->count - 1;
}

/* The compiler turns these into a few instructions, with no helper. */
static const char plain_builtins[] =
    "bit.band\0bit.bor\0bit.bxor\0bit.bnot\0bit.lshift\0bit.rshift\0bit.arshift\0bit.rol\0"
    "bit.ror\0bit.tobit\0math.floor\0math.ceil\0math.abs\0math.min\0math.max\0math.sqrt\0"
    "ipairs\0ipairs iterator\0pairs\0type\0assert\0select\0getmetatable\0setmetatable\0"
    "string.byte\0";

static bool find_inlined_callee(const struct survey *survey, struct lj_frame *frame,
                                struct lj_bytecode call, struct lj_function *callee)
{
    return find_callee(survey, frame, call, callee) &&
           (callee->id != LJ_ID_LUA || has_inlined(survey, callee->code));
}

/* pcall keeps a frame of its own, under that of its first argument. */
static bool add_protected_call(struct survey *survey, int index, struct lj_frame *frame,
                               uint32_t position, struct lj_bytecode instruction,
                               const struct lj_function *pcall)
{
    struct lj_function callee;
    bool is_tail = lj_is_tail_call(instruction);
    instruction.slot += FIRST_ARGUMENT;
    if (!find_inlined_callee(survey, frame, instruction, &callee) || callee.id != LJ_ID_LUA)
        return false;
    int protector = add_whole_call(survey, index, position, is_tail, pcall);
    if (protector != NO_PARENT)
        add_whole_call(survey, protector, 0, false, &callee);
    return true;
}

/* The work that a call does in the caller's own frame. */
static unsigned work_of_call(struct survey *survey, int index, struct lj_frame *frame,
                             uint32_t position, struct lj_bytecode instruction)
{
    struct lj_function callee;
    if (!survey->inlines && survey->work & LJ_WORK_ANY)
        return LJ_WORK_ALL; /* the callee could make no difference */
    frame->pc = pc_at(frame->function.code, position);
    if (!find_inlined_callee(survey, frame, instruction, &callee)) {
        if (survey->ffi_calls)
            survey->ffi_calls--;
        else
            survey->calls[index].may_hide_call |= survey->inlines;
    } else if (callee.id == LJ_ID_LUA) {
        add_whole_call(survey, index, position, lj_is_tail_call(instruction), &callee);
        return 0;
    } else if (is_one_of(survey, callee.id, plain_builtins)) {
        return LJ_WORK_ANY | LJ_WORK_CDATA | LJ_WORK_OTHER;
    } else if (is_one_of(survey, callee.id, "pcall\0xpcall\0")) {
        if (add_protected_call(survey, index, frame, position, instruction, &callee))
            return 0;
        survey->calls[index].may_hide_call |= survey->inlines;
    }
    return LJ_WORK_ALL;
}

static void weigh_instruction(struct survey *survey, int index, struct lj_frame *frame,
                              uint32_t position, struct lj_bytecode instruction)
{
    struct call *call = &survey->calls[index];
    unsigned opcode = instruction.opcode;
    unsigned work = opcode >= BC_CALLM && opcode <= BC_ITERC
                        ? work_of_call(survey, index, frame, position, instruction)
                        : work_of(opcode);
    bool hides = survey->inlines_metamethod && may_have_metamethod(opcode);
    call->may_hide_call |= hides;
    if (hides || work & survey->work) {
        call->own_weight++;
        add_line(survey, call, &frame->function, position);
    }
}

/* The places where a call's route can begin and end. */
struct bounds {
    struct lj_positions starts, ends;
    struct lj_positions branches; /* the route begins with the test of one of these */
};

static bool find_bounds(struct lj_listing *listing, const struct call *call, struct bounds *bounds)
{
    if (call->from_edge & EDGE_UNTAKEN &&
        !swvi_lj_add_branches(listing, call->from, &bounds->branches, &bounds->starts))
        lj_add(listing, &bounds->starts, call->from);
    if (call->from_edge & EDGE_NEXT)
        lj_add(listing, &bounds->starts, call->from);
    if (call->from_edge == EDGE_CALL)
        swvi_lj_add_sequels(listing, call->from, &bounds->starts);
    if (call->from_edge == EDGE_OPEN)
        lj_add(listing, &bounds->starts, 0);

    if (call->to_edge == EDGE_OPEN)
        swvi_lj_add_returns(listing, &bounds->ends);
    else if (!(call->to_edge & EDGE_UNTAKEN) ||
             !swvi_lj_add_branches(listing, call->to, &bounds->ends, NULL) ||
             call->to_edge & EDGE_NEXT)
        lj_add(listing, &bounds->ends, call->to);
    /* Beyond the window there may be returns that we cannot see. */
    return call->to_edge != EDGE_OPEN || listing->end == listing->length;
}

/* Only the operands of a branch or a call that ends the route are loaded within it. */
static void weigh_route(struct survey *survey, int index, struct lj_frame *frame,
                        struct lj_listing *listing, const struct bounds *bounds,
                        const struct lj_positions *route)
{
    struct call *call = &survey->calls[index];
    for (uint32_t at = listing->first; at < listing->end; at++) {
        bool is_end = lj_has(listing, &bounds->ends, at);
        bool is_start = lj_has(listing, &bounds->branches, at);
        bool is_passed = lj_has(listing, route, at) || (is_end && call->to_edge == EDGE_OPEN);
        if (!is_end && !is_start && !is_passed)
            continue;
        struct lj_bytecode instruction = swvi_lj_instruction(listing, at);
        bool is_comparison = instruction.opcode <= BC_ISNEP;
        if (is_passed || (is_start && is_comparison)) {
            weigh_instruction(survey, index, frame, at, instruction);
        } else if (is_start ? survey->work & LJ_WORK_ANY
                            : call->to_edge != EDGE_NEXT && survey->work & LJ_WORK_SLOT &&
                                  work_of(instruction.opcode)) {
            call->own_weight++;
            add_line(survey, call, &frame->function, at);
        }
    }
}

static NOINLINE bool weigh_call(struct survey *survey, int index)
{
    struct call *call = &survey->calls[index];
    struct lj_frame frame;
    if (!call->from_edge)
        return true;
    if (!read_function(survey->reader, call->closure, call->code, &frame.function))
        return false;
    if (frame.function.id != LJ_ID_LUA)
        return true;
    frame.base = index == 0 && call->code == survey->root->function.code ? survey->root->base : 0;

    struct lj_listing listing;
    struct bounds bounds = {0};
    struct lj_positions route;
    swvi_lj_open_listing(&listing, survey->reader, survey->global, &frame.function, call->from);
    bool is_round =
        call->from_edge == EDGE_NEXT && call->to_edge == EDGE_NEXT && call->from == call->to;
    if (!find_bounds(&listing, call, &bounds) ||
        !swvi_lj_find_route(&listing, &bounds.starts, &bounds.ends, is_round, &route))
        return false;
    weigh_route(survey, index, &frame, &listing, &bounds, &route);
    return true;
}

/* Returns the weight of the whole tree, or -1 if some call has no route. */
static int weigh_tree(struct survey *survey)
{
    int total = 0;
    for (int i = 0; i < survey->count; i++)
        if (!weigh_call(survey, i))
            return -1;
    for (int i = survey->count - 1; i >= 0; i--) {
        struct call *call = &survey->calls[i];
        struct lj_function function;
        call->weight += call->own_weight;
        if (call->parent == NO_PARENT) {
            total += call->weight;
        } else if (call->weight) {
            struct call *parent = &survey->calls[call->parent];
            parent->weight += call->weight;
            if (read_function(survey->reader, parent->closure, parent->code, &function))
                add_line(survey, parent, &function, call->site);
        }
    }
    return total;
}

static int heaviest_child(const struct survey *survey, int parent)
{
    int best = NO_PARENT;
    for (int i = 0; i < survey->count; i++)
        if (survey->calls[i].parent == parent &&
            (best == NO_PARENT || survey->calls[i].weight > survey->calls[best].weight))
            best = i;
    return best;
}

static void choose_levels(const struct survey *survey, int total, struct lj_position *position)
{
    position->count = 0;
    for (int index = heaviest_child(survey, NO_PARENT); index != NO_PARENT;) {
        const struct call *call = &survey->calls[index];
        index = heaviest_child(survey, index);
        if (index != NO_PARENT && (3 * survey->calls[index].weight < 2 * call->weight ||
                                   position->count == LJ_MAX_LEVELS - 1))
            index = NO_PARENT;
        bool is_last = index == NO_PARENT;
        position->levels[position->count++] = (struct lj_level){
            .closure = call->closure,
            .code = call->code,
            .pc = is_last ? 0 : pc_at(call->code, survey->calls[index].site),
            .line = call->first_line,
            .line_end = call->last_line > call->first_line ? call->last_line : 0,
            .is_doubtful =
                is_last ? call->own_weight < total || call->may_hide_call : call->weight < total};
    }
}

/* The snapshot's own frames and lines. */
static void take_chain(const struct survey *survey, const struct chain *chain, bool is_doubtful,
                       struct lj_position *position)
{
    position->count = chain->count;
    for (int i = 0; i < chain->count; i++) {
        const struct link *link = link_at(chain, i);
        struct lj_function function;
        uintptr_t pc = pc_at(link->code, link->position);
        position->levels[i] = (struct lj_level){
            .closure = link->closure, .code = link->code, .pc = pc, .is_doubtful = is_doubtful};
        if (read_function(survey->reader, link->closure, link->code, &function))
            position->levels[i].line = swvi_lj_line(survey->reader, &function, pc);
    }
}

/*
 * A trace calls the collector only at its head and at the top of its loop, on behalf of all that it
 * allocates up to the next of those places. Widens the range of stretches to those that allocate.
 */
static unsigned find_allocations(const struct survey *survey, unsigned *first, unsigned *last)
{
    const struct lj_trace *trace = survey->trace;
    unsigned loop = swvi_lj_snapshot_at(survey->reader, trace, trace->code + trace->loop_offset);
    unsigned from = *first, end = from < loop ? loop : trace->snapshot_count, work = 0;
    for (unsigned number = from; number < end && number - from < MAX_STRETCHES_SEARCHED; number++) {
        struct lj_stretch stretch;
        if (!swvi_lj_read_stretch(survey->reader, trace, number, &stretch) || stretch.return_pc)
            break;
        if (!(stretch.work & LJ_WORK_ALLOCATES))
            continue;
        *first = work ? *first : number;
        *last = number;
        work |= stretch.work & LJ_WORK_ALLOCATES;
    }
    return work;
}

static unsigned work_while(enum lj_wait wait, unsigned work)
{
    unsigned foreign = work & (LJ_WORK_BUILTIN | LJ_WORK_MATH);
    if (wait == LJ_WAITS_FOR_LIBRARY && foreign)
        return foreign;
    return wait == LJ_WAITS_FOR_NOTHING ? work : work & LJ_WORK_CALLS;
}

/* Once a trace has returned from its frame, it runs in the caller's, and the snapshot is stale. */
static bool read_start(const struct survey *survey, unsigned number,
                       const struct lj_stretch *stretch, struct chain *start)
{
    struct lj_frame caller = {survey->root->function, 0, stretch->return_pc};
    if (!lj_has_pc(&caller.function, caller.pc))
        return read_chain(survey, number, stretch->meaning, start);
    *start = (struct chain){.edge = EDGE_CALL};
    add_link(start, &caller);
    return start->count > 0;
}

/* The last stretch of a loop ends where the trace began. */
static bool read_end(const struct survey *survey, unsigned number, struct chain *end)
{
    struct lj_stretch next;
    if (number + 1 == survey->trace->snapshot_count)
        return read_chain(survey, 0, LJ_PC_NEXT, end);
    return swvi_lj_read_stretch(survey->reader, survey->trace, number + 1, &next) &&
           read_chain(survey, number + 1, next.meaning, end);
}

static void survey_stretches(struct survey *survey, unsigned first, unsigned last, unsigned work,
                             enum lj_wait wait, struct lj_position *position)
{
    const struct lj_trace *trace = survey->trace;
    struct lj_stretch stretch;
    struct chain start, end;
    if (!swvi_lj_read_stretch(survey->reader, trace, first, &stretch) ||
        !read_start(survey, first, &stretch, &start))
        return;
    /* After its last snapshot, a trace only stores its values and jumps to what comes next. */
    if ((last + 1 == trace->snapshot_count && !trace->loop_offset) ||
        (stretch.return_pc && start.edge != EDGE_CALL)) {
        take_chain(survey, &start, false, position);
        return;
    }
    int total = read_end(survey, last, &end) ? 0 : -1;
    /* If nothing on the route explains the work, any of it may be the cause. */
    const unsigned tries[] = {work ? work : work_while(wait, stretch.work), LJ_WORK_ALL};
    for (size_t i = 0; total == 0 && i < ARRAY_LENGTH(tries); i++) {
        survey->work = tries[i];
        if (survey->has_c_operator && survey->work & LJ_WORK_STRUCT)
            survey->work |= LJ_WORK_CDATA;
        survey->ffi_calls = stretch.ffi_calls;
        plant_tree(survey, &start, &end);
        total = weigh_tree(survey);
    }
    if (total > 0)
        choose_levels(survey, total, position);
    else
        take_chain(survey, &start, total < 0, position);
}

NOINLINE void swvi_lj_find_position(const struct lj_reader *reader, uintptr_t global,
                                    const struct lj_trace *trace, uintptr_t address,
                                    enum lj_wait wait, const struct lj_frame *root,
                                    struct lj_position *position)
{
    struct survey survey;
    survey.reader = reader;
    survey.global = global;
    survey.trace = trace;
    survey.root = root;
    survey_callees(&survey);

    position->count = 1;
    position->levels[0] = (struct lj_level){root->function.closure, root->function.code,
                                            .is_doubtful = survey.inlines};
    unsigned first = swvi_lj_snapshot_at(reader, trace, address), last = first;
    unsigned work = wait == LJ_WAITS_FOR_COLLECTOR ? find_allocations(&survey, &first, &last) : 0;
    survey_stretches(&survey, first, last, work, wait, position);
}
