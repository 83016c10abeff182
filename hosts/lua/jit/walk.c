#include "hosts/lua/jit/walk.h"
#include "hosts/lua/heap.h"

#include <errno.h>

#include "base/util.h"
#include "hosts/lua/jit/bracket.h"
#include "hosts/lua/jit/machine.h"
#include "hosts/lua/jit/names.h"
#include "hosts/lua/jit/position.h"

#define MAX_FRAMES 65536 /* more than a Lua stack holds */

/* No other VM's records pass for this many frames. */
#define MAX_CHECKED_FRAMES 16

/* The global state's vmstate holds the complement of one of these, or a running trace's number. */
enum vm_state {
    STATE_INTERPRETER,
    STATE_C,
    STATE_GC,
    STATE_EXIT,
    STATE_RECORDING,
    STATE_OPTIMISING,
    STATE_ASSEMBLING
};

struct weaver {
    struct lj_reader reader;
    /*
     * The innermost thread keeps its cursor for the whole walk, since only the innermost frame's
     * registers tell where its frames begin. All other threads share the second cursor.
     */
    struct lj_cursor innermost, other;
    uintptr_t lost_thread;
    bool claimed_activity;
    struct lj_chunk chunk;
};

/* An entry into the VM: a physical frame of the interpreter or of a trace, and its C frame. */
struct entry {
    int index;
    uintptr_t cframe;
    enum lj_span_kind span;
    const struct lj_compiled *compiled; /* NULL in the interpreter */
    struct lj_bracket bracket;          /* set in a trace */
    enum lj_wait wait;                  /* likewise */
    struct lj_chunk *chunk;             /* the walk's */
};

static int32_t vm_state(const struct lj_reader *reader, uintptr_t global)
{
    return (int32_t)lj_word(reader, global + reader->vm->build.vmstate);
}

/* Reads the frame that the cursor is at, so that the next step need not read its function. */
static bool peek_caller(const struct lj_reader *reader, const struct lj_cursor *cursor,
                        struct lj_frame *caller)
{
    caller->base = cursor->base;
    caller->pc = cursor->pc;
    if (cursor->pc && swvi_lj_function_at(reader, cursor->base, &caller->function))
        return true;
    caller->function.closure = 0;
    return false;
}

static enum lj_wait wait_of(const struct lj_reader *reader, const struct entry *entry)
{
    const struct lj_vm *vm = reader->vm;
    const swv_frame *frame = swv_walk_frame(reader->walk, entry->index);
    if (frame->flags & SWV_FRAME_INTERRUPTED)
        return LJ_WAITS_FOR_NOTHING;
    if (swvi_lj_calls_collector(reader, frame->pc))
        return LJ_WAITS_FOR_COLLECTOR;
    const swv_frame *callee = swv_walk_frame(reader->walk, entry->index - 1);
    return callee && !lj_within(vm, vm->build.module, callee->pc) && callee->function_start
               ? LJ_WAITS_FOR_LIBRARY
               : LJ_WAITS_FOR_HELPER;
}

static void set_level(swv_vm_frame *out, const struct lj_level *level)
{
    out->line = level->line;
    out->line_end = level->line_end;
    if (level->is_doubtful)
        out->flags |= SWV_FRAME_APPROXIMATE;
}

/* `caller` has its base set, and is room for the rest. */
static NOINLINE int emit_level(const struct lj_reader *reader, const struct entry *entry,
                               const struct lj_level *level, struct lj_frame *caller)
{
    struct lj_frame frame;
    frame.base = frame.pc = 0;
    caller->pc = level[-1].pc;
    if (!swvi_lj_read_function(reader, level->closure, level->code, &frame.function) ||
        !swvi_lj_read_function(reader, level[-1].closure, level[-1].code, &caller->function))
        return -EINVAL;
    struct lj_naming naming = {reader, entry->compiled->global, 0, &frame,
                               caller, level->is_as_loaded};
    struct swvi_name name;
    swv_vm_frame out;
    swvi_lj_describe(&naming, entry->chunk, &name, &out);
    set_level(&out, level);
    out.flags |= SWV_FRAME_INLINED;
    if (out.kind == SWV_KIND_INTERPRETED)
        out.kind = SWV_KIND_JIT;
    return swv_walk_emit(reader->walk, entry->index, &out);
}

