#include "hosts/lua/jit/position.h"

#include <stdatomic.h>

#include "base/util.h"
#include "hosts/lua/jit/call_site.h"
#include "hosts/lua/jit/position_memo.h"
#include "hosts/lua/jit/survey.h"

#define MAX_STRETCHES_SEARCHED 128
#define MAX_TREES 4
#define WORKSPACES 32

/* The frames of a snapshot, innermost first. */
struct chain {
    int count;
    enum lj_edge edge; /* of the innermost; the others are in calls */
    struct link {
        uintptr_t closure, code;
        uint32_t position;
    } links[LJ_MAX_LEVELS];
};

/*
 * This is too large for a signal handler's stack, so a capture borrows one. Only as many are ever
 * touched as there are captures in traces at one time.
 */
static struct workspace {
    atomic_bool is_taken;
    struct lj_position position, merged;
    struct chain start, end;
    struct lj_trace trace;
    struct lj_frame root;
    struct lj_survey survey;
} workspaces[WORKSPACES];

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

static bool read_chain(const struct lj_survey *survey, unsigned number, enum lj_meaning meaning,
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
    /* A trace ends by moving into its innermost frame, and that is not to be taken for a tail call.
     */
    if (frames > 1 && number + 1 == survey->trace->snapshot_count && chain->count &&
        chain->links[0].code == survey->root->function.code &&
        !lj_has_pc(&survey->root->function, snapshot.pc))
        return false;
    frame = *survey->root;
    if (!swvi_lj_finish_snapshot(survey->reader, &snapshot, &frame))
        return false;
    add_link(chain, &frame);
    chain->edge = frames == chain->count ? (enum lj_edge)meaning : LJ_EDGE_NEXT;
    return chain->count > 0;
}

/* Counts from the outermost. */
static const struct link *link_at(const struct chain *chain, int level)
{
    return &chain->links[chain->count - 1 - level];
}

static uint8_t edge_at(const struct chain *chain, int level)
{
    return level == chain->count - 1 ? (uint8_t)chain->edge : LJ_EDGE_CALL;
}

/* Adds a chain's calls from `level` inward, which the stretch either finishes or begins. */
static void add_open_calls(struct lj_survey *survey, const struct chain *chain, int level,
                           bool finishes)
{
    for (int parent = level - 1; level < chain->count; level++, parent = survey->count - 1) {
        const struct link *link = link_at(chain, level);
        struct lj_call *call = swvi_lj_add_call(survey, link->closure, link->code, parent,
                                                level ? link_at(chain, level - 1)->position : 0);
        if (!call)
            return;
        call->from = call->to = link->position;
        call->from_edge = finishes ? edge_at(chain, level) : LJ_EDGE_OPEN;
        call->to_edge = finishes ? LJ_EDGE_OPEN : edge_at(chain, level);
    }
}

/* How many frames, from the outermost, the two snapshots can have in common. */
static int count_shared(const struct chain *start, const struct chain *end)
{
    int level = 0;
    /* Where the functions differ, there was a tail call. */
    for (; level < start->count && level < end->count; level++) {
        const struct link *from = link_at(start, level), *to = link_at(end, level);
        if (from->code != to->code)
            break;
        if (edge_at(start, level) != LJ_EDGE_CALL || edge_at(end, level) != LJ_EDGE_CALL ||
            from->position != to->position)
            return level + 1;
    }
    return level;
}

/* `loops` says that the innermost shared frame leaves its call, and makes it again. */
static void plant_tree(struct lj_survey *survey, const struct chain *start, const struct chain *end,
                       int shared, bool loops)
{
    survey->count = 0;
    for (int level = 0; level < shared; level++) {
        const struct link *from = link_at(start, level);
        struct lj_call *call = swvi_lj_add_call(survey, from->closure, from->code, level - 1,
                                                level ? link_at(start, level - 1)->position : 0);
        call->from = from->position;
        call->to = link_at(end, level)->position;
        uint8_t from_edge = edge_at(start, level), to_edge = edge_at(end, level);
        if (from_edge != LJ_EDGE_CALL || to_edge != LJ_EDGE_CALL || call->from != call->to ||
            (loops && level == shared - 1)) {
            call->from_edge = from_edge;
            call->to_edge = to_edge;
        }
    }
    add_open_calls(survey, start, shared, true);
    add_open_calls(survey, end, shared, false);
}

