#include "hosts/lua/jit/walk.h"

#include <errno.h>

#include "base/util.h"
#include "hosts/lua/jit/machine.h"
#include "hosts/lua/jit/names.h"

#define MAX_FRAMES 65536 /* more than a Lua stack holds */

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
};

/* An entry into the VM: a physical frame of the interpreter or of a trace, and its C frame. */
struct entry {
    int index;
    uintptr_t cframe;
    enum lj_span_kind span;
    const struct lj_compiled *compiled; /* NULL in the interpreter */
};

static bool peek_caller(const struct lj_reader *reader, const struct lj_cursor *cursor,
                        struct lj_frame *caller)
{
    caller->base = cursor->base;
    caller->pc = cursor->pc;
    return cursor->pc && swvi_lj_function_at(reader, cursor->base, &caller->function);
}

/* Emits the frames inlined at the snapshot, or only checks that they can be read. */
static int pass_inlined(const struct lj_reader *reader, const struct entry *entry,
                        struct lj_snapshot snapshot, struct lj_frame *root, bool emit)
{
    struct lj_frame frames[2];
    struct lj_frame *callee = NULL;
    for (bool more = true; more;) {
        struct lj_frame *frame = callee == frames ? frames + 1 : frames;
        more = lj_is_inlined(&snapshot);
        if (more) {
            enum lj_step step = swvi_lj_step_inlined(reader, &snapshot, frame);
            if (step == LJ_STEP_BROKEN)
                return -EINVAL;
            if (step == LJ_STEP_NOTHING)
                continue;
        } else if (!swvi_lj_finish_snapshot(reader, &snapshot, frame = root)) {
            return -EINVAL;
        }
        if (callee && emit) {
            struct lj_texts texts;
            swv_vm_frame out =
                swvi_lj_describe(reader, entry->compiled->global, callee, frame, &texts);
            out.flags |= SWV_FRAME_INLINED | SWV_FRAME_APPROXIMATE;
            if (out.kind == SWV_KIND_INTERPRETED)
                out.kind = SWV_KIND_JIT;
            int error = swv_walk_emit(reader->walk, entry->index, &out);
            if (error)
                return error;
        }
        callee = frame;
    }
    return 0;
}

/*
 * Snapshots exist only where a trace can exit. For a frame that is waiting on a call, the next
 * snapshot is tried first: a call's effects cannot be undone, so a snapshot follows it closely.
 */
static NOINLINE int emit_inlined(const struct lj_reader *reader, const struct entry *entry,
                                 struct lj_frame *root)
{
    if (!entry->compiled->in_trace)
        return 0;
    const struct lj_trace *trace = &entry->compiled->trace;
    const swv_frame *frame = swv_walk_frame(reader->walk, entry->index);
    int current = (int)swvi_lj_snapshot_at(reader, trace, lj_code_address(frame));
    int first = frame->flags & SWV_FRAME_INTERRUPTED ? current : current + 1;
    for (int number = first; number >= current; number--) {
        struct lj_snapshot snapshot;
        if (swvi_lj_open_snapshot(reader, trace, (unsigned)number, &snapshot) &&
            pass_inlined(reader, entry, snapshot, root, false) == 0)
            return pass_inlined(reader, entry, snapshot, root, true);
    }
    return 0;
}

