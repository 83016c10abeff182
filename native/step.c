/*
 * One step of a walk: finds the frame's rule, and follows it. The sources of rules are tried in
 * this order: the cache, registered code, VMs that override the code, the module's unwind data,
 * other VMs, what other JITs have told other tools, and last a guess.
 */
#include <errno.h>
#include <string.h>

#include "base/thread.h"
#include "native/apply.h"
#include "native/imported.h"
#include "native/runtimes.h"

/* A pattern of code that switches stacks may begin this far before its own unwind data. */
#define BYTES_BEFORE_FUNCTION 9

_Atomic uint64_t swvi_cache_misses;

static bool interrupted(const struct swvi_cursor *cursor)
{
    return cursor->flags & SWV_FRAME_INTERRUPTED;
}

static uintptr_t lookup_address(const struct swvi_cursor *cursor)
{
    return swvi_lookup_address(cursor->regs.pc, cursor->flags);
}

static const swv_vm_range *overriding_range(const swv_vm *vm, uintptr_t address)
{
    for (const swv_vm_range *range = vm->ranges; range < vm->ranges + vm->desc.range_count; range++)
        if (range->flags & SWV_RANGE_OVERRIDE && address - (uintptr_t)range->start < range->length)
            return range;
    return NULL;
}

static bool put_narrow(const struct swvi_cursor *cursor, const struct swvi_packed_rule *packed)
{
    return swvi_narrow_put(cursor->regs.pc, swvi_cursor_key(cursor) ^ cursor->salt,
                           cursor->salt != cursor->base_salt, packed);
}

/*
 * Caches the rule, unless its module can be unloaded and has no build ID: such a module cannot be
 * told from the next one that is loaded at its address.
 */
static void remember(const struct swvi_cursor *cursor, const struct swvi_packed_rule *packed)
{
    if (cursor->uncached || !(cursor->module->permanent || cursor->module->info.build_id_size))
        return;
    if (cursor->wide || !put_narrow(cursor, packed))
        swvi_wide_put(cursor->regs.pc, swvi_cursor_key(cursor) ^ cursor->salt, packed);
}

/*
 * For code that a VM overrides, so that the salt changes when the VM is unregistered. The rule is
 * followed as it will be from the cache, which makes the first walk equal later ones.
 */
static NOINLINE int step_cacheable(struct swvi_cursor *cursor, const struct swvi_rule *rule,
                                   struct swvi_step *step)
{
    struct swvi_packed_rule packed = {0};
    if (!swvi_pack_rule(rule, &packed))
        return swvi_apply_rule(cursor, rule, SWV_TRUST_UNWIND_DATA, step);
    packed.function_offset = (uint32_t)(cursor->regs.pc - step->function_start);
    if (!step->code && swvi_cursor_module(cursor, lookup_address(cursor)))
        remember(cursor, &packed);
    return swvi_apply_packed(cursor, &packed, step);
}

/* Readies the rule that has just been followed for the fast loop. This spoils it. */
static NOINLINE void begin_repeating(struct swvi_cursor *cursor, struct swvi_rule *rule)
{
    struct swvi_repeat *repeat = cursor->repeat;
    repeat->lost = 0;
    for (unsigned i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++) {
        struct swvi_location *location = &rule->regs[swvi_callee_saved[i]];
        if (location->where == SWVI_UNDEFINED && i != ARCH_CALLEE_SAVED_FP) {
            repeat->lost |= REG_BIT(swvi_callee_saved[i]);
            location->where = SWVI_SAME;
        }
    }
    if (swvi_pack_rule(rule, &repeat->rule) && repeat->rule.plain_reach)
        repeat->index = cursor->index;
}

