/*
 * A frame is remembered by its place in the code. Working one out takes hundreds of reads, but few
 * are needed to prove it the same again, so only those are made while the weaver takes notes.
 */
#include "hosts/v8/frames.h"

#include <errno.h>

#include "base/util.h"
#include "hosts/v8/function.h"
#include "hosts/v8/lines.h"
#include "hosts/v8/optimised.h"

/* A flag of our own in a remembered frame: the nest was trimmed inward of it. */
#define FRAME_TRIMMED (1U << 31)

/* What a frame is remembered by, and what proves it. */
struct place {
    uintptr_t object;
    uint64_t detail;                 /* never 0, which is the function's own memo */
    const struct v8_code *optimised; /* if NULL, the function is the proof */
};

static bool recall(const struct v8_heap *heap, struct place place, swv_vm_frame *frame)
{
    frame->size = sizeof *frame;
    if (LIKELY(swv_walk_recall(heap->walk, place.object, place.detail, frame)))
        return true;
    swv_walk_recall(heap->walk, 0, 0, NULL);
    return false;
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

static void remember(const struct v8_heap *heap, struct place place, uintptr_t shared,
                     uintptr_t script, swv_vm_frame *frame)
{
    /* A line that is missing may be found later: V8 can make its tables on demand. */
    if ((frame->source && !frame->line) ||
        swv_walk_recall(heap->walk, place.object, place.detail, frame))
        return;
    if (place.optimised)
        swvi_v8_prove_code(heap, place.optimised);
    else
        swvi_v8_prove_function(heap, shared, script);
    swv_walk_remember(heap->walk, frame);
}

/* Under a debugger a frame may run a copy of its function's bytecode. */
static bool is_bytecode_of(const struct v8_heap *heap, uintptr_t shared, uintptr_t bytecode)
{
    uintptr_t own = swvi_v8_bytecode_of(heap, shared);
    const size_t table = heap->build->at.bytecode_positions;
    return own && bytecode &&
           (own == bytecode || swvi_v8_object(heap, v8_word(heap, own + table)).address ==
                                   swvi_v8_object(heap, v8_word(heap, bytecode + table)).address);
}

static NOINLINE int describe_interpreted(const struct v8_heap *heap, struct place place,
                                         uintptr_t word, uintptr_t offset, swv_vm_frame *frame)
{
    uintptr_t shared = place.object, script = swvi_v8_script_of(heap, shared);
    uintptr_t bytecode = v8_as(heap, word, heap->build->types.bytecode);
    int32_t position = V8_AT_DEFINITION;
    if (word) {
        int64_t at = (int64_t)(offset + 1 - heap->build->at.bytecode_data);
        if (!is_bytecode_of(heap, shared, bytecode) || at < V8_FUNCTION_ENTRY ||
            at > v8_smi(v8_word(heap, bytecode + V8_ARRAY_LENGTH)))
            return -ENOENT;
        position = swvi_v8_bytecode_position(heap, bytecode, (int32_t)at);
    }
    int error = describe(heap, shared, script, position, frame);
    if (error)
        return error;

    frame->kind = SWV_KIND_INTERPRETED;
    remember(heap, place, shared, script, frame);
    return 0;
}

int swvi_v8_emit_interpreted(const struct v8_heap *heap, int index, uintptr_t function,
                             uintptr_t bytecode, uintptr_t offset)
{
    swv_vm_frame frame;
    struct place place = {swvi_v8_shared_of(heap, function),
                          swvi_hash(swvi_hash(0, bytecode), bytecode ? offset : 0) | 1, NULL};
    if (!place.object)
        return -ENOENT;
    int error = 0;
    if (!recall(heap, place, &frame))
        error = describe_interpreted(heap, place, bytecode, offset, &frame);
    return error ? error : swv_walk_emit(heap->walk, index, &frame);
}

static NOINLINE int describe_baseline(const struct v8_heap *heap, struct place place,
                                      const struct v8_code *code, uint32_t offset,
                                      swv_vm_frame *frame)
{
    uintptr_t shared = place.object, script = swvi_v8_script_of(heap, shared);
    uintptr_t bytecode = swvi_v8_bytecode_in(heap, code->object + 1);
    if (!is_bytecode_of(heap, shared, bytecode))
        return -ENOENT;
    int error = describe(heap, shared, script,
                         swvi_v8_baseline_position(heap, code, bytecode, offset), frame);
    if (error)
        return error;
    frame->kind = SWV_KIND_JIT;
    frame->tier = code->tier;
    remember(heap, place, shared, script, frame);
    return 0;
}

static int name_baseline(const struct v8_heap *heap, int index, const struct v8_code *code,
                         uint32_t offset, uintptr_t function)
{
    swv_vm_frame frame;
    struct place place = {swvi_v8_shared_of(heap, function),
                          swvi_hash(swvi_hash(1, code->object), offset) | 1, NULL};
    if (!place.object)
        return -ENOENT;
    int error =
        recall(heap, place, &frame) ? 0 : describe_baseline(heap, place, code, offset, &frame);
    return error ? error : swv_walk_set_name(heap->walk, index, &frame);
}

static int report(const struct v8_heap *heap, int index, swv_vm_frame *frame)
{
    if (UNLIKELY(frame->flags & FRAME_TRIMMED)) {
        frame->flags &= ~FRAME_TRIMMED;
        swv_walk_mark(heap->walk, SWV_STACK_VM_TRIMMED);
    }
    return frame->flags & SWV_FRAME_INLINED ? swv_walk_emit(heap->walk, index, frame)
                                            : swv_walk_set_name(heap->walk, index, frame);
}

/* An address has 47 bits, which leaves room for the level, counted from the innermost. */
static struct place place_in_nest(const struct v8_code *code, uintptr_t pc, bool is_exact,
                                  uint32_t level)
{
    return (struct place){pc, code->object | (uint64_t)level << 48 | is_exact, code};
}

static int describe_level(const struct v8_heap *heap, const struct v8_code *code,
                          const struct v8_nest *nest, uint32_t depth, swv_vm_frame *frame)
{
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

    if (depth)
        frame->flags |= SWV_FRAME_INLINED;
    if (depth == nest->count - 1)
        frame->flags |= (nest->is_approximate ? SWV_FRAME_APPROXIMATE : 0) |
                        (nest->is_trimmed ? FRAME_TRIMMED : 0);
    return 0;
}

/* Reports the levels from `level` outward. */
static NOINLINE int work_out_nest(const struct v8_heap *heap, int index, const struct v8_code *code,
                                  uintptr_t pc, bool is_exact, uintptr_t function, uint32_t level)
{
    struct v8_deopt deopt;
    struct v8_nest nest;
    uint32_t offset = (uint32_t)(pc - code->start);
    bool has_data = swvi_v8_read_deopt(heap, code, &deopt);
    uintptr_t shared = has_data ? deopt.shared : swvi_v8_shared_of(heap, function);
    if (!shared)
        return -ENOENT;
    if (!has_data)
        swvi_v8_find_bare_nest(heap, code, shared, offset - !is_exact, &nest);
    else if (!swvi_v8_find_nest(heap, code, &deopt, offset, is_exact, &nest))
        return -ENOENT;
    int error = level < nest.count ? 0 : -ENOENT;
    for (; !error && level < nest.count; level++) {
        swv_vm_frame frame = {.size = sizeof frame};
        if ((error = describe_level(heap, code, &nest, nest.count - 1 - level, &frame)))
            break;
        if (has_data)
            remember(heap, place_in_nest(code, pc, is_exact, level), 0, 0, &frame);
        error = report(heap, index, &frame);
    }
    return error;
}

int swvi_v8_emit_compiled(const struct v8_heap *heap, int index, const struct v8_code *code,
                          uintptr_t pc, bool is_exact, uintptr_t function)
{
    if (code->tier == V8_TIER_SPARKPLUG)
        return name_baseline(heap, index, code, (uint32_t)(pc - code->start) - !is_exact, function);
    for (uint32_t level = 0; level < V8_DEEPEST_NEST; level++) {
        swv_vm_frame frame;
        if (!recall(heap, place_in_nest(code, pc, is_exact, level), &frame))
            return work_out_nest(heap, index, code, pc, is_exact, function, level);
        int error = report(heap, index, &frame);
        if (error || !(frame.flags & SWV_FRAME_INLINED))
            return error;
    }
    return -ENOENT;
}
