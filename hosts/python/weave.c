/*
 * The physical frames are gone through from the innermost, and each loop takes the run whose anchor
 * it holds. One state mostly accounts for all of them, so the others are looked for only when a
 * loop is left without a run.
 */
#include "hosts/python/weave.h"

#include <errno.h>
#include <limits.h>

#include "hosts/python/chain.h"
#include "hosts/python/function.h"
#include "hosts/python/generated.h"
#include "hosts/python/link.h"
#include "hosts/python/threads.h"

/* A state that has more runs than this is garbage that points to itself. */
#define MOST_RUNS 65536

/* In place of a physical frame's index. */
#define UNPLACED (INT_MAX - 1)
#define FINISHED INT_MAX

/* A state, and the next of its runs. */
struct strand {
    struct chain chain;
    struct run run;
    int holder; /* the physical frame that holds the run's anchor */
};

struct weaver {
    const struct reader *reader;
    struct strand strands[MOST_STATES];
    size_t count;
    int runs_left;
    bool has_searched;
    bool has_emitted;
};

static int find_holder(const struct reader *reader, uintptr_t anchor, int index)
{
    index = swvi_python_frame_holding(reader, anchor, index);
    return index >= 0 && swv_walk_role(reader->walk, index) ? index : UNPLACED;
}

/* Whether a chain has led back to a loop that the weaver has passed, as a damaged one may. */
static NOINLINE bool has_turned_back(const struct reader *reader, uintptr_t anchor)
{
    return find_holder(reader, anchor, 0) != UNPLACED;
}

/* Leaves out a run that is half made. Returns false if the chain cannot go on without it. */
static NOINLINE bool pass_broken_run(const struct reader *reader, struct strand *strand)
{
    struct chain *chain = &strand->chain;
    unsigned minor = reader->build->minor;
    bool can_pass = (minor == 11 || minor == 12) && strand->holder != UNPLACED;
    chain->cframe =
        can_pass ? swvi_python_next_cframe(reader, strand->holder, strand->run.anchor) : 0;
    bool is_only_run = can_pass && swv_walk_end_reason(reader->walk) == SWV_END_ROOT;
    uintptr_t outer =
        chain->cframe ? read_word(reader, chain->cframe + reader->layout->cframe.frame) : 0;
    if (strand->holder != 0 || (!chain->cframe && !is_only_run))
        swv_walk_mark(reader->walk, SWV_STACK_VM_LOST);
    else if (!swvi_python_is_entering(reader, chain->state, strand->run.first, outer))
        swv_walk_mark(reader->walk, SWV_STACK_VM_TRIMMED);
    return chain->cframe;
}

/*
 * For a run that is too long to be followed to its entry frame. It is the next loop's, unless a
 * signal has caught that one without a run, and there is another.
 */
static NOINLINE int holder_of_endless_run(const struct reader *reader, int from)
{
    int depth = swv_walk_depth(reader->walk), first = UNPLACED;
    if (swv_walk_is_suspended(reader->walk))
        return UNPLACED;
    for (int index = from; index < depth; index++) {
        if (swv_walk_role(reader->walk, index) != ROLE_LOOP)
            continue;
        if (first != UNPLACED)
            return UNPLACED;
        first = index;
        if (!(swv_walk_frame(reader->walk, index)->flags & SWV_FRAME_INTERRUPTED))
            return first;
    }
    return swv_walk_end_reason(reader->walk) == SWV_END_ROOT ? first : UNPLACED;
}

/* Whether no frame lies beyond this cframe, though it is not the root or a greenlet's base. */
static bool is_dead_end(const struct reader *reader, const struct chain *chain)
{
    const struct python_layout *layout = reader->layout;
    return !read_wild_word(reader, chain->cframe + layout->cframe.frame) &&
           read_wild_word(reader, chain->cframe + layout->cframe.previous) !=
               root_cframe(reader, chain);
}

/*
 * A loop of 3.11 or 3.12 may make its cframe current before it has filled it in. What the stack
 * held before then passes for a run, which is empty or has a frame that has returned, and which
 * does not lead to the next loop's cframe. The root is a true link only for a state's first loop.
 */
