/*
 * Says what each physical frame is to V8. Every JavaScript call that is not inlined has a frame on
 * the machine's stack, even in the interpreter, so there is no other list of frames to follow.
 */
#include "hosts/v8/walk.h"

#include <errno.h>
#include <string.h>

#include "base/util.h"
#include "hosts/v8/frames.h"
#include "hosts/v8/layout.h"
#include "hosts/v8/regexp.h"
#include "hosts/v8/wasm.h"

#define SYMBOL_PREFIX "Builtins_"

enum {
    RANGE_BLOB = 1,
    RANGE_MODULE
};

static uintptr_t value_of(const struct v8_scene *scene, int index, int reg)
{
    uintptr_t value;
    return swv_walk_reg(scene->heap.walk, index, reg, &value) ? value : 0;
}

/* The frame's own fp, if it has a record and has pushed as far as this slot; else 0. */
static uintptr_t fp_with(const struct v8_scene *scene, int index, int slot)
{
    const swv_frame *frame = swv_walk_frame(scene->heap.walk, index);
    uintptr_t fp = value_of(scene, index, SWV_REG_FP);
    return frame->cfa == fp + 2 * sizeof fp && fp + (uintptr_t)slot >= frame->sp &&
                   !(frame->flags & SWV_FRAME_APPROXIMATE)
               ? fp
               : 0;
}

static uintptr_t slot_of(const struct v8_scene *scene, uintptr_t fp, int slot)
{
    uintptr_t word;
    return swv_walk_read(scene->heap.walk, &word, fp + (uintptr_t)slot, sizeof word) ? word : 0;
}

/* Whether the frame has the form of an interpreted function's. */
static bool has_bytecode(const struct v8_scene *scene, int index)
{
    uintptr_t fp = fp_with(scene, index, V8_FP_BYTECODE_OFFSET);
    return fp && v8_is_pointer(slot_of(scene, fp, V8_FP_CONTEXT)) &&
           v8_as(&scene->heap, slot_of(scene, fp, V8_FP_BYTECODE),
                 scene->heap.build->types.bytecode);
}

/* One builtin may be several routines, so it is a frame of its own, in place of the physical one.
 */
static int emit_builtin(const struct v8_scene *scene, int index, const char *name)
{
    swv_walk_fold(scene->heap.walk, index);
    return swv_walk_emit(scene->heap.walk, index,
                         &(swv_vm_frame){.size = sizeof(swv_vm_frame), .name = name});
}

static bool is_handler(const struct v8_scene *scene, int index)
{
    const swv_frame *frame = swv_walk_frame(scene->heap.walk, index);
    return swvi_v8_place_of(scene, frame->pc - !(frame->flags & SWV_FRAME_EXACT_PC)).role ==
           V8_HANDLER;
}

/*
 * A handler stores its offset in the frame only before it makes a call. Until then the offset is in
 * r9, for as long as the bytecode is in r12. Whatever it has called may leave r12 alone and use r9.
 * Returns 0 if neither has one yet.
 */
static uintptr_t bytecode_offset(const struct v8_scene *scene, int index, uintptr_t fp,
                                 uintptr_t bytecode)
{
    int inner = index ? index - 1 : 0;
    uintptr_t offset = value_of(scene, inner, SWV_REG_R9);
    uintptr_t first = scene->heap.build->at.bytecode_data - 1U;
    if (offset && value_of(scene, inner, SWV_REG_R12) == bytecode &&
        offset - first < (uint32_t)v8_smi(v8_word(&scene->heap, bytecode - 1 + V8_ARRAY_LENGTH)) &&
        (!index || is_handler(scene, inner)))
        return offset;
    return (uintptr_t)v8_smi(slot_of(scene, fp, V8_FP_BYTECODE_OFFSET));
}

/*
 * Without all of its frame, the function has not begun or has returned. Before it begins, the
 * interpreter may make a typed frame to have it compiled.
 */