/*
 * Returns the tree's weight, or -1. If no route joins the snapshots within one call, a loop further
 * out has made the same call again.
 */
static int grow_tree(struct workspace *space, unsigned work, unsigned ffi_calls)
{
    struct lj_survey *survey = &space->survey;
    int most = count_shared(&space->start, &space->end), total = -1;
    survey->work =
        work | (survey->uses.has_c_operator && work & LJ_WORK_STRUCT ? LJ_WORK_CDATA : 0);
    for (int shared = most; total < 0 && shared >= (most > 0) && most - shared < MAX_TREES;
         shared--) {
        survey->ffi_calls = ffi_calls;
        plant_tree(survey, &space->start, &space->end, shared, shared < most);
        total = swvi_lj_weigh_calls(survey);
    }
    return total;
}

static int heaviest_child(const struct lj_survey *survey, int parent)
{
    int best = LJ_NO_PARENT;
    for (int i = 0; i < survey->count; i++)
        if (survey->calls[i].parent == parent &&
            (best == LJ_NO_PARENT || survey->calls[i].weight > survey->calls[best].weight))
            best = i;
    return best;
}

/* A call is shown if it has most of its caller's weight, and is doubtful unless it has all. */
static void choose_levels(const struct lj_survey *survey, int total, struct lj_position *position)
{
    position->count = 0;
    for (int index = heaviest_child(survey, LJ_NO_PARENT); index != LJ_NO_PARENT;) {
        const struct lj_call *call = &survey->calls[index];
        index = heaviest_child(survey, index);
        if (index != LJ_NO_PARENT && (3 * survey->calls[index].weight < 2 * call->weight ||
                                      position->count == LJ_MAX_LEVELS - 1))
            index = LJ_NO_PARENT;
        bool is_last = index == LJ_NO_PARENT;
        position->levels[position->count++] = (struct lj_level){
            .closure = call->closure,
            .code = call->code,
            .pc = is_last ? 0 : lj_pc_at(call->code, survey->calls[index].site),
            .line = call->first_line,
            .line_end = call->last_line > call->first_line ? call->last_line : 0,
            .is_doubtful =
                is_last ? call->own_weight < total || call->may_hide_call : call->weight < total};
    }
}

/* The snapshot's own frames and lines. */
static void take_chain(const struct lj_survey *survey, const struct chain *chain,
                       struct lj_position *position)
{
    position->count = chain->count;
    for (int i = 0; i < chain->count; i++) {
        const struct link *link = link_at(chain, i);
        struct lj_function function;
        uintptr_t pc = lj_pc_at(link->code, link->position);
        position->levels[i] =
            (struct lj_level){.closure = link->closure, .code = link->code, .pc = pc};
        if (swvi_lj_read_function(survey->reader, link->closure, link->code, &function))
            position->levels[i].line = swvi_lj_line(survey->reader, &function, pc);
    }
}

/* For where no route is found, as when it is longer than the window. */
static void take_whole_function(const struct lj_survey *survey, struct lj_position *position)
{
    const struct lj_function *function = &survey->root->function;
    const struct lj_proto *proto = &function->proto;
    struct lj_level *level = position->levels;
    position->count = 1;
    *level =
        (struct lj_level){function->closure, function->code, .is_doubtful = survey->uses.inlines};
    if (function->id != LJ_ID_LUA || !proto->lines || proto->first_line < 0)
        return;
    int32_t last = (int32_t)((uint32_t)proto->first_line + proto->line_count);
    level->line = proto->first_line ? proto->first_line : 1;
    level->line_end = last > level->line ? last : 0;
}