/* Reports the frame that the cursor has just passed. `is_top` says it is its entry's innermost. */
static NOINLINE int report(const struct lj_reader *reader, const struct entry *entry,
                           const struct lj_cursor *cursor, const struct lj_frame *frame,
                           bool is_top)
{
    swv_walk *walk = reader->walk;
    struct lj_texts texts;
    struct lj_frame caller;
    /* The function was read without error, so the objects that it points to are live. */
    struct lj_reader sure = {walk, reader->vm, false, reader->moving, reader->digests};
    swv_vm_frame out =
        swvi_lj_describe(&sure, cursor->global, frame,
                         peek_caller(reader, cursor, &caller) ? &caller : NULL, &texts);

    if (entry->compiled && is_top) {
        out.kind = SWV_KIND_JIT;
        out.flags |= SWV_FRAME_APPROXIMATE;
        return swv_walk_set_name(walk, entry->index, &out);
    }
    if (entry->compiled) {
        bool has_caller = entry->index + 1 < swv_walk_depth(walk);
        return swv_walk_emit(walk, has_caller ? entry->index + 1 : SWV_WALK_UNPLACED, &out);
    }
    if (is_top && entry->span == LJ_SPAN_EXIT)
        out.flags |= SWV_FRAME_APPROXIMATE;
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
static int report_frames(const struct lj_reader *reader, const struct entry *entry,
                         struct lj_cursor *cursor)
{
    bool is_top = true;
    for (int i = 0; i < MAX_FRAMES; i++) {
        bool ours = cursor->cframe == entry->cframe;
        if (!ours && (!is_top || !cursor->cframe))
            return 0;
        struct lj_frame frame;
        enum lj_step step = swvi_lj_step(reader, cursor, &frame);
        if (step == LJ_STEP_BOTTOM)
            return 0;
        if (step == LJ_STEP_BROKEN)
            return -EINVAL;
        if (!ours || step == LJ_STEP_NOTHING) {
            is_top &= !ours;
            continue;
        }

        int error = 0;
        if (is_top && entry->compiled)
            error = emit_inlined(reader, entry, &frame);
        else if (is_top && !frame.pc)
            frame.pc = swvi_lj_pc_at_call(reader, entry->index, &frame.function);
        if (error || (error = report(reader, entry, cursor, &frame, is_top)))
            return error;
        is_top = false;
    }
    return -EINVAL;
}

static int activity_of(const struct lj_reader *reader, const struct entry *entry, int32_t state)
{
    const struct lj_vm *vm = reader->vm;
    const swv_frame *callee = swv_walk_frame(reader->walk, entry->index - 1);
    if (callee && ~state == STATE_GC)
        return SWV_ACTIVITY_GC;
    if (callee && ~state >= STATE_RECORDING && ~state <= STATE_ASSEMBLING)
        return SWV_ACTIVITY_COMPILER;
    if (entry->compiled)
        return !callee || lj_within(vm, vm->build.module, callee->pc) ? SWV_ACTIVITY_JIT
                                                                      : SWV_ACTIVITY_NATIVE;
    if (entry->span == LJ_SPAN_EXIT)
        return SWV_ACTIVITY_JIT;
    return callee && ~state == STATE_C ? SWV_ACTIVITY_NATIVE : SWV_ACTIVITY_INTERPRETER;
}

static void claim_activity(const struct lj_reader *reader, const struct entry *entry,
                           uintptr_t global)
{
    int32_t state;
    if (!lj_read(reader, &state, global + reader->vm->build.vmstate, sizeof state))
        return;
    int activity = activity_of(reader, entry, state);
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
    cursor->base = lj_word(reader, cursor->global + reader->vm->build.jit_base);
    return swvi_lj_check_chain(reader, cursor);
}

static int weave_entry(struct weaver *weaver, const struct entry *entry)
{
    const struct lj_reader *reader = &weaver->reader;
    struct lj_reader unsure = lj_unsure(reader);
    uintptr_t thread = lj_word(reader, entry->cframe + offsetof(struct lj_cframe, thread));
    if (!thread || thread == weaver->lost_thread)
        return 0;

    /* Until a C frame is on its thread's list, its fields are left over from some dead frame. */
    struct lj_cursor *cursor = thread == weaver->innermost.thread ? &weaver->innermost
                               : thread == weaver->other.thread   ? &weaver->other
                                                                  : NULL;
    if (!cursor) {
        struct lj_cursor fresh;
        if (!swvi_lj_open(weaver->innermost.thread ? reader : &unsure, thread, &fresh) ||
            !swvi_lj_will_reach(reader, &fresh, entry->cframe))
            return 0;
        if (!weaver->claimed_activity)
            claim_activity(reader, entry, fresh.global);
        weaver->claimed_activity = true;
        bool innermost = fresh.cframe == entry->cframe;
        if (!find_top(reader, entry, &fresh)) {
            weaver->lost_thread = thread;
            return -EINVAL;
        }
        cursor = weaver->innermost.thread ? &weaver->other : &weaver->innermost;
        *cursor = fresh;
        if (innermost && cursor->cframe != entry->cframe)
            swv_walk_mark(reader->walk, SWV_STACK_VM_TRIMMED);
    }
    if (!swvi_lj_will_reach(reader, cursor, entry->cframe))
        return 0;
    int error = report_frames(reader, entry, cursor);
    if (error)
        weaver->lost_thread = thread;
    return error;
}

static int weave_frame(struct weaver *weaver, int index)
{
    swv_walk *walk = weaver->reader.walk;
    const swv_frame *frame = swv_walk_frame(walk, index), *caller = swv_walk_frame(walk, index + 1);
    struct entry entry = {.index = index, .cframe = frame->cfa - LJ_CFRAME_SIZE};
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
        if (caller)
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
        return weave_entry(weaver, &entry);
    }
}

int swvi_lj_walk(swv_walk *walk, void *user)
{
    struct swvi_digests digests = {0};
    struct weaver weaver = {.reader = {.walk = walk, .vm = user, .digests = &digests}};
    const struct lj_vm *vm = user;
    struct swvi_window window;
    window.at = 0;
    if (swvi_resizers_running(&vm->build.resizers, vm->bias, walk))
        weaver.reader = (struct lj_reader){walk, vm, true, &window, &digests};
    int result = 0;
    for (int index = 0, depth = swv_walk_depth(walk); index < depth; index++) {
        int error = weave_frame(&weaver, index);
        if (error == -ENOBUFS)
            break;
        if (error)
            result = error;
    }
    return result;
}
