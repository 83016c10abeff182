/* The libffi adapter's part in a capture: it unwinds stubs, and names closures. Signal-safe. */
#include "base/arch.h"
#include "hosts/ffi/adapter.h"

static bool step_is_at(swv_walk *walk, const struct swvi_ffi_step *step, uintptr_t address)
{
    uint64_t bits = 0;
    return swv_walk_read(walk, &bits, address, step->length) &&
           (bits & ~step->varying) == step->bits;
}

static bool stub_is_at(swv_walk *walk, const struct swvi_ffi_stub *stub, uintptr_t address)
{
    for (int i = 0; i < STUB_MAX_STEPS && stub->steps[i].length; i++) {
        if (!step_is_at(walk, &stub->steps[i], address))
            return false;
        address += stub->steps[i].length;
    }
    return true;
}

/* The stub's instruction at pc, if the code around pc is that whole stub; or NULL. */
static const struct swvi_ffi_step *find_step(swv_walk *walk, const struct swvi_ffi_stub *stub,
                                             uintptr_t pc)
{
    uintptr_t start = pc;
    for (int i = 0; i < STUB_MAX_STEPS && stub->steps[i].length; i++) {
        if (step_is_at(walk, &stub->steps[i], pc) && stub_is_at(walk, stub, start))
            return &stub->steps[i];
        start -= stub->steps[i].length;
    }
    return NULL;
}

/* Stubs are known by their bytes, so closures need no registration, whoever made them. */
static const struct swvi_ffi_step *step_of_frame(swv_walk *walk, const swv_frame *frame)
{
    if (!(frame->flags & SWV_FRAME_EXACT_PC))
        return NULL; /* no stub makes a call, so no return address is in one */
    uintptr_t pc = frame->pc;
    if (step_is_at(walk, &swvi_ffi_landing_pad, pc))
        pc += swvi_ffi_landing_pad.length;
    const struct swvi_ffi_step *step = NULL;
    for (const struct swvi_ffi_stub *stub = swvi_ffi_stubs; !step && stub->steps[0].length; stub++)
        step = find_step(walk, stub, pc);
    return step;
}

bool swvi_ffi_layout(swv_walk *walk, int index, swv_layout_row *row, void *user)
{
    (void)user;
    const struct swvi_ffi_step *step = step_of_frame(walk, swv_walk_frame(walk, index));
    if (!step)
        return false;
    row->cfa_reg = SWV_REG_SP;
    row->cfa_offset = ARCH_CALL_PUSH + step->pushed;
    return true;
}

static bool is_stub(swv_walk *walk, int index)
{
    const swv_frame *frame = swv_walk_frame(walk, index), *caller = swv_walk_frame(walk, index + 1);
    return !frame->function_start && caller && caller->trust == SWV_TRUST_REGISTERED &&
           step_of_frame(walk, frame);
}

int swvi_ffi_walk(swv_walk *walk, void *user)
{
    (void)user;
    if (swv_walk_depth(walk) > 0 && is_stub(walk, 0))
        swv_walk_set_name(walk, 0,
                          &(swv_vm_frame){.size = sizeof(swv_vm_frame), .name = "ffi_trampoline"});
    for (int index = 0, depth = swv_walk_depth(walk); index < depth; index++) {
        uintptr_t sp = swv_walk_role(walk, index) ? swv_walk_frame(walk, index)->sp : 0;
        if (!sp)
            continue;
        swv_vm_frame name = {.size = sizeof name, .name = (const char *)sp};
        if (swv_walk_emit(walk, index, &name) < 0)
            break;
        swv_walk_fold(walk, index);
    }
    return 0;
}