/*
 * A trace calls the collector only at its head and at the top of its loop, on behalf of all that it
 * allocates up to the next of those places. Widens the range of stretches to those that allocate.
 */
static unsigned find_allocations(const struct lj_survey *survey, unsigned *first, unsigned *last)
{
    const struct lj_trace *trace = survey->trace;
    unsigned loop = swvi_lj_loop_snapshot(survey->reader, trace);
    unsigned from = *first, end = from < loop ? loop : trace->snapshot_count, work = 0;
    for (unsigned number = from; number < end && number - from < MAX_STRETCHES_SEARCHED; number++) {
        struct lj_stretch stretch;
        if (!swvi_lj_read_stretch(survey->reader, trace, number, &stretch) ||
            (stretch.return_pc && number > from))
            break;
        if (!(stretch.work & LJ_WORK_ALLOCATES))
            continue;
        *first = work ? *first : number;
        *last = number;
        work |= stretch.work & LJ_WORK_ALLOCATES;
    }
    return work;
}

bool swvi_lj_returns_before_allocating(const struct lj_reader *reader, const struct lj_trace *trace,
                                       uintptr_t return_pc, struct lj_bracket *bracket)
{
    struct lj_stretch stretch;
    for (unsigned number = bracket->first; number - bracket->first < MAX_STRETCHES_SEARCHED &&
                                           swvi_lj_read_stretch(reader, trace, number, &stretch);
         number++) {
        if (stretch.return_pc && number > bracket->first) {
            if (stretch.return_pc == return_pc)
                bracket->first = bracket->last = (uint16_t)number;
            return stretch.return_pc == return_pc;
        }
        if (stretch.work & LJ_WORK_ALLOCATES)
            break;
    }
    return false;
}

static unsigned work_while(enum lj_wait wait, unsigned work)
{
    unsigned foreign = work & (LJ_WORK_BUILTIN | LJ_WORK_MATH);
    if (wait == LJ_WAITS_FOR_LIBRARY && foreign)
        return foreign;
    return wait == LJ_WAITS_FOR_NOTHING ? work : work & LJ_WORK_CALLS;
}

/* Once a trace has returned from its frame, it runs in the caller's, and the snapshot is stale. */
static NOINLINE bool read_start(const struct lj_survey *survey, unsigned number,
                                const struct lj_stretch *stretch, struct chain *start)
{
    struct lj_frame caller = {survey->root->function, 0, stretch->return_pc};
    if (!lj_has_pc(&caller.function, caller.pc))
        return read_chain(survey, number, stretch->meaning, start);
    *start = (struct chain){.edge = LJ_EDGE_CALL};
    add_link(start, &caller);
    return start->count > 0;
}

/* The last stretch of a loop ends where the trace began. */
static bool read_end(const struct lj_survey *survey, unsigned number, struct chain *end)
{
    struct lj_stretch next;
    if (number + 1 == survey->trace->snapshot_count)
        return read_chain(survey, 0, LJ_PC_NEXT, end);
    return swvi_lj_read_stretch(survey->reader, survey->trace, number + 1, &next) &&
           read_chain(survey, number + 1, next.meaning, end);
}

