#include "hosts/lua/jit/survey.h"

#include "base/util.h"

struct lj_call *swvi_lj_add_call(struct lj_survey *survey, uintptr_t closure, uintptr_t code,
                                 int parent, uint32_t site)
{
    if (survey->count == LJ_MAX_CALLS) {
        survey->calls[parent == LJ_NO_PARENT ? 0 : parent].may_hide_call = true;
        return NULL;
    }
    struct lj_call *call = &survey->calls[survey->count++];
    *call =
        (struct lj_call){.closure = closure, .code = code, .site = site, .parent = (int8_t)parent};
    return call;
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
                {BC_FNEW, 0},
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

static void add_line(const struct lj_survey *survey, struct lj_call *call,
                     const struct lj_function *function, uint32_t position)
{
    int32_t line = swvi_lj_line(survey->reader, function, lj_pc_at(call->code, position));
    if (line > 0 && (!call->first_line || line < call->first_line))
        call->first_line = line;
    if (line > call->last_line)
        call->last_line = line;
}

/* A tail call may lead to a function that the stretch ends in. */
static bool is_begun(const struct lj_survey *survey, int parent, uint32_t site, uintptr_t code)
{
    for (const struct lj_call *call = survey->calls; call < survey->calls + survey->count; call++)
        if (call->parent == parent && call->site == site && call->code == code)
            return true;
    return false;
}

/* Adds a call that begins and ends within the stretch, so that no snapshot shows it. */
static int add_whole_call(struct lj_survey *survey, int index, uint32_t position, bool is_tail,
                          const struct lj_function *callee)
{
    int parent = is_tail ? survey->calls[index].parent : index;
    uint32_t site = is_tail ? survey->calls[index].site : position;
    if (is_tail && is_begun(survey, parent, site, callee->code))
        return LJ_NO_PARENT;
    struct lj_call *call = swvi_lj_add_call(survey, callee->closure, callee->code, parent, site);
    if (!call)
        return LJ_NO_PARENT;
    call->from_edge = call->to_edge = LJ_EDGE_OPEN;
    return survey->count - 1;
}

/* pcall keeps a frame of its own, under that of its first argument. */
static bool add_protected_call(struct lj_survey *survey, int index, const struct lj_frame *frame,
                               uint32_t position, struct lj_function *function)
{
    struct lj_bytecode instruction = lj_instruction(&survey->listing, position);
    int protector = add_whole_call(survey, index, position, lj_is_tail_call(instruction), function);
    if (protector == LJ_NO_PARENT ||
        swvi_lj_find_callee(survey->reader, &survey->uses, &survey->listing, frame,
                            instruction.slot + lj_frame_slots(survey->reader),
                            function) != LJ_CALLEE_LUA)
        return false;
    add_whole_call(survey, protector, 0, false, function);
    return true;
}

/* The work that a call does in the caller's own frame. */
static unsigned work_of_call(struct lj_survey *survey, int index, struct lj_frame *frame,
                             uint32_t position, struct lj_bytecode instruction)
{
    struct lj_function callee;
    if (!survey->uses.inlines && survey->work & LJ_WORK_ANY)
        return LJ_WORK_ALL; /* the callee could make no difference */
    frame->pc = lj_pc_at(frame->function.code, position);
    switch (swvi_lj_find_callee(survey->reader, &survey->uses, &survey->listing, frame,
                                instruction.slot, &callee)) {
    case LJ_CALLEE_LUA:
        add_whole_call(survey, index, position, lj_is_tail_call(instruction), &callee);
        return 0;
    case LJ_CALLEE_UNUSED:
        return 0;
    case LJ_CALLEE_PLAIN:
        return LJ_WORK_ANY | LJ_WORK_CDATA | LJ_WORK_OTHER;
    case LJ_CALLEE_NATIVE:
        return LJ_WORK_ALL;
    case LJ_CALLEE_PCALL:
        if (add_protected_call(survey, index, frame, position, &callee))
            return 0;
        break;
    case LJ_CALLEE_UNKNOWN:
        if (!survey->ffi_calls)
            break;
        survey->ffi_calls--;
        return LJ_WORK_ALL;
    }
    survey->calls[index].may_hide_call |= survey->uses.inlines;
    return LJ_WORK_ALL;
}

static void weigh_instruction(struct lj_survey *survey, int index, struct lj_frame *frame,
                              uint32_t position, struct lj_bytecode instruction)
{
    struct lj_call *call = &survey->calls[index];
    unsigned opcode = instruction.opcode;
    unsigned work = opcode >= BC_CALLM && opcode <= BC_ITERC
                        ? work_of_call(survey, index, frame, position, instruction)
                        : work_of(opcode);
    bool hides = survey->uses.inlines_metamethod && may_have_metamethod(opcode);
    call->may_hide_call |= hides;
    if (hides || work & survey->work) {
        call->own_weight++;
        add_line(survey, call, &frame->function, position);
    }
}

static bool find_bounds(const struct lj_listing *listing, const struct lj_call *call,
                        struct lj_bounds *bounds)
{
    *bounds = (struct lj_bounds){0};
    if (call->from_edge & LJ_EDGE_UNTAKEN &&
        !swvi_lj_add_branches(listing, call->from, &bounds->branches, &bounds->starts))
        lj_add(listing, &bounds->starts, call->from);
    if (call->from_edge & LJ_EDGE_NEXT)
        lj_add(listing, &bounds->starts, call->from);
    if (call->from_edge == LJ_EDGE_CALL)
        swvi_lj_add_sequels(listing, call->from, &bounds->starts);
    if (call->from_edge == LJ_EDGE_OPEN)
        lj_add(listing, &bounds->starts, 0);

    if (call->to_edge == LJ_EDGE_OPEN)
        swvi_lj_add_returns(listing, &bounds->ends);
    else if (!(call->to_edge & LJ_EDGE_UNTAKEN) ||
             !swvi_lj_add_branches(listing, call->to, &bounds->ends, NULL) ||
             call->to_edge & LJ_EDGE_NEXT)
        lj_add(listing, &bounds->ends, call->to);
    /* Beyond the window there may be returns that we cannot see. */
    return call->to_edge != LJ_EDGE_OPEN || listing->end == listing->length;
}

/* Only the operands of a branch or a call that ends the route are loaded within it. */
static NOINLINE void weigh_route(struct lj_survey *survey, int index, struct lj_frame *frame)
{
    struct lj_call *call = &survey->calls[index];
    const struct lj_listing *listing = &survey->listing;
    const struct lj_bounds *bounds = &survey->bounds;
    const struct lj_positions *route = &survey->route;
    struct lj_positions all;
    for (size_t i = 0; i < ARRAY_LENGTH(all.bits); i++)
        all.bits[i] = route->bits[i] | bounds->ends.bits[i] | bounds->branches.bits[i];
    LJ_FOR_EACH(at, listing, &all) {
        bool is_end = lj_has(listing, &bounds->ends, at);
        bool is_start = lj_has(listing, &bounds->branches, at);
        bool is_passed = lj_has(listing, route, at) || (is_end && call->to_edge == LJ_EDGE_OPEN);
        struct lj_bytecode instruction = lj_instruction(listing, at);
        bool is_comparison = instruction.opcode <= BC_ISNEP;
        if (is_passed || (is_start && is_comparison)) {
            weigh_instruction(survey, index, frame, at, instruction);
        } else if (is_start ? survey->work & LJ_WORK_ANY
                            : call->to_edge != LJ_EDGE_NEXT && survey->work & LJ_WORK_SLOT &&
                                  work_of(instruction.opcode)) {
            call->own_weight++;
            add_line(survey, call, &frame->function, at);
        }
    }
}

static NOINLINE bool weigh_call(struct lj_survey *survey, int index)
{
    struct lj_call *call = &survey->calls[index];
    struct lj_frame frame;
    if (!call->from_edge)
        return true;
    if (!swvi_lj_read_function(survey->reader, call->closure, call->code, &frame.function))
        return false;
    if (frame.function.id != LJ_ID_LUA)
        return true;
    frame.base = index == 0 && call->code == survey->root->function.code ? survey->root->base : 0;

    struct lj_bounds *bounds = &survey->bounds;
    struct lj_listing *listing = &survey->listing;
    if (!swvi_lj_read_listing(survey->reader, survey->global, &frame.function, call->from, listing))
        return false;
    swvi_lj_close_unused(survey->reader, &survey->uses, &frame.function, listing);
    bool is_round = survey->may_go_round && call->from_edge == LJ_EDGE_NEXT &&
                    call->to_edge == LJ_EDGE_NEXT && call->from == call->to;
    if (!find_bounds(listing, call, bounds) ||
        !swvi_lj_find_route(listing, &bounds->starts, &bounds->ends, is_round, &survey->route))
        return false;
    weigh_route(survey, index, &frame);
    return true;
}

/* Adds each call to its parent, and returns the total. */
static NOINLINE int sum_weights(struct lj_survey *survey)
{
    int total = 0;
    for (int i = survey->count - 1; i >= 0; i--) {
        struct lj_call *call = &survey->calls[i];
        struct lj_function function;
        call->weight += call->own_weight;
        if (call->parent == LJ_NO_PARENT) {
            total += call->weight;
        } else if (call->weight) {
            struct lj_call *parent = &survey->calls[call->parent];
            parent->weight += call->weight;
            if (swvi_lj_read_function(survey->reader, parent->closure, parent->code, &function))
                add_line(survey, parent, &function, call->site);
        }
    }
    return total;
}

int swvi_lj_weigh_calls(struct lj_survey *survey)
{
    for (int i = 0, shown = survey->count; i < survey->count; i++) {
        if (weigh_call(survey, i))
            continue;
        if (i < shown)
            return -1;
        /* The call may lie on a branch that was not taken. If not, it cannot be followed. */
        survey->calls[i].may_hide_call = true;
        survey->calls[i].own_weight = 1;
    }
    return sum_weights(survey);
}