/*
 * Emits the frames that are inlined into `root`, the frame that a trace runs in, and gives that
 * frame's own level. A tail call in the trace may have replaced its function. `spare` is lent room,
 * since a handler's stack is scarce.
 */
static NOINLINE int emit_inlined(const struct lj_reader *reader, const struct entry *entry,
                                 struct lj_frame *root, struct lj_frame *spare,
                                 struct lj_level *own)
{
    const struct lj_compiled *compiled = entry->compiled;
    if (!compiled->in_trace)
        return 0;
    struct lj_position *position = swvi_lj_find_position(reader, compiled->global, &compiled->trace,
                                                         entry->bracket, entry->wait, root);
    if (!position) {
        own->is_doubtful = true;
        return 0;
    }
    int error = 0;
    *own = position->levels[0];
    if (own->code != root->function.code &&
        !swvi_lj_read_function(reader, own->closure, own->code, &root->function))
        error = -EINVAL;
    for (int i = position->count - 1; i > 0 && !error; i--) {
        spare->base = i == 1 ? root->base : 0;
        error = emit_level(reader, entry, &position->levels[i], spare);
    }
    spare->function.closure = 0; /* so that it is not taken for a function already read */
    swvi_lj_release_position(position);
    return error;
}

/* The place of the innermost frame while the VM handles an exit from a trace. */
static struct lj_level exit_level(const struct lj_reader *reader, const struct entry *entry,
                                  uintptr_t global, const struct lj_frame *frame)
{
    const struct lj_vm *vm = reader->vm;
    struct lj_level level = {0};
    int32_t state = ~vm_state(reader, global);
    if (swv_walk_frame(reader->walk, entry->index)->pc < vm->bias + vm->build.exit_noted)
        return level;
    if (state == STATE_EXIT || state == STATE_GC) {
        level = swvi_lj_find_exit(reader, global, state == STATE_GC, frame);
    } else {
        /* The exit has gone on to the compiler or a finalizer, having saved the next instruction.
         */
        uintptr_t saved = lj_cframe_pc(reader, entry->cframe);
        level.line = swvi_lj_line(reader, &frame->function, saved + LJ_INSTRUCTION);
    }
    return level;
}

/*
 * Reports the frame that the cursor has just passed. `is_top` says it is its entry's innermost, and
 * then `level` is its place in a trace or an exit, if any. `caller` is set as by peek_caller.
 */
static NOINLINE int report(const struct lj_reader *reader, const struct entry *entry,
                           const struct lj_cursor *cursor, const struct lj_frame *frame,
                           struct lj_frame *caller, bool is_top, const struct lj_level *level)
{
    swv_walk *walk = reader->walk;
    /* The function was read without error, so the objects that it points to are live. */
    struct lj_reader sure = {walk, reader->vm, false, false, reader->moving};
    struct lj_naming naming = {.reader = &sure,
                               .global = cursor->global,
                               .bottom = cursor->bottom,
                               .frame = frame,
                               .caller = peek_caller(reader, cursor, caller) ? caller : NULL};
    struct swvi_name name;
    swv_vm_frame out;
    swvi_lj_describe(&naming, entry->chunk, &name, &out);

    if (entry->compiled && is_top) {
        out.kind = SWV_KIND_JIT;
        set_level(&out, level);
        return swv_walk_set_name(walk, entry->index, &out);
    }
    if (entry->compiled) {
        bool has_caller = entry->index + 1 < swv_walk_depth(walk);
        return swv_walk_emit(walk, has_caller ? entry->index + 1 : SWV_WALK_UNPLACED, &out);
    }
    if (is_top && entry->span == LJ_SPAN_EXIT)
        set_level(&out, level);
    const swv_frame *callee = is_top ? swv_walk_frame(walk, entry->index - 1) : NULL;
    if (callee && frame->function.c_function &&
        callee->function_start == frame->function.c_function)
        return swv_walk_set_name(walk, entry->index - 1, &out);
    return swv_walk_emit(walk, entry->index, &out);
}