static NOINLINE bool leads_astray(const struct reader *reader, const struct strand *strand)
{
    const struct chain *chain = &strand->chain;
    uintptr_t next = swvi_python_next_cframe(reader, 0, strand->run.anchor);
    if (chain->cframe == root_cframe(reader, chain))
        return !strand->run.count && next && !swvi_python_has_subinterpreters(reader);
    return chain->cframe != next && (!strand->run.count || is_dead_end(reader, chain));
}

/* Only a loop makes frames current. In a tail-calling build, it calls a function to do so. */
static bool is_in_doubt(const struct reader *reader, const struct strand *strand)
{
    const struct run *run = &strand->run;
    unsigned minor = reader->build->minor;
    if (strand->holder > 1 || minor == 10)
        return false;
    if (minor <= 12 && strand->holder == 0 && !run->is_endless && leads_astray(reader, strand))
        return true;
    return run->count && !swvi_python_is_linked(reader, strand->chain.state, run->first);
}

/*
 * One chain may hold the runs of several fibers. A run that has no place on a suspended stack is
 * another's, unless the native walk has lost its way.
 */
static NOINLINE bool keeps_unplaced_run(const struct reader *reader)
{
    if (!swv_walk_is_suspended(reader->walk))
        return true;
    int end = swv_walk_end_reason(reader->walk);
    if (end != SWV_END_ROOT && end != SWV_END_DEPTH)
        swv_walk_mark(reader->walk, SWV_STACK_VM_LOST);
    return false;
}

/* Moves on to the next run. It is held by physical frame `from` or one further out, if by any. */
static void advance(struct weaver *weaver, struct strand *strand, int from)
{
    const struct reader *reader = weaver->reader;
    const struct run *run = &strand->run;
    while (weaver->runs_left-- > 0) {
        bool is_innermost = strand->chain.is_innermost;
        enum chain_step step = swvi_python_chain_next(reader, &strand->chain, &strand->run);
        if (step == CHAIN_END)
            break;
        strand->holder = run->is_endless && !run->anchor ? holder_of_endless_run(reader, from)
                                                         : find_holder(reader, run->anchor, from);
        if (step == CHAIN_BROKEN || (is_innermost && is_in_doubt(reader, strand))) {
            if (!pass_broken_run(reader, strand))
                break;
        } else if (strand->holder == UNPLACED && has_turned_back(reader, run->anchor)) {
            swv_walk_mark(reader->walk, SWV_STACK_VM_LOST);
            break;
        } else if (strand->holder != UNPLACED || (run->count && keeps_unplaced_run(reader))) {
            return;
        }
    }
    strand->holder = FINISHED;
}

static void add_strand(struct weaver *weaver, uintptr_t state, int from)
{
    for (size_t i = 0; i < weaver->count; i++)
        if (weaver->strands[i].chain.state == state)
            return;
    if (weaver->count == MOST_STATES)
        return;
    struct strand *strand = &weaver->strands[weaver->count++];
    uint32_t marks = swvi_python_chain_begin(weaver->reader, state, &strand->chain);
    if (marks)
        swv_walk_mark(weaver->reader->walk, marks);
    advance(weaver, strand, from);
    if (strand->holder == UNPLACED &&
        swvi_python_whose_stack(weaver->reader, strand->run.anchor) == STACK_OTHER)
        weaver->count--; /* this thread has lent the state to another */
}

static NOINLINE void search(struct weaver *weaver, int from)
{
    uintptr_t states[MOST_STATES];
    bool has_loop = from < swv_walk_depth(weaver->reader->walk);
    size_t count = swvi_python_find_states(weaver->reader, has_loop, states);
    for (size_t i = 0; i < count; i++)
        add_strand(weaver, states[i], from);
    weaver->has_searched = true;
}

static void mark_missing(const struct weaver *weaver)
{
    swv_walk *walk = weaver->reader->walk;
    bool is_innermost = !weaver->has_emitted && !swv_walk_is_suspended(walk);
    swv_walk_mark(walk, is_innermost ? SWV_STACK_VM_TRIMMED : SWV_STACK_VM_LOST);
}

/*
 * How the innermost frame of a loop's run is being run. A trace notes its instruction only before
 * a call that may run Python, and in 3.13 not even before it releases an object. Its other calls,
 * such as those that multiply integers or join strings, may take any time.
 */