static int weave_interpreted(const struct v8_scene *scene, int index)
{
    uintptr_t fp = fp_with(scene, index, V8_FP_BYTECODE_OFFSET);
    swv_walk_fold(scene->heap.walk, index);
    if (!fp || v8_is_frame_marker(slot_of(scene, fp, V8_FP_CONTEXT)))
        return 0;
    uintptr_t bytecode = slot_of(scene, fp, V8_FP_BYTECODE);
    uintptr_t offset = bytecode_offset(scene, index, fp, bytecode);
    return swvi_v8_emit_interpreted(&scene->heap, index, slot_of(scene, fp, V8_FP_FUNCTION),
                                    offset ? bytecode : 0, offset);
}

/* A function is passed in rdi, which its prologue leaves alone until it has pushed it. */
static uintptr_t function_of(const struct v8_scene *scene, int index)
{
    const swv_frame *frame = swv_walk_frame(scene->heap.walk, index);
    uintptr_t fp = fp_with(scene, index, V8_FP_FUNCTION);
    if (fp || frame->flags & SWV_FRAME_APPROXIMATE)
        return fp ? slot_of(scene, fp, V8_FP_FUNCTION) : 0;
    return value_of(scene, frame->flags & SWV_FRAME_INTERRUPTED ? index : index - 1, SWV_REG_RDI);
}

static int weave_heap_code(const struct v8_scene *scene, int index)
{
    const swv_frame *frame = swv_walk_frame(scene->heap.walk, index);
    int error = swvi_v8_emit_code(&scene->heap, index, frame->pc, frame->flags & SWV_FRAME_EXACT_PC,
                                  function_of(scene, index));
    if (error != -ENOEXEC)
        return error;
    uintptr_t fp = fp_with(scene, index, 0);
    if (fp && v8_is_regexp_frame(scene, fp))
        return swvi_v8_emit_regexp(scene, index, fp);
    /* With --interpreted-frames-native-stack, each function has its own V8_INTERPRETER. */
    if (has_bytecode(scene, index))
        return weave_interpreted(scene, index);
    swv_walk_fold(scene->heap.walk, index);
    return 0;
}

static enum v8_work work_of(const struct v8_scene *scene, int index)
{
    const swv_frame *frame = swv_walk_frame(scene->heap.walk, index);
    return frame ? swvi_v8_work_at(scene->machine,
                                   frame->pc - scene->bias - !(frame->flags & SWV_FRAME_EXACT_PC))
                 : V8_OTHER_WORK;
}

/* Folds an entry or an exit, and the C++ beside it that only passes the call on. */
static int fold_passage(const struct v8_scene *scene, int index, int direction)
{
    do
        swv_walk_fold(scene->heap.walk, index);
    while (work_of(scene, index += direction) == V8_PASSING_CALLS);
    return 0;
}

/* An exit keeps the C++ function that it calls in rbx. */
static int weave_exit(const struct v8_scene *scene, int index)
{
    swv_walk *walk = scene->heap.walk;
    const swv_frame *callee = index ? swv_walk_frame(walk, index - 1) : NULL;
    uintptr_t function = value_of(scene, index, SWV_REG_RBX);
    const char *name = swvi_v8_cpp_builtin_name(scene->machine, function - scene->bias);
    if (!callee || !name)
        return fold_passage(scene, index, -1);
    if (callee->function_start == function)
        swv_walk_fold(walk, index - 1);
    return emit_builtin(scene, index, name);
}

/* Gives a routine the name that its symbol had before the module was stripped. */
static NOINLINE int name_stripped(const struct v8_scene *scene, int index, unsigned builtin)
{
    char name[96] = SYMBOL_PREFIX;
    uintptr_t own_name = scene->bias + scene->machine->builtins[builtin].own_name;
    return v8_read(&scene->heap, name + strlen(SYMBOL_PREFIX), own_name,
                   sizeof name - sizeof SYMBOL_PREFIX)
               ? swv_walk_set_name(scene->heap.walk, index,
                                   &(swv_vm_frame){.size = sizeof(swv_vm_frame), .name = name})
               : 0;
}