/*
 * Reports the entry's Lua frames. Those of entries further in were reported before, and are
 * skipped.
 */
static NOINLINE int report_frames(const struct lj_reader *reader, struct entry *entry,
                                  struct lj_cursor *cursor)
{
    struct lj_frame pair[2], *frame = &pair[0], *caller = &pair[1];
    frame->function.closure = 0;
    bool is_top = true;
    for (int i = 0; i < MAX_FRAMES; i++) {
        bool ours = cursor->cframe == entry->cframe;
        if (!ours && (!is_top || !cursor->cframe))
            return 0;
        enum lj_step step = swvi_lj_step(reader, cursor, frame);
        if (step == LJ_STEP_BOTTOM)
            return 0;
        if (step == LJ_STEP_BROKEN)
            return -EINVAL;
        if (!ours || step == LJ_STEP_NOTHING) {
            is_top &= !ours;
            continue;
        }
        if (is_top && entry->wait == LJ_WAITS_FOR_COLLECTOR &&
            swvi_lj_returns_before_allocating(reader, &entry->compiled->trace, cursor->pc,
                                              &entry->bracket))
            continue;

        int error = 0;
        struct lj_level level = {0};
        if (is_top && entry->compiled)
            error = emit_inlined(reader, entry, frame, caller, &level);
        else if (is_top && entry->span == LJ_SPAN_EXIT)
            level = exit_level(reader, entry, cursor->global, frame);
        else if (is_top && !frame->pc)
            frame->pc = swvi_lj_pc_at_call(reader, entry->index, &frame->function);
        if (error || (error = report(reader, entry, cursor, frame, caller, is_top, &level)))
            return error;
        struct lj_frame *reported = frame;
        frame = caller;
        caller = reported;
        is_top = false;
    }
    return -EINVAL;
}

/*
 * Whether a trace has called one of the VM's helpers, and not C through the FFI. A program that has
 * LuaJIT linked in has both in one module, but only the FFI's functions are constants of the trace.
 */
static NOINLINE bool calls_helper(const struct lj_reader *reader, const struct entry *entry,
                                  const swv_frame *callee)
{
    if (!lj_within(reader->vm, reader->vm->build.module, callee->pc))
        return false;
    uintptr_t pc = swv_walk_frame(reader->walk, entry->index)->pc;
    uintptr_t target = lj_call_target(lj_word(reader, pc - sizeof pc), pc);
    target = target ? target : callee->function_start;
    return !target || !entry->compiled->in_trace ||
           !swvi_lj_has_constant(reader, &entry->compiled->trace, target);
}

static int activity_of(const struct lj_reader *reader, const struct entry *entry, int32_t state)
{
    const swv_frame *callee = swv_walk_frame(reader->walk, entry->index - 1);
    if (callee && ~state == STATE_GC)
        return SWV_ACTIVITY_GC;
    if (callee && ~state >= STATE_RECORDING && ~state <= STATE_ASSEMBLING)
        return SWV_ACTIVITY_COMPILER;
    if (entry->compiled)
        return !callee || calls_helper(reader, entry, callee) ? SWV_ACTIVITY_JIT
                                                              : SWV_ACTIVITY_NATIVE;
    if (entry->span == LJ_SPAN_EXIT)
        return SWV_ACTIVITY_JIT;
    return callee && ~state == STATE_C ? SWV_ACTIVITY_NATIVE : SWV_ACTIVITY_INTERPRETER;
}

static void claim_activity(const struct lj_reader *reader, const struct entry *entry,
                           uintptr_t global)
{
    int activity = activity_of(reader, entry, vm_state(reader, global));
    /*
     * The collector and the compiler run inside whichever built-in function set them off, so they
     * are claimed at the innermost frame, which overrides that function's activity.
     */
    bool inside = activity == SWV_ACTIVITY_GC || activity == SWV_ACTIVITY_COMPILER;
    swv_walk_set_activity(reader->walk, inside ? 0 : entry->index, activity);
}