static NOINLINE int ask_host(struct swvi_cursor *cursor, const swv_vm *vm, swv_layout_fn *layout,
                             void *user, struct swvi_rule *rule, struct swvi_step *step)
{
    if (cursor->partial)
        return STEP_RETRY;
    swv_frame frame = {.pc = cursor->regs.pc,
                       .sp = cursor->regs.value[ARCH_SP],
                       .function_start = step->function_start,
                       .flags = cursor->flags | SWV_FRAME_PHYSICAL,
                       .trust = cursor->trust};
    swv_walk walk = {
        .cursor = cursor, .vm = vm, .frame = &frame, .loads = swvi_may_load(&cursor->memory)};
    swv_layout_row row = {0};
    if (cursor->repeat)
        cursor->repeat->length = 0;
    int saved_errno = errno;
    bool answered = layout(&walk, cursor->index, &row, user);
    errno = saved_errno;
    if (!answered)
        return DECLINED;
    cursor->answered = true;
    step->original_pc = walk.original_pc;
    bool doubtful = row.flags & SWV_ROW_DOUBTFUL, cacheable = row.flags & SWV_ROW_CACHEABLE;
    row.flags &= ~(uint32_t)(SWV_ROW_DOUBTFUL | SWV_ROW_CACHEABLE);
    if (swvi_rule_from_row(&row, rule) < 0)
        return SWV_END_BAD_UNWIND_DATA;
    if (doubtful)
        step->flags |= SWV_FRAME_APPROXIMATE;
    else if (cacheable && vm && overriding_range(vm, lookup_address(cursor)) && !walk.original_pc)
        return step_cacheable(cursor, rule, step);
    int end = swvi_apply_rule(cursor, rule, SWV_TRUST_REGISTERED, step);
    if (cursor->repeat && cursor->repeat->length && !end && !doubtful)
        begin_repeating(cursor, rule);
    return end;
}

static int step_registered(struct swvi_cursor *cursor, struct swvi_rule *rule,
                           struct swvi_step *step)
{
    swv_layout_fn *layout = NULL;
    void *user = NULL;
    step->function_start = swvi_code_start(step->code);
    if (swvi_code_rule(step->code, lookup_address(cursor), rule, &layout, &user) == 0)
        return swvi_apply_rule(cursor, rule, SWV_TRUST_REGISTERED, step);
    return layout ? ask_host(cursor, NULL, layout, user, rule, step) : DECLINED;
}

/*
 * Asks the layout callbacks of the VMs that override the frame's code; or, with `all`, those of the
 * other VMs.
 */
static int ask_vms(struct swvi_cursor *cursor, bool all, bool *asked, struct swvi_rule *rule,
                   struct swvi_step *step)
{
    int result = DECLINED;
    unsigned position = 0;
    for (const swv_vm *vm; result == DECLINED && (vm = swvi_vm_next(&position));) {
        const swv_vm_range *range = overriding_range(vm, lookup_address(cursor));
        if (!vm->desc.layout || (range != NULL) == all)
            continue;
        if (range && !step->function_start)
            step->function_start = (uintptr_t)range->start;
        *asked = true;
        result = ask_host(cursor, vm, vm->desc.layout, vm->desc.user, rule, step);
    }
    return result;
}

/*
 * Two kinds of return address follow no call instruction: the one that the kernel gives a signal
 * handler, and the one that makecontext gives a fiber.
 */
static bool trampoline_rule(struct swvi_code_view code, bool is_interrupted,
                            struct swvi_packed_rule *packed)
{
    if (swvi_isa_is_sigreturn(code))
        *packed = (struct swvi_packed_rule){.flags = PACKED_SIGRETURN | PACKED_EXACT_PC};
    else if (!is_interrupted && swvi_isa_is_fiber_root(code))
        *packed = (struct swvi_packed_rule){.flags = PACKED_ROOT | PACKED_EXACT_PC};
    else
        return false;
    return true;
}

static bool is_switching(const struct swvi_cursor *cursor, struct swvi_code_view code,
                         const struct swvi_fde *fde, const struct swvi_rule *rule)
{
    /* longjmp and setcontext describe the frame that they go to, which is not their caller. */
    const struct swvi_location *sp = &rule->regs[ARCH_SP];
    if (sp->where != SWVI_SAME && sp->where != SWVI_IS_CFA && !fde->signal)
        return true;
    if (code.before > code.pc - fde->start + BYTES_BEFORE_FUNCTION)
        code.before = code.pc - fde->start + BYTES_BEFORE_FUNCTION;
    if (code.after > fde->start + fde->length - code.pc)
        code.after = fde->start + fde->length - code.pc;
    return swvi_isa_is_switching(code, rule, interrupted(cursor));
}

