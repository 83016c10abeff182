/* Making a stack of plain return addresses, by the code that is at each of them now. */
#include <link.h>

#include "native/cursor.h"
#include "weave/builder.h"
#include "weave/calls.h"

/* Enough for the code of a signal trampoline. */
#define TRAMPOLINE_BYTES 16

#define REMEMBERED_MODULES 8

struct job {
    void *const *pcs;
    int count;
    struct swvi_builder builder;
    struct swvi_memory memory;
    size_t module_count;
    struct {
        uint64_t id;
        const swv_module *copy;
    } modules[REMEMBERED_MODULES];
};

static const swv_module *copy_module(struct job *job, const swv_module *module)
{
    for (size_t i = 0; i < REMEMBERED_MODULES; i++)
        if (job->modules[i].id == module->id)
            return job->modules[i].copy;
    size_t slot = job->module_count++ % REMEMBERED_MODULES;
    job->modules[slot].id = module->id;
    return job->modules[slot].copy = swvi_builder_module(&job->builder, module);
}

/* The code around pc, if `address` is in the module's code; else an empty view. */
static struct swvi_code_view view_module(const struct swvi_module *module, uintptr_t address,
                                         uintptr_t pc)
{
    uintptr_t start = pc, end = pc;
    if (module)
        swvi_module_text(module, address, &start, &end);
    return (struct swvi_code_view){(const uint8_t *)pc, pc - start, end - pc, pc};
}

/*
 * A return address that follows no call is looked up as it is. An emulator may keep its signal
 * trampoline outside every module.
 */
static uint32_t trampoline_flags(struct job *job, uintptr_t pc)
{
    uint8_t bytes[TRAMPOLINE_BYTES];
    struct swvi_module scratch;
    const struct swvi_module *module = swvi_module_find(pc, &scratch);
    struct swvi_code_view code = view_module(module, pc, pc);
    if (!module && !swvi_code_find(pc - 1) && swvi_read_wild(&job->memory, bytes, pc, sizeof bytes))
        code = (struct swvi_code_view){bytes, 0, sizeof bytes, pc};
    return swvi_isa_is_sigreturn(code)    ? SWV_FRAME_SIGNAL | SWV_FRAME_EXACT_PC
           : swvi_isa_is_fiber_root(code) ? SWV_FRAME_EXACT_PC
                                          : 0;
}

static void add_registered(struct job *job, const swv_code *code, swv_frame physical)
{
    uint32_t position = 0;
    swv_vm_frame given;
    physical.function_start = swvi_code_start(code);
    do {
        swvi_code_frame(code, swvi_lookup_address(physical.pc, physical.flags), &position, &given);
        swv_frame frame = physical;
        if (given.flags & SWV_FRAME_INLINED)
            frame = (swv_frame){.pc = physical.pc, .flags = given.flags, .trust = SWV_TRUST_VM};
        frame.name = swvi_builder_text(&job->builder, given.name);
        frame.source = swvi_builder_text(&job->builder, given.source);
        frame.line = given.line;
        frame.first_line = given.first_line;
        frame.definition = given.definition;
        frame.kind = (uint8_t)given.kind;
        frame.tier = (uint8_t)given.tier;
        swvi_builder_add(&job->builder, &frame);
    } while (given.flags & SWV_FRAME_INLINED);
}

/* Where no call comes before a return address, the module is not the one that made the frame. */
static bool may_hold_frame(const struct swvi_module *module, const swv_frame *frame)
{
    uintptr_t address = swvi_lookup_address(frame->pc, frame->flags);
    struct swvi_code_view code = view_module(module, address, frame->pc);
    return frame->flags & SWV_FRAME_EXACT_PC ? code.after > 0
                                             : swvi_isa_call_before(code).kind != BRANCH_NONE;
}

static void add_frame(struct job *job, uintptr_t pc, uint32_t flags)
{
    swv_frame frame = {
        .pc = pc, .flags = flags | SWV_FRAME_PHYSICAL, .trust = SWV_TRUST_UNWIND_DATA};
    uintptr_t address = swvi_lookup_address(pc, flags);
    struct swvi_module scratch;
    const struct swvi_module *module = swvi_module_find(address, &scratch);
    const swv_code *code = swvi_code_find(address);
    if (module && (code || may_hold_frame(module, &frame))) {
        size_t length;
        frame.module = copy_module(job, &module->info);
        swvi_function_range(address, &frame.function_start, &length);
    }
    if (code)
        add_registered(job, code, frame);
    else
        swvi_builder_add(&job->builder, &frame);
}

/* No frame of ours is in these modules, so only the loader's lock keeps them from being unmapped.
 */
static int add_frames_under_lock(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)info, (void)size;
    struct job *job = user;
    struct swvi_read read;
    uint32_t flags = 0;
    swvi_read_begin(&read);
    for (int i = 0; i < job->count; i++) {
        uintptr_t pc = (uintptr_t)job->pcs[i];
        flags = flags & SWV_FRAME_SIGNAL ? SWV_FRAME_INTERRUPTED | SWV_FRAME_EXACT_PC
                                         : trampoline_flags(job, pc);
        add_frame(job, pc, flags);
    }
    swvi_read_end(&read);
    return 1;
}

int swvi_stack_from_pcs(void *const *pcs, int count, void *buffer, size_t buffer_size,
                        const swv_stack **stack)
{
    if (count < 0 || (count && !pcs) || (buffer_size && (!buffer || !stack)))
        return -EINVAL;
    struct job job = {.pcs = pcs, .count = count};
    swvi_builder_begin(&job.builder, buffer, buffer_size);
    dl_iterate_phdr(add_frames_under_lock, &job);
    return swvi_builder_end(&job.builder, (swv_stack){.end = SWV_END_UNKNOWN}, stack);
}