static enum manner manner_at(const struct weaver *weaver, int index)
{
    const struct reader *reader = weaver->reader;
    if (LIKELY(!swvi_python_is_trace(reader, index - 1)))
        return RUN_BY_LOOP;
    return weaver->has_emitted && reader->build->minor >= 14 ? RUN_BY_TRACE_EXACTLY : RUN_BY_TRACE;
}

static int emit_run(struct weaver *weaver, const struct run *run, int index)
{
    const struct reader *reader = weaver->reader;
    struct python_frame frame = {.previous = run->first};
    enum manner manner = index > 0 ? manner_at(weaver, index) : RUN_BY_LOOP;
    for (uint32_t i = 0; i < run->count; i++) {
        if (!swvi_python_read_frame(reader, frame.previous, false, &frame)) {
            swv_walk_mark(reader->walk, SWV_STACK_VM_LOST);
            break;
        }
        if (!swvi_python_runs_function(reader, &frame))
            continue;
        int error = swvi_python_emit_frame(reader, &frame, index, manner);
        manner = RUN_BY_LOOP;
        if (error == -EFAULT)
            mark_missing(weaver);
        else if (error)
            return error;
        else
            weaver->has_emitted = true;
    }
    if (run->is_endless)
        swv_walk_mark(reader->walk, SWV_STACK_VM_LOST);
    return 0;
}

static struct strand *strand_held_by(struct weaver *weaver, int index)
{
    for (size_t i = 0; i < weaver->count; i++)
        if (weaver->strands[i].holder == index)
            return &weaver->strands[i];
    return NULL;
}

/*
 * A loop has no run while it is being entered or left. It then calls only small helpers of the
 * interpreter's, so anything more means that frames are missing.
 */
static void mark_idle_loop(struct weaver *weaver, int index)
{
    swv_walk *walk = weaver->reader->walk;
    bool is_running = swv_walk_frame(walk, index)->flags & SWV_FRAME_INTERRUPTED;
    bool is_helped = index == 1 && weaver->count && swv_walk_role(walk, 0) == ROLE_MODULE;
    if (!is_running && !is_helped && !strand_held_by(weaver, UNPLACED))
        mark_missing(weaver);
}

static int weave_frame(struct weaver *weaver, int index)
{
    swv_walk *walk = weaver->reader->walk;
    struct strand *strand = strand_held_by(weaver, index);
    if (!strand && swv_walk_role(walk, index) != ROLE_LOOP)
        return 0;
    swv_walk_fold(walk, index);
    if (!strand && !weaver->has_searched) {
        search(weaver, index);
        strand = strand_held_by(weaver, index);
    }
    if (!strand) {
        mark_idle_loop(weaver, index);
        return 0;
    }
    int error = emit_run(weaver, &strand->run, index);
    if (!error)
        advance(weaver, strand, index + 1);
    return error;
}

/* Anchors further in have lower addresses, which keeps the order between states. */
static struct strand *next_unplaced(struct weaver *weaver)
{
    struct strand *next = NULL;
    for (struct strand *strand = weaver->strands; strand < weaver->strands + weaver->count;
         strand++)
        if (strand->holder == UNPLACED && (!next || strand->run.anchor < next->run.anchor))
            next = strand;
    return next;
}

/* The runs whose loops the native walk did not reach. */
static int weave_rest(struct weaver *weaver, int depth)
{
    const struct reader *reader = weaver->reader;
    int end = swv_walk_end_reason(reader->walk), error = 0;
    if (end == SWV_END_DEPTH)
        return 0;
    if (end != SWV_END_ROOT && !weaver->has_searched &&
        (!weaver->count || swvi_python_has_subinterpreters(reader)))
        search(weaver, depth);
    for (struct strand *strand; !error && (strand = next_unplaced(weaver));) {
        error = emit_run(weaver, &strand->run, SWV_WALK_UNPLACED);
        advance(weaver, strand, depth);
    }
    return error;
}

int swvi_python_weave(const struct reader *reader)
{
    struct weaver weaver;
    weaver.reader = reader;
    weaver.count = 0;
    weaver.runs_left = MOST_RUNS;
    weaver.has_searched = weaver.has_emitted = false;
    uintptr_t state = swvi_python_last_state(reader);
    if (state)
        add_strand(&weaver, state, 0);
    int depth = swv_walk_depth(reader->walk), error = 0;
    for (int index = 0; index < depth && !error; index++)
        error = weave_frame(&weaver, index);
    return error ? error : weave_rest(&weaver, depth);
}