static int weave_builtin(const struct v8_scene *scene, int index, struct v8_place place)
{
    swv_walk *walk = scene->heap.walk;
    if (place.role == V8_INTERPRETER || (place.role == V8_TRANSFER && has_bytecode(scene, index)))
        return weave_interpreted(scene, index);
    if (place.role == V8_EXIT)
        return weave_exit(scene, index);
    if (place.role == V8_ENTRY)
        return fold_passage(scene, index, 1);
    if (place.role < V8_PLUMBING) {
        const char *name = swvi_v8_builtin_name(scene->machine, place.builtin);
        return name                               ? emit_builtin(scene, index, name)
               : scene->machine->blob_has_symbols ? 0
                                                  : name_stripped(scene, index, place.builtin);
    }
    swv_walk_fold(walk, index);
    if (place.role == V8_DEOPTIMIZER)
        swv_walk_set_activity(walk, index, SWV_ACTIVITY_COMPILER);
    /* Deoptimisation has left it to resume a builtin that was inlined. */
    if (place.role == V8_TRANSFER && place.offset == scene->machine->builtin_offsets[place.builtin])
        swv_walk_mark(walk, SWV_STACK_VM_TRIMMED);
    return 0;
}

/* Returns whether the frame settles the stack's activity. */
static bool claim_activity(const struct v8_scene *scene, int index)
{
    enum v8_work work = work_of(scene, index);
    if (work != V8_COLLECTING && work != V8_COMPILING)
        return false;
    swv_walk_set_activity(scene->heap.walk, index,
                          work == V8_COLLECTING ? SWV_ACTIVITY_GC : SWV_ACTIVITY_COMPILER);
    return true;
}

/* Only an exit, or the plumbing for a callback of the API, goes from a builtin to C++. */
static bool may_call_out(struct v8_place place)
{
    return place.region == V8_IN_BLOB && (place.role == V8_EXIT || place.role == V8_PLUMBING);
}

static int weave(swv_walk *walk, void *user)
{
    struct v8_scene scene = v8_scene_of(walk, user);
    bool has_activity = false, has_native_callee = false;
    swvi_v8_foresee_code(walk);
    for (int index = 0, depth = swv_walk_depth(walk); index < depth; index++) {
        struct v8_place place = swvi_v8_place_of_frame(&scene, index);
        int error = place.region == V8_IN_BLOB   ? weave_builtin(&scene, index, place)
                    : place.region == V8_IN_HEAP ? weave_heap_code(&scene, index)
                    : place.region == V8_IN_WASM ? swvi_v8_emit_wasm(&scene, index)
                                                 : 0;
        if (error == -ENOBUFS)
            return error;
        if (error)
            swv_walk_mark(walk, SWV_STACK_VM_LOST);
        if (has_native_callee && may_call_out(place))
            swv_walk_set_activity(walk, index, SWV_ACTIVITY_NATIVE);
        has_native_callee = !place.region;
        has_activity = has_activity || place.region > V8_IN_BLOB || place.role == V8_INTERPRETER ||
                       (!place.region && claim_activity(&scene, index));
    }
    return 0;
}

bool swvi_v8_describe(const struct swvi_instance *instance, size_t size, swv_vm_desc *desc,
                      swv_vm_range ranges[SWV_MAX_VM_RANGES])
{
    const struct v8_vm *vm = (const struct v8_vm *)instance;
    const struct v8_machine *machine = &vm->build.machine;
    if (size != sizeof vm->build || !swvi_v8_machine_is_sound(machine))
        return false;
    ranges[0] = (swv_vm_range){(const void *)(vm->bias + machine->blob), machine->blob_size,
                               RANGE_BLOB, SWV_RANGE_OVERRIDE, 0};
    ranges[1] = (swv_vm_range){(const void *)(vm->bias + vm->build.module_start),
                               vm->build.module_size, RANGE_MODULE, 0, 0};
    desc->name = "V8";
    desc->range_count = 2;
    desc->walk = weave;
    desc->layout = swvi_v8_layout;
    return true;
}
