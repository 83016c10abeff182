/* Beginning a walk, and what it learns of its surroundings on the way. */
#include "native/cursor.h"

#include "base/thread.h"

static void begin_interrupted(struct swvi_cursor *cursor, const ucontext_t *context)
{
    cursor->regs.pc = *swvi_context_pc(context);
#pragma GCC unroll 32
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++)
        cursor->regs.value[reg] = *swvi_context_reg(context, reg);
    cursor->regs.known = (uint32_t)(((uint64_t)1 << ARCH_REG_COUNT) - 1);
    cursor->flags = SWV_FRAME_INTERRUPTED | SWV_FRAME_EXACT_PC;
}

static void begin_called(struct swvi_cursor *cursor, const struct swvi_caller *caller)
{
    cursor->regs.pc = swvi_strip_return(caller->pc);
    cursor->regs.value[ARCH_SP] = caller->sp;
    /* The words were just stored one by one, and a wider load would wait for them to retire. */
#pragma GCC unroll 32
    for (unsigned i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++)
        cursor->regs.value[swvi_callee_saved[i]] = swvi_load((uintptr_t)&caller->callee_saved[i]);
    cursor->regs.known = ARCH_CALLEE_SAVED_MASK | REG_BIT(ARCH_SP);
    cursor->flags = 0;
}

/* Field by field: clearing the whole cursor would cost as much as a short walk. */
static ALWAYS_INLINE void clear_the_rest(struct swvi_cursor *cursor)
{
    cursor->index = cursor->rough_index = 0;
    cursor->trust = SWV_TRUST_CONTEXT;
    cursor->empty_frames = 0;
    cursor->partial = cursor->uncached = cursor->wide = cursor->reading = cursor->answered = false;
    cursor->scans_left = 0;
    cursor->other_unwinder = NULL;
    cursor->sleeper = NULL;
    uint64_t epoch = atomic_load_explicit(&swvi_override_epoch, memory_order_acquire);
    cursor->salt = cursor->base_salt = swvi_hash(0, epoch) & KEY_MASK;
    cursor->module = NULL;
    cursor->moduleless = 0;
    cursor->repeat = NULL;
    cursor->switches = 0;
    cursor->stretch_start = cursor->regs.value[ARCH_SP];
    swvi_memory_begin(&cursor->memory);
}

void swvi_cursor_begin(struct swvi_cursor *cursor, const ucontext_t *context,
                       const struct swvi_caller *caller)
{
    if (context)
        begin_interrupted(cursor, context);
    else
        begin_called(cursor, caller);
    cursor->interrupted = context;
    clear_the_rest(cursor);
    swvi_cursor_find_stack(cursor, true);
}

void swvi_cursor_begin_sleeper(struct swvi_cursor *cursor, const struct swvi_sleeper *sleeper)
{
    cursor->regs = (struct swvi_regs){.pc = sleeper->pc};
    swvi_regs_set(&cursor->regs, ARCH_SP, sleeper->sp);
    cursor->flags = SWV_FRAME_INTERRUPTED | SWV_FRAME_EXACT_PC;
    if (sleeper->context)
        begin_interrupted(cursor, sleeper->context);
    cursor->interrupted = sleeper->context;
    clear_the_rest(cursor);
    cursor->sleeper = sleeper;
    cursor->memory.is_all_wild = true;
    cursor->memory.low = cursor->memory.size = 0;
}

void swvi_cursor_enter_guard(struct swvi_cursor *cursor)
{
    if (!cursor->reading)
        swvi_read_begin(&cursor->read);
    cursor->reading = true;
}

/* The range begins at the red zone, because further down the main stack may not be mapped yet. */
static void use_own_stack(struct swvi_memory *memory, uintptr_t sp)
{
    uintptr_t low = swvi_own_stack.low;
    memory->low = sp - ARCH_RED_ZONE < low ? low : sp - ARCH_RED_ZONE;
    memory->size = swvi_own_stack.top - memory->low;
}

static NOINLINE void find_other_stack(struct swvi_cursor *cursor, uintptr_t sp, bool in_use)
{
    struct swvi_memory *memory = &cursor->memory;
    uintptr_t high;
    swvi_cursor_enter_guard(cursor);
    if (swvi_fiber_find(sp, &memory->low, &high)) {
        memory->size = high - memory->low;
    } else if (swvi_own_stack_learn(sp)) {
        use_own_stack(memory, sp);
    } else {
        memory->low = sp & -PROBE_UNIT;
        memory->unbounded = in_use && swvi_page_readable(memory, sp);
        memory->size = memory->unbounded ? PROBE_UNIT : 0;
    }
}

void swvi_cursor_find_stack(struct swvi_cursor *cursor, bool in_use)
{
    uintptr_t sp = cursor->regs.value[ARCH_SP];
    cursor->memory.unbounded = false;
    if (UNLIKELY(cursor->sleeper))
        return;
    if (LIKELY(swvi_own_stack_holds(sp)))
        use_own_stack(&cursor->memory, sp);
    else
        find_other_stack(cursor, sp, in_use);
}

const struct swvi_module *swvi_cursor_module(struct swvi_cursor *cursor, uintptr_t address)
{
    const struct swvi_module *module = cursor->module;
    if (module ? !swvi_module_holds(module, address) : address != cursor->moduleless) {
        module = cursor->module = swvi_module_find(address, &cursor->scratch);
        cursor->moduleless = module ? 0 : address;
    }
    cursor->salt = module && !module->permanent ? swvi_cursor_salt(cursor, module->info.id)
                                                : cursor->base_salt;
    return module;
}