static void survey_stretches(struct workspace *space, unsigned first, unsigned last, unsigned work,
                             enum lj_wait wait)
{
    struct lj_survey *survey = &space->survey;
    struct lj_position *position = &space->position;
    const struct lj_trace *trace = survey->trace;
    struct lj_stretch stretch;
    struct chain *start = &space->start, *end = &space->end;
    if (!swvi_lj_read_stretch(survey->reader, trace, first, &stretch) ||
        !read_start(survey, first, &stretch, start))
        return;
    /* After its last snapshot, a trace only stores its values and jumps to what comes next. */
    if ((last + 1 == trace->snapshot_count && !trace->loop_offset) ||
        (stretch.return_pc && start->edge != LJ_EDGE_CALL)) {
        take_chain(survey, start, position);
        return;
    }
    /* One instruction only keeps apart two snapshots of one place. */
    survey->may_go_round = stretch.length > 1 || last > first;
    if (!work)
        work = work_while(wait, stretch.work);
    int total = read_end(survey, last, end) ? grow_tree(space, work, stretch.ffi_calls) : -1;
    /* If nothing on the route explains the work, any of it may be the cause. */
    if (total == 0)
        total = grow_tree(space, LJ_WORK_ALL, stretch.ffi_calls);
    if (total > 0)
        choose_levels(survey, total, position);
    else if (total == 0)
        take_chain(survey, start, position);
}

static struct workspace *borrow_workspace(void)
{
    for (struct workspace *space = workspaces; space < workspaces + WORKSPACES; space++)
        if (!atomic_exchange_explicit(&space->is_taken, true, memory_order_acquire))
            return space;
    return NULL;
}

void swvi_lj_release_position(struct lj_position *position)
{
    struct workspace *space = (void *)((char *)position - offsetof(struct workspace, position));
    atomic_store_explicit(&space->is_taken, false, memory_order_release);
}

/* A table cannot be found in the middle of a trace, but the trace checks what it loads from one. */
static NOINLINE void prove_loads(const struct lj_survey *survey, struct lj_position *position)
{
    struct lj_frame caller;
    for (struct lj_level *level = position->levels + 1;
         level < position->levels + position->count && survey->uses.methods.count; level++) {
        struct lj_function *function = &caller.function;
        caller.pc = level[-1].pc;
        level->is_as_loaded =
            swvi_lj_read_function(survey->reader, level[-1].closure, level[-1].code, function) &&
            swvi_lj_find_method(survey->reader, &survey->uses,
                                swvi_lj_called_key(survey->reader, &caller), function) &&
            function->code == level->code &&
            (!function->closure || !level->closure || function->closure == level->closure);
    }
}

/* The trace and the root's function are read again, so that a memo depends on them. */
static NOINLINE bool work_out(struct workspace *space, const struct lj_reader *reader,
                              const struct lj_question *question)
{
    struct lj_reader exact = lj_exact(reader);
    struct lj_survey *survey = &space->survey;
    survey->reader = &exact;
    survey->global = question->global;
    survey->trace = &space->trace;
    survey->root = &space->root;
    space->root.base = question->base;
    if (!swvi_lj_read_trace(&exact, question->trace, &space->trace) ||
        !swvi_lj_read_function(&exact, question->closure, 0, &space->root.function))
        return false;
    swvi_lj_read_uses(&exact, survey->trace, survey->root->function.code, &survey->uses);
    take_whole_function(survey, &space->position);
    unsigned first = question->snapshot, last = first;
    unsigned work =
        question->wait == LJ_WAITS_FOR_COLLECTOR ? find_allocations(survey, &first, &last) : 0;
    survey_stretches(space, first, last, work, question->wait);
    prove_loads(survey, &space->position);
    return true;
}

static void widen_lines(struct lj_level *level, const struct lj_level *other)
{
    int32_t last = level->line_end ? level->line_end : level->line;
    int32_t other_last = other->line_end ? other->line_end : other->line;
    last = other_last > last ? other_last : last;
    if (!level->line || (other->line && other->line < level->line))
        level->line = other->line;
    level->line_end = last > level->line ? last : 0;
}