static bool find_top(const struct lj_reader *reader, const struct entry *entry,
                     struct lj_cursor *cursor)
{
    if (cursor->cframe != entry->cframe)
        return swvi_lj_check_chain(reader, cursor);
    if (!entry->compiled)
        return swvi_lj_find_top(reader, entry->index, cursor);
    cursor->base = lj_jit_base(reader, cursor->global);
    return swvi_lj_check_chain(reader, cursor);
}

/*
 * For an entry that has no Lua frames. If the interpreter itself was interrupted there, its
 * function has not begun or has returned. If it is calling C, that may be on the function's behalf,
 * as when it converts a callback's arguments.
 */
static bool is_between_calls(const struct lj_reader *reader, const struct entry *entry)
{
    return !entry->compiled &&
           swv_walk_frame(reader->walk, entry->index)->flags & SWV_FRAME_INTERRUPTED;
}

/*
 * Gives the thread a cursor, or leaves *opened NULL if the entry is not yet on the thread's list.
 * It is not inlined, to keep its variables off the stack while frames are reported.
 */
static NOINLINE int open_cursor(struct weaver *weaver, const struct entry *entry, uintptr_t thread,
                                struct lj_cursor **opened)
{
    const struct lj_reader *reader = &weaver->reader;
    struct lj_reader unsure = lj_unsure(reader);
    struct lj_cursor fresh;
    if (!swvi_lj_open(weaver->innermost.thread ? reader : &unsure, thread, &fresh) ||
        !swvi_lj_will_reach(reader, &fresh, entry->cframe))
        return 0;
    if (UNLIKELY(swvi_lj_on_global_state))
        swvi_lj_on_global_state(fresh.global);
    if (!weaver->claimed_activity)
        claim_activity(reader, entry, fresh.global);
    weaver->claimed_activity = true;
    bool innermost = fresh.cframe == entry->cframe;
    if (!find_top(reader, entry, &fresh)) {
        weaver->lost_thread = thread;
        return -EINVAL;
    }
    *opened = weaver->innermost.thread ? &weaver->other : &weaver->innermost;
    **opened = fresh;
    if (innermost && fresh.cframe != entry->cframe && !is_between_calls(reader, entry))
        swv_walk_mark(reader->walk, SWV_STACK_VM_TRIMMED);
    return 0;
}

static ALWAYS_INLINE int weave_entry(struct weaver *weaver, struct entry *entry)
{
    const struct lj_reader *reader = &weaver->reader;
    uintptr_t thread = lj_cframe_thread(reader, entry->cframe);
    if (!thread || thread == weaver->lost_thread)
        return 0;

    /* Until a C frame is on its thread's list, its fields are left over from some dead frame. */
    struct lj_cursor *cursor = thread == weaver->innermost.thread ? &weaver->innermost
                               : thread == weaver->other.thread   ? &weaver->other
                                                                  : NULL;
    int error = cursor ? 0 : open_cursor(weaver, entry, thread, &cursor);
    if (!cursor)
        return error;
    if (!swvi_lj_will_reach(reader, cursor, entry->cframe))
        return 0;
    error = report_frames(reader, entry, cursor);
    if (error)
        weaver->lost_thread = thread;
    return error;
}

static int weave_frame(struct weaver *weaver, int index, const swv_frame *frame)
{
    swv_walk *walk = weaver->reader.walk;
    struct entry entry = {
        .index = index, .cframe = frame->cfa - LJ_CFRAME_SIZE, .chunk = &weaver->chunk};
    struct lj_compiled compiled;

    switch (swv_walk_role(walk, index)) {
    case LJ_ROLE_INTERPRETER:
        swv_walk_fold(walk, index);
        entry.span = swvi_lj_span_at(weaver->reader.vm, lj_code_address(frame))->kind;
        if (entry.span == LJ_SPAN_PARTIAL || entry.span == LJ_SPAN_LEAF)
            return 0;
        return frame->cfa ? weave_entry(weaver, &entry) : -EINVAL;
    case LJ_ROLE_FFI_CALL:
        swv_walk_fold(walk, index);
        swv_walk_fold(walk, index + 1);
        return 0;
    case LJ_ROLE_API_ENTRY:
        swv_walk_fold(walk, index);
        return 0;
    default:
        if (frame->function_start || !frame->cfa ||
            !swvi_lj_is_compiled(&weaver->reader, index, &compiled))
            return 0;
        entry.compiled = &compiled;
        if (compiled.in_trace) {
            entry.wait = wait_of(&weaver->reader, &entry);
            entry.bracket =
                swvi_lj_bracket(&weaver->reader, &compiled, lj_code_address(frame), entry.wait);
        }
        return weave_entry(weaver, &entry);
    }
}

