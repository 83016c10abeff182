/*
 * What a callback may read. A walk callback sees the finished array of physical frames; a layout
 * callback runs in the middle of the walk, and sees the cursor.
 */
#include <pthread.h>
#include <sys/syscall.h>

#include "base/thread.h"
#include "base/valgrind.h"
#include "weave/weave.h"

int swvi_walk_depth(const swv_walk *walk)
{
    return walk->weave ? walk->weave->depth : walk->cursor->index + 1;
}

int swvi_walk_end_reason(const swv_walk *walk)
{
    return walk->weave ? walk->weave->header->stack.end : SWV_END_NONE;
}

const swv_frame *swvi_walk_frame(const swv_walk *walk, int index)
{
    if (UNLIKELY(!walk->weave))
        return index == walk->cursor->index ? walk->frame : NULL;
    return LIKELY((unsigned)index < (unsigned)walk->weave->depth)
               ? &walk->weave->frames[index].node.frame
               : NULL;
}

uint32_t swvi_walk_role_at(const swv_walk *walk, uintptr_t address)
{
    const swv_vm *vm = walk->vm;
    if (!vm)
        return 0;
    for (const swv_vm_range *range = vm->ranges; range < vm->ranges + vm->desc.range_count; range++)
        if (address - (uintptr_t)range->start < range->length)
            return range->role;
    return 0;
}

uint32_t swvi_walk_role(const swv_walk *walk, int index)
{
    const swv_frame *frame = swvi_walk_frame(walk, index);
    return frame ? swvi_walk_role_at(walk, swvi_lookup_address(frame->pc, frame->flags)) : 0;
}

/* The walk has read the context before, so it is known to be readable. */
static bool context_reg(const ucontext_t *context, unsigned reg, uintptr_t *value)
{
    if (context)
        *value = swvi_load((uintptr_t)swvi_context_reg(context, reg));
    return context;
}

static bool physical_reg(const struct physical *frame, unsigned reg, uintptr_t *value)
{
    if (!(frame->known & REG_BIT(reg)))
        return false;
    if (reg == ARCH_SP) {
        *value = frame->node.frame.sp;
        return true;
    }
#pragma GCC unroll 32
    for (unsigned i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++) {
        if (swvi_callee_saved[i] == reg) {
            *value = frame->callee_saved[i];
            return true;
        }
    }
    return context_reg(frame->context, reg, value);
}

static bool find_reg(swv_walk *walk, int index, int reg, uintptr_t *value)
{
    int number = swvi_reg_number((uint32_t)reg);
    if (number < 0)
        return false;
    if (!walk->weave && index == SWV_WALK_INTERRUPTED)
        return context_reg(walk->cursor->interrupted, (unsigned)number, value);
    if (!swvi_walk_frame(walk, index))
        return false;
    return walk->weave ? physical_reg(&walk->weave->frames[index], (unsigned)number, value)
                       : swvi_regs_get(&walk->cursor->regs, (unsigned)number, value);
}

/* A function saves a register whether or not its caller ever set it. */
bool swvi_walk_reg(swv_walk *walk, int index, int reg, uintptr_t *value)
{
    if (!find_reg(walk, index, reg, value))
        return false;
    swvi_valgrind_mark_defined(value, sizeof *value);
    return true;
}

int swvi_walk_original_pc(swv_walk *walk, uintptr_t pc)
{
    if (walk->weave || !pc)
        return -EINVAL;
    walk->original_pc = pc;
    return 0;
}

int swvi_walk_repeat(swv_walk *walk, uintptr_t start, size_t length)
{
    if (walk->weave || start + length < start)
        return -EINVAL;
    struct swvi_repeat *repeat = walk->cursor->repeat;
    if (repeat) {
        repeat->start = start;
        repeat->length = length;
    }
    return 0;
}

uintptr_t swvi_walk_stack_top(const swv_walk *walk)
{
    return swvi_own_stack_holds(walk->cursor->regs.value[ARCH_SP]) ? swvi_own_stack.top : 0;
}

uintptr_t swvi_walk_thread(const swv_walk *walk, int *id)
{
    const struct swvi_sleeper *sleeper = walk ? walk->cursor->sleeper : NULL;
    if (id)
        *id = sleeper ? sleeper->tid : (int)swvi_syscall(SYS_gettid, 0, 0, 0, 0, 0, 0);
    return sleeper ? sleeper->thread : (uintptr_t)pthread_self();
}

static NOINLINE bool read_with_care(swv_walk *walk, void *to, uintptr_t from, size_t length,
                                    bool wild)
{
    struct swvi_memory *memory = &walk->cursor->memory;
    if (walk->loads && swvi_on_stack(memory, from, length))
        return swvi_recovering_copy(to, from, length);
    bool done =
        wild ? swvi_read_wild(memory, to, from, length) : swvi_read(memory, to, from, length);
    if (walk->noting)
        swvi_recall_note(walk, done ? to : NULL, from, length, wild);
    walk->loads = !walk->noting && swvi_may_load(memory);
    return done;
}

bool swvi_walk_read(swv_walk *walk, void *to, uintptr_t from, size_t length)
{
    if (LIKELY(walk->loads) && swvi_is_in_familiar_page(from, length))
        return swvi_recovering_copy(to, from, length);
    return read_with_care(walk, to, from, length, false);
}

bool swvi_walk_read_wild(swv_walk *walk, void *to, uintptr_t from, size_t length)
{
    if (LIKELY(walk->loads) && swvi_is_in_familiar_page(from, length))
        return swvi_recovering_copy(to, from, length);
    return read_with_care(walk, to, from, length, true);
}

bool swv_read_wild(void *to, uintptr_t from, size_t length)
{
    return swvi_read_wild(&(struct swvi_memory){0}, to, from, length);
}

void swvi_walk_vouch(swv_walk *walk)
{
    if (walk->weave && !walk->weave->labels && !walk->cursor->sleeper)
        walk->cursor->memory.vouched = true;
}
