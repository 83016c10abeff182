/*
 * A frame is remembered by its place in the code. Working one out takes hundreds of reads, but few
 * are needed to prove it the same again, so only those are made while the weaver takes notes. The
 * key comes from the stack alone. Then the proof is loaded all at once, and no load waits for
 * another, which is what counts in a sample: it finds little in the processor's caches.
 */
#include "hosts/v8/frames.h"

#include <errno.h>

#include "base/util.h"
#include "hosts/v8/function.h"
#include "hosts/v8/lines.h"
#include "hosts/v8/optimised.h"

/* The details of keys. That of a function's own memo is 0. */
#define DETAIL_OF_OFFSET(offset) ((uint64_t)1 << 32 | (uint32_t)(offset))
#define DETAIL_OF_LEVEL(level, is_exact) ((uint64_t)2 << 32 | (level) << 1 | (is_exact))

#define FORESEEN_FRAMES 48

struct key {
    uintptr_t object; /* bytecode or a pc */
    uint64_t detail;
};

/* A physical frame, as the walk has found it. */
struct subject {
    const struct v8_heap *heap;
    int index;
    uintptr_t function;
    uintptr_t pc; /* the rest is for machine code */
    bool is_exact;
};

/*
 * Only optimised code says which function it is of. Any other memo is proved by its
 * SharedFunctionInfo, which may be dead and yet look the same. So the memo keeps that address, as
 * its function_start, and counts only if the frame's function still has it.
 */
static bool recall(const struct subject *subject, struct key key, swv_vm_frame *frame)
{
    const struct v8_heap *heap = subject->heap;
    const uintptr_t field = subject->function - 1 + heap->build->at.function_shared;
    __builtin_prefetch((const void *)field);
    frame->size = sizeof *frame;
    if (UNLIKELY(!swv_walk_recall(heap->walk, key.object, key.detail, frame))) {
        swv_walk_recall(heap->walk, 0, 0, NULL);
        return false;
    }
    return !frame->function_start ||
           (v8_is_pointer(subject->function) && v8_word(heap, field) == frame->function_start + 1);
}

/*
 * Has the weaver note the reads that follow, unless the frame is not to be remembered. A line that
 * is missing may be found later, since V8 can make its tables on demand.
 */
static NOINLINE bool begin_proof(const struct v8_heap *heap, struct key key,
                                 const swv_vm_frame *frame)
{
    swv_vm_frame known = {.size = sizeof known};
    return (frame->line || !frame->source) &&
           !swv_walk_recall(heap->walk, key.object, key.detail, &known);
}

static int report(const struct subject *subject, swv_vm_frame *frame)
{
    frame->function_start = 0;
    return v8_report(subject->heap->walk, subject->index, subject->pc, frame);
}

static int describe(const struct v8_heap *heap, uintptr_t shared, uintptr_t script,
                    int32_t position, swv_vm_frame *frame)
{
    int error = script ? swvi_v8_describe_function(heap, shared, script, frame) : -ENOENT;
    if (!error)
        frame->line =
            position == V8_AT_DEFINITION ? frame->first_line : swvi_v8_line(heap, script, position);
    return error;
}

/* Under a debugger a frame may run a copy of its function's bytecode, with the same table. */
static bool is_bytecode_of(const struct v8_heap *heap, uintptr_t shared, uintptr_t bytecode)
{
    uintptr_t own = swvi_v8_bytecode_of(heap, shared);
    const size_t table = heap->build->at.bytecode_positions;
    if (!own || !bytecode || own == bytecode)
        return own && bytecode;
    struct v8_array positions = swvi_v8_bytes(heap, v8_word(heap, own + table));
    return positions.length &&
           positions.data == swvi_v8_bytes(heap, v8_word(heap, bytecode + table)).data;
}

static NOINLINE int describe_interpreted(const struct subject *subject, uintptr_t word,
                                         uintptr_t offset, swv_vm_frame *frame)
{
    const struct v8_heap *heap = subject->heap;
    uintptr_t shared = swvi_v8_shared_of(heap, subject->function);
    if (!shared)
        return -ENOENT;
    int32_t position = V8_AT_DEFINITION;
    if (word) {
        uintptr_t bytecode = v8_as(heap, word, heap->build->types.bytecode);
        int64_t at = (int64_t)(offset + 1 - heap->build->at.bytecode_data);
        if (!is_bytecode_of(heap, shared, bytecode) || at < V8_FUNCTION_ENTRY ||
            at > v8_smi(v8_word(heap, bytecode + V8_ARRAY_LENGTH)))
            return -ENOENT;
        position = swvi_v8_bytecode_position(heap, bytecode, (int32_t)at);
    }
    uintptr_t script = swvi_v8_script_of(heap, shared);
    int error = describe(heap, shared, script, position, frame);
    frame->kind = SWV_KIND_INTERPRETED;
    frame->function_start = shared;
    if (!error && word && begin_proof(heap, (struct key){word, DETAIL_OF_OFFSET(offset)}, frame)) {
        swvi_v8_prove_function(heap, shared, script);
        swv_walk_remember(heap->walk, frame);
    }
    return error;
}