/* Keeps the calls that both positions are in, with the lines of both. */
static NOINLINE void merge(struct lj_position *into, const struct lj_position *other)
{
    for (int i = 0; i < into->count; i++) {
        struct lj_level *level = &into->levels[i];
        const struct lj_level *own = &other->levels[i];
        bool is_same = level->code == own->code; /* only a tail call can make the first differ */
        bool goes_on = i + 1 < into->count, other_goes_on = i + 1 < other->count;
        if (is_same)
            widen_lines(level, own);
        level->is_doubtful |= own->is_doubtful;
        level->is_as_loaded &= own->is_as_loaded;
        if (level->closure != own->closure && is_same && i)
            level->closure = 0;
        if (!is_same || !goes_on || !other_goes_on || level->pc != own->pc ||
            level[1].code != own[1].code) {
            level->is_doubtful |= !is_same || goes_on || other_goes_on;
            into->count = i + 1;
        }
    }
}

static ALWAYS_INLINE bool answer(struct workspace *space, const struct lj_reader *reader,
                                 const struct lj_question *question)
{
    /* A stack that is being moved is read through a copy, and a memo could not depend on that. */
    if (!reader->moving && swvi_lj_recall_position(reader->walk, question, &space->position))
        return true;
    if (!work_out(space, reader, question)) {
        swv_walk_recall(reader->walk, 0, 0, NULL);
        return false;
    }
    swvi_lj_remember_position(reader->walk, &space->position);
    return true;
}

struct lj_position *swvi_lj_find_position(const struct lj_reader *reader, uintptr_t global,
                                          const struct lj_trace *trace, struct lj_bracket bracket,
                                          enum lj_wait wait, const struct lj_frame *root)
{
    struct workspace *space =
        bracket.last - bracket.first < LJ_MAX_BRACKET ? borrow_workspace() : NULL;
    if (!space)
        return NULL;
    struct lj_question question = {global,     trace->at,     root->function.closure,
                                   root->base, bracket.first, wait};
    for (; answer(space, reader, &question); question.snapshot++) {
        if (question.snapshot > bracket.first)
            merge(&space->position, &space->merged);
        if (question.snapshot == bracket.last)
            return &space->position;
        space->merged = space->position;
    }
    swvi_lj_release_position(&space->position);
    return NULL;
}

/* Inlined frames reach the Lua stack only when the exit has restored them. */
static NOINLINE uintptr_t pc_after_exit(const struct lj_reader *reader, struct lj_snapshot snapshot,
                                        const struct lj_function *function)
{
    while (!lj_has_pc(function, snapshot.pc)) {
        struct lj_frame inlined;
        if (!lj_is_inlined(&snapshot) ||
            swvi_lj_step_inlined(reader, &snapshot, &inlined) == LJ_STEP_BROKEN)
            return 0;
    }
    return snapshot.pc;
}

NOINLINE struct lj_level swvi_lj_find_exit(const struct lj_reader *reader, uintptr_t global,
                                           bool is_collecting, const struct lj_frame *frame)
{
    const struct lj_build *build = &reader->vm->build;
    uint32_t trace_number = (uint32_t)lj_word(reader, global + build->exited_trace);
    uint32_t number = (uint32_t)lj_word(reader, global + build->exit_number);
    struct lj_trace trace;
    struct lj_snapshot snapshot;
    struct lj_level level = {0};
    if (!lj_numbered_trace(reader, global, trace_number, &trace) ||
        !swvi_lj_open_snapshot(reader, &trace, number, &snapshot))
        return level;
    level.line =
        swvi_lj_line(reader, &frame->function, pc_after_exit(reader, snapshot, &frame->function));
    if (!level.line || !is_collecting || lj_is_inlined(&snapshot))
        return level;

    struct lj_bracket bracket = {(uint16_t)number, (uint16_t)number};
    struct lj_position *position =
        swvi_lj_find_position(reader, global, &trace, bracket, LJ_WAITS_FOR_COLLECTOR, frame);
    if (!position)
        return level;
    if (position->levels[0].line && position->levels[0].code == frame->function.code) {
        level.line = position->levels[0].line;
        level.line_end = position->levels[0].line_end;
    }
    swvi_lj_release_position(position);
    return level;
}
