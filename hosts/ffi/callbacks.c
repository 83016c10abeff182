/* What a capture asks of the libffi adapter. */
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

/* The step that runs at pc, if the whole stub surrounds it. */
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
bool swvi_ffi_layout(swv_walk *walk, int index, swv_layout_row *row, void *user)
{
    (void)user;
    const swv_frame *frame = swv_walk_frame(walk, index);
    if (!(frame->flags & SWV_FRAME_EXACT_PC))
        return false; /* no stub makes a call */
    uintptr_t pc = frame->pc;
    if (step_is_at(walk, &swvi_ffi_landing_pad, pc))
        pc += swvi_ffi_landing_pad.length;
    for (const struct swvi_ffi_stub *stub = swvi_ffi_stubs; stub->steps[0].length; stub++) {
        const struct swvi_ffi_step *step = find_step(walk, stub, pc);
        if (step) {
            row->cfa_reg = SWV_REG_SP;
            row->cfa_offset = ARCH_CALL_PUSH + step->pushed;
            return true;
        }
    }
    return false;
}

int swvi_ffi_walk(swv_walk *walk, void *user)
{
    (void)user;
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