/* A trace is no function that unwind data knows. */
static bool may_be_own(const struct lj_vm *vm, const swv_frame *frame)
{
    return !frame->function_start || lj_within(vm, vm->build.module, lj_code_address(frame));
}

/* Finds the indexes between which the VM's frames lie. Returns whether one is a resizer's. */
static bool find_own_frames(swv_walk *walk, const struct lj_vm *vm, int *first, int *end)
{
    bool is_moving = false;
    const swv_frame *frame;
    for (int index = 0; (frame = swv_walk_frame(walk, index)); index++) {
        if (!may_be_own(vm, frame))
            continue;
        *first = *end ? *first : index;
        *end = index + 1;
        const struct swvi_resizer *at = vm->build.resizers.functions;
        for (size_t i = 0; i < SWVI_MAX_RESIZERS && at[i].length; i++)
            is_moving |= frame->pc - vm->bias - at[i].start < at[i].length;
    }
    return is_moving;
}

int swvi_lj_walk(swv_walk *walk, void *user)
{
    const struct lj_vm *vm = user;
    /* Field by field, since to clear all of it would be slow. */
    struct weaver weaver;
    weaver.reader = (struct lj_reader){.walk = walk, .vm = vm};
    weaver.innermost.thread = weaver.other.thread = weaver.lost_thread = weaver.chunk.name = 0;
    weaver.claimed_activity = false;
    struct swvi_window window;
    window.at = 0;
    int first = 0, end = 0, result = 0;
    if (find_own_frames(walk, vm, &first, &end))
        weaver.reader = (struct lj_reader){walk, vm, true, false, &window};
    for (int index = first; index < end; index++) {
        const swv_frame *frame = swv_walk_frame(walk, index);
        if (!may_be_own(vm, frame))
            continue;
        int error = weave_frame(&weaver, index, frame);
        if (error == -ENOBUFS)
            break;
        if (error)
            result = error;
    }
    return result;
}

static NOINLINE bool open_coroutine(const struct lj_reader *reader, uintptr_t thread,
                                    struct lj_cursor *cursor)
{
    struct lj_reader unsure = lj_unsure(reader);
    if (!swvi_lj_open(&unsure, thread, cursor))
        return false;
    struct lj_cursor probe = *cursor;
    struct lj_frame frame;
    frame.function.closure = 0;
    for (int i = 0; i < MAX_CHECKED_FRAMES; i++)
        if (swvi_lj_step(&unsure, &probe, &frame) == LJ_STEP_BROKEN)
            return false;
    return true;
}

int swvi_lj_report_coroutine(swv_walk *walk, uintptr_t coroutine, void *user)
{
    const struct lj_reader reader = {.walk = walk, .vm = user};
    struct lj_cursor cursor;
    if (!open_coroutine(&reader, coroutine, &cursor))
        return -ENOENT;
    if (cursor.cframe)
        return -EBUSY;
    struct lj_chunk chunk;
    chunk.name = 0;
    const struct entry entry = {.index = SWV_WALK_UNPLACED, .chunk = &chunk};
    struct lj_frame frame, caller;
    frame.function.closure = 0;
    for (int i = 0; i < MAX_FRAMES; i++) {
        enum lj_step step = swvi_lj_step(&reader, &cursor, &frame);
        if (step == LJ_STEP_BOTTOM || step == LJ_STEP_BROKEN)
            return step == LJ_STEP_BOTTOM ? 0 : -EINVAL;
        int error = step == LJ_STEP_FRAME
                        ? report(&reader, &entry, &cursor, &frame, &caller, false, NULL)
                        : 0;
        if (error)
            return error;
    }
    return -EINVAL;
}