/* The C library describes the function that ends a fiber as if something had called it. */
static bool is_in_fiber_root(struct swvi_code_view code, const struct swvi_fde *fde)
{
    size_t offset = code.pc - fde->start;
    return offset <= code.before && swvi_isa_is_fiber_root((struct swvi_code_view){
                                        code.at - offset, 0, code.after + offset, fde->start});
}

static NOINLINE int step_by_other_unwinder(struct swvi_cursor *cursor, struct swvi_step *step)
{
    struct swvi_regs caller = {0};
    int end = cursor->other_unwinder(cursor, &caller);
    step->cfa = caller.value[ARCH_SP];
    return end ? end : swvi_apply_regs(cursor, &caller, SWV_TRUST_UNWIND_DATA);
}

/* Reads the module's own rule. Returns DECLINED, an end, or SWV_END_NONE with the rule. */
static int read_rule(struct swvi_cursor *cursor, struct swvi_code_view code, struct swvi_rule *rule,
                     struct swvi_step *step)
{
    uintptr_t address = lookup_address(cursor);
    struct swvi_section section;
    struct swvi_fde fde;
    int error = swvi_module_fde(cursor->module, address, &section, &fde);
    if (error == -ENOENT || (!error && address - fde.start >= fde.length))
        return DECLINED;
    atomic_fetch_add_explicit(&swvi_cache_misses, 1, memory_order_relaxed);
    if (error || swvi_eh_rule(&section, &fde, address, rule) < 0)
        return SWV_END_BAD_UNWIND_DATA;
    if (!step->code)
        step->function_start = fde.start;
    swvi_isa_correct_rule(code, rule);
    if (is_switching(cursor, code, &fde, rule))
        rule->flags |= SWVI_RULE_SWITCHING;
    if (is_in_fiber_root(code, &fde))
        rule->regs[ARCH_RA].where = SWVI_UNDEFINED;
    return SWV_END_NONE;
}

/* A return address that follows no call came from a smashed stack or from wrong unwind data. */
static bool is_possible(const struct swvi_cursor *cursor, struct swvi_code_view code)
{
    return interrupted(cursor) || cursor->index == 0 ||
           swvi_isa_call_before(code).kind != BRANCH_NONE;
}

static int step_module(struct swvi_cursor *cursor, struct swvi_code_view code, bool cacheable,
                       struct swvi_rule *rule, struct swvi_step *step)
{
    struct swvi_packed_rule packed = {0};
    if (!trampoline_rule(code, interrupted(cursor), &packed)) {
        int end = read_rule(cursor, code, rule, step);
        if (end == DECLINED && interrupted(cursor) && swvi_isa_stub_rule(code, rule))
            return swvi_apply_rule(cursor, rule, SWV_TRUST_UNWIND_DATA, step);
        bool root = !end && rule->regs[ARCH_RA].where == SWVI_UNDEFINED;
        /* Fiber libraries plant a return address in a function that declares itself the root. */
        if (end != DECLINED && !root && !is_possible(cursor, code))
            return STEP_FALSE_FRAME;
        if (end)
            return end;
        if (rule->flags & SWVI_RULE_SWITCHING)
            packed.flags = PACKED_SWITCHING;
        else if (cursor->other_unwinder && !root && !(rule->flags & SWVI_RULE_BUILTIN_ONLY))
            return step_by_other_unwinder(cursor, step);
        else if (!swvi_pack_rule(rule, &packed))
            return swvi_apply_rule(cursor, rule, SWV_TRUST_UNWIND_DATA, step);
        packed.function_offset = (uint32_t)(cursor->regs.pc - step->function_start);
    }
    if (cacheable)
        remember(cursor, &packed);
    return swvi_apply_packed(cursor, &packed, step);
}