int swvi_v8_emit_interpreted(const struct v8_heap *heap, int index, uintptr_t function,
                             uintptr_t bytecode, uintptr_t offset)
{
    const struct subject subject = {.heap = heap, .index = index, .function = function};
    swv_vm_frame frame;
    int error = recall(&subject, (struct key){bytecode, DETAIL_OF_OFFSET(offset)}, &frame)
                    ? 0
                    : describe_interpreted(&subject, bytecode, offset, &frame);
    return error ? error : report(&subject, &frame);
}

/* Levels count from the innermost. */
static struct key key_of_level(const struct subject *subject, uint32_t level)
{
    return (struct key){subject->pc, DETAIL_OF_LEVEL(level, subject->is_exact)};
}

/* For code that has no deoptimisation data, and so needs the frame's function. */
static bool find_nest_of_function(const struct subject *subject, const struct v8_code *code,
                                  struct v8_nest *nest)
{
    const struct v8_heap *heap = subject->heap;
    uintptr_t shared = swvi_v8_shared_of(heap, subject->function);
    uint32_t offset = (uint32_t)(subject->pc - code->start) - !subject->is_exact;
    if (!shared)
        return false;
    if (code->tier != V8_TIER_SPARKPLUG) {
        swvi_v8_find_bare_nest(heap, code, shared, offset, nest);
        return true;
    }
    uintptr_t bytecode = swvi_v8_bytecode_in(heap, code->object + 1);
    if (!is_bytecode_of(heap, shared, bytecode))
        return false;
    v8_nest_clear(nest);
    v8_nest_add(nest, shared, swvi_v8_baseline_position(heap, code, bytecode, offset));
    return true;
}

static int describe_level(const struct subject *subject, const struct v8_code *code,
                          const struct v8_nest *nest, bool has_deopt, uint32_t level,
                          swv_vm_frame *frame)
{
    const struct v8_heap *heap = subject->heap;
    const uint32_t depth = nest->count - 1 - level;
    uintptr_t shared = nest->shared[depth], script = swvi_v8_script_of(heap, shared);
    if (script || !depth) {
        int error = describe(heap, shared, script, nest->positions[depth], frame);
        if (error)
            return error;
        frame->kind = SWV_KIND_JIT;
        frame->tier = code->tier;
    } else if (!(frame->name = swvi_v8_name_as_builtin(heap, shared))) {
        return -ENOENT;
    }
    frame->flags |= (depth ? SWV_FRAME_INLINED : 0) |
                    (nest->approximate >> depth & 1 ? SWV_FRAME_APPROXIMATE : 0) |
                    (!level && nest->is_trimmed ? V8_FRAME_TRIMMED : 0);
    frame->function_start = has_deopt ? 0 : shared;
    if (!begin_proof(heap, key_of_level(subject, level), frame))
        return 0;
    swvi_v8_prove_place(heap, code, subject->pc - !subject->is_exact);
    if (has_deopt)
        swvi_v8_prove_compilation(heap, code);
    else
        swvi_v8_prove_function(heap, shared, script);
    swv_walk_remember(heap->walk, frame);
    return 0;
}

static NOINLINE int find_nest(const struct subject *subject, struct v8_code *code,
                              struct v8_nest *nest, bool *has_deopt)
{
    struct v8_deopt deopt;
    if (!swvi_v8_find_code(subject->heap, subject->pc - !subject->is_exact, code))
        return -ENOENT;
    if (code->tier == V8_TIER_NONE)
        return -ENOEXEC;
    *has_deopt = code->tier != V8_TIER_SPARKPLUG && swvi_v8_read_deopt(subject->heap, code, &deopt);
    bool is_found = *has_deopt ? swvi_v8_find_nest(subject->heap, code, &deopt,
                                                   (uint32_t)(subject->pc - code->start),
                                                   subject->is_exact, nest)
                               : find_nest_of_function(subject, code, nest);
    return is_found ? 0 : -ENOENT;
}

/* Reports the levels from `level` outward. */
static NOINLINE int work_out(const struct subject *subject, uint32_t level, swv_vm_frame *frame)
{
    struct v8_code code;
    struct v8_nest nest;
    bool has_deopt;
    int error = find_nest(subject, &code, &nest, &has_deopt);
    if (!error && level >= nest.count)
        return -ENOENT;
    for (; !error && level < nest.count; level++) {
        *frame = (swv_vm_frame){.size = sizeof *frame};
        error = describe_level(subject, &code, &nest, has_deopt, level, frame);
        if (!error)
            error = report(subject, frame);
    }
    return error;
}

int swvi_v8_emit_code(const struct v8_heap *heap, int index, uintptr_t pc, bool is_exact,
                      uintptr_t function)
{
    const struct subject subject = {heap, index, function, pc, is_exact};
    for (uint32_t level = 0; level < V8_DEEPEST_NEST; level++) {
        swv_vm_frame frame;
        if (!recall(&subject, key_of_level(&subject, level), &frame))
            return work_out(&subject, level, &frame);
        int error = report(&subject, &frame);
        if (error || !(frame.flags & SWV_FRAME_INLINED))
            return error;
    }
    return -ENOENT;
}

void swvi_v8_foresee_code(swv_walk *walk)
{
    uintptr_t pcs[FORESEEN_FRAMES];
    size_t count = 0;
    const swv_frame *frame;
    for (int index = 1; count < ARRAY_LENGTH(pcs) && (frame = swv_walk_frame(walk, index)); index++)
        if (!frame->module)
            pcs[count++] = frame->pc;
    swv_walk_foresee(walk, pcs, count, DETAIL_OF_LEVEL(0, false));
}
