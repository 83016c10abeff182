/* All that a VM's callback can learn of a capture's physical frames, registers included. */
#ifndef SWV_TESTS_NATIVE_DETAILS_H
#define SWV_TESTS_NATIVE_DETAILS_H

#include "base/arch.h"
#include "tests/native/frames.h"

struct details {
    int depth, end;
    struct detail {
        swv_frame frame;
        uint64_t module_id, known;
        uintptr_t regs[ARCH_REG_COUNT];
    } at[MAX_FRAMES];
};

static inline int note_details(swv_walk *walk, void *user)
{
    struct details *details = user;
    details->end = swv_walk_end_reason(walk);
    for (; details->depth < swv_walk_depth(walk) && details->depth < MAX_FRAMES; details->depth++) {
        struct detail *detail = &details->at[details->depth];
        *detail = (struct detail){.frame = *swv_walk_frame(walk, details->depth)};
        detail->module_id = detail->frame.module ? detail->frame.module->id : 0;
        for (int reg = 0; reg < ARCH_REG_COUNT; reg++)
            if (swv_walk_reg(walk, details->depth, SWV_REG_DWARF(reg), &detail->regs[reg]))
                detail->known |= (uint64_t)1 << reg;
    }
    return 0;
}

/*
 * Whether a capture into `size` bytes is the same with the caches as without. Both use one buffer,
 * so even their pointers to modules must be equal. It is filled anew, to show a field left unset.
 */
static inline bool caches_change_nothing(const void *context, size_t size)
{
    static char buffer[SWV_CAPTURE_BYTES(MAX_FRAMES / 4)];
    static struct details both[2];
    size = size < sizeof buffer ? size : sizeof buffer;
    for (int cached = 0; cached < 2; cached++) {
        const swv_stack *stack;
        const swv_capture_options options = {.size = sizeof options,
                                             .flags = cached ? 0 : SWV_CAPTURE_UNCACHED,
                                             .walk = note_details,
                                             .user = &both[cached]};
        memset(buffer, 0x5a + cached, size);
        both[cached].depth = 0;
        if (swv_capture(context, &options, buffer, size, &stack) != both[cached].depth)
            return false;
    }
    return both[0].depth && both[0].depth == both[1].depth && both[0].end == both[1].end &&
           !memcmp(both[0].at, both[1].at, (size_t)both[0].depth * sizeof *both[0].at);
}

#endif