static NOINLINE int step_undescribed(struct swvi_cursor *cursor, struct swvi_step *step)
{
    uint8_t buffer[VIEW_BEFORE + PLANTED_VIEW];
    struct swvi_code_view code;
    struct swvi_packed_rule packed;
    bool readable = swvi_view_code(cursor, cursor->regs.pc, buffer, sizeof buffer, &code);
    if (readable && trampoline_rule(code, interrupted(cursor), &packed))
        return swvi_apply_packed(cursor, &packed, step);
    if (!step->code && !interrupted(cursor) && cursor->index > 0 &&
        (!(is_possible(cursor, code) || swvi_is_planted_return(code)) ||
         swvi_is_data(cursor, lookup_address(cursor))))
        return STEP_FALSE_FRAME;
    /*
     * The loader's entry point has no unwind data. It is the outermost frame of every constructor
     * that runs at start-up.
     */
    if (swvi_at_first_frame(cursor->regs.value[ARCH_SP]) && !interrupted(cursor))
        return SWV_END_ROOT;
    return cursor->partial ? STEP_RETRY : DECLINED;
}

/* Views the code around pc without copying it. False unless pc is in a module's code. */
static bool view_module(struct swvi_cursor *cursor, struct swvi_code_view *code)
{
    uintptr_t pc = cursor->regs.pc, address = lookup_address(cursor), start, end;
    const struct swvi_module *module = swvi_cursor_module(cursor, address);
    if (!module || !swvi_module_text(module, address, &start, &end))
        return false;
    *code = (struct swvi_code_view){(const uint8_t *)pc, pc - start, end - pc, pc};
    return true;
}

static NOINLINE int step_uncached(struct swvi_cursor *cursor, struct swvi_step *step)
{
    struct swvi_rule rule;
    struct swvi_code_view code;
    swvi_cursor_enter_guard(cursor);
    step->code = swvi_code_find(lookup_address(cursor));
    bool claimed = step->code;
    int result = claimed ? step_registered(cursor, &rule, step) : DECLINED;
    if (result == DECLINED)
        result = ask_vms(cursor, false, &claimed, &rule, step);
    if (result == DECLINED && view_module(cursor, &code))
        result = step_module(cursor, code, !claimed, &rule, step);
    if (result == DECLINED)
        result = ask_vms(cursor, true, &claimed, &rule, step);
    if (result == DECLINED)
        result = swvi_step_imported(cursor, &rule, step);
    if (result == DECLINED)
        result = step_undescribed(cursor, step);
    return result == DECLINED ? swvi_guess_caller(cursor, step) : result;
}

/*
 * The previous frame's salt is tried first, which saves looking up the module: most callers are in
 * the same module, and a wrong salt only finds nothing.
 */
static bool find_cached(struct swvi_cursor *cursor, struct swvi_packed_rule *packed)
{
    uint64_t key = swvi_cursor_key(cursor), tried = cursor->salt;
    if (swvi_wide_find(cursor->regs.pc, key ^ tried, packed))
        return true;
    return swvi_cursor_module(cursor, lookup_address(cursor)) && cursor->salt != tried &&
           swvi_wide_find(cursor->regs.pc, key ^ cursor->salt, packed);
}

int swvi_cursor_step(struct swvi_cursor *cursor, struct swvi_step *step)
{
    struct swvi_packed_rule packed;
    *step = (struct swvi_step){.flags = cursor->flags};
    if (cursor->uncached || !find_cached(cursor, &packed))
        return step_uncached(cursor, step);
    if (!cursor->wide)
        put_narrow(cursor, &packed);
    return swvi_apply_packed(cursor, &packed, step);
}

_Atomic uint64_t swvi_frames_remembered;

int swvi_counters_get(swv_counters *counters)
{
    if (!counters || counters->size < sizeof counters->size)
        return -EINVAL;
    swv_counters now = {counters->size, swvi_cache_misses, swvi_system_calls,
                        swvi_frames_remembered};
    memcpy(counters, &now, now.size < sizeof now ? now.size : sizeof now);
    return 0;
}
