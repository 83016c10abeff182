#include "native/x86_64/paths.h"

#include "native/call_site.h"

#define SHORT_LOOP 128 /* bytes */
#define SHORTEST_LEAP 192
#define LONGEST_FUNCTION (32 * 1024) /* a longer jump is taken for a leap */
#define WORKSPACES 16
#define PATIENCE 64 /* instructions */

#define SCRATCH_REGS (0xffffU & ~(ARCH_CALLEE_SAVED_MASK | REG_BIT(ARCH_SP)))
#define SYSTEM_CALL_REGS (REG_BIT(0) | REG_BIT(2) | REG_BIT(11))

/* A search is far too large for a handler's stack. Pages are touched only as threads collide. */
static struct swvi_paths workspaces[WORKSPACES];

struct swvi_paths *swvi_paths_begin(struct swvi_cursor *cursor, uintptr_t pc, uint32_t conventions,
                                    struct swvi_footprint *footprint)
{
    for (struct swvi_paths *paths = workspaces; paths < workspaces + WORKSPACES; paths++) {
        if (atomic_flag_test_and_set_explicit(&paths->is_busy, memory_order_acquire))
            continue;
        paths->cursor = cursor;
        paths->footprint = footprint;
        paths->conventions = conventions;
        paths->start = pc;
        paths->in_module = swvi_module_place(&cursor->memory, pc) == PLACE_CODE;
        paths->goal = paths->window_size = paths->window_hash = paths->window_count = 0;
        paths->pending_count = paths->far_count = paths->visit_count = paths->followed = 0;
        paths->shortens = paths->has_ended = paths->has_gaps = paths->sp_loops = false;
        paths->path = (struct swvi_path){.pc = pc, .aligned = UNKNOWN_VALUE};
        swvi_machine_begin(&paths->machine, &paths->path.state);
        return paths;
    }
    return NULL;
}

void swvi_paths_end(struct swvi_paths *paths)
{
    atomic_flag_clear_explicit(&paths->is_busy, memory_order_release);
}

/* Grows the nearest stretch if it can. A gap of under a page lies in pages that are readable. */
static void note_read(struct swvi_footprint *footprint, uintptr_t start, uintptr_t end)
{
    struct swvi_stretch *nearest = NULL;
    uintptr_t least = footprint->count < MAX_STRETCHES ? 64 : PROBE_UNIT;
    for (unsigned i = 0; i < footprint->count; i++) {
        struct swvi_stretch *stretch = &footprint->stretches[i];
        uintptr_t low = stretch->start, high = low + stretch->length;
        uintptr_t gap = start > high ? start - high : end < low ? low - end : 0;
        if (gap < least && stretch->length + gap + (end - start) <= UINT16_MAX)
            nearest = stretch, least = gap;
    }
    if (nearest) {
        uintptr_t low = nearest->start, high = low + nearest->length;
        start = start < low ? start : low;
        end = end > high ? end : high;
    } else if (footprint->count < MAX_STRETCHES) {
        nearest = &footprint->stretches[footprint->count++];
    } else {
        footprint->is_partial = true;
        return;
    }
    *nearest = (struct swvi_stretch){start, end - start};
}

/* The window crosses into the next page only when an instruction may, since that may be missing. */
static void move_window(struct swvi_paths *paths, uintptr_t pc)
{
    size_t in_page = PROBE_UNIT - pc % PROBE_UNIT, size = WINDOW_BYTES;
    size_t safe = in_page < size ? in_page : size;
    if (in_page >= MAX_INSTRUCTION_BYTES || !swvi_read_code(paths->cursor, paths->window, pc, size))
        size = swvi_read_code(paths->cursor, paths->window, pc, safe) ? safe : 0;
    paths->window_start = pc;
    paths->window_size = size;
    if (size && paths->window_count < MAX_WINDOWS) {
        paths->windows[paths->window_count++] = (struct swvi_stretch){pc, size};
        paths->window_hash = swvi_hash_bytes(paths->window_hash, paths->window, size);
    }
}

bool swvi_paths_read_same(struct swvi_paths *paths)
{
    uint64_t hash = 0;
    for (unsigned i = 0; i < paths->window_count; i++) {
        struct swvi_stretch window = paths->windows[i];
        if (!swvi_read_code(paths->cursor, paths->window, window.start, window.length))
            return false;
        hash = swvi_hash_bytes(hash, paths->window, window.length);
    }
    return paths->window_count < MAX_WINDOWS && hash == paths->window_hash;
}

static bool fetch(struct swvi_paths *paths, uintptr_t pc)
{
    size_t at = pc - paths->window_start;
    if (at >= paths->window_size || paths->window_size - at < MAX_INSTRUCTION_BYTES) {
        move_window(paths, pc);
        at = 0;
    }
    size_t size = paths->window_size - at;
    if (!size)
        return false;
    bool valid = swvi_decode(&paths->decoder, paths->window + at, size, pc, &paths->instruction);
    size = size < MAX_INSTRUCTION_BYTES ? size : MAX_INSTRUCTION_BYTES;
    note_read(paths->footprint, pc, pc + (valid ? paths->instruction.length : size));
    return valid;
}

static bool give_up(struct swvi_paths *paths)
{
    paths->has_gaps = true;
    return false;
}

/* Moves the path to pc. False if one has been there before, so that it has nothing new to show. */
static bool go_to(struct swvi_paths *paths, uintptr_t pc)
{
    struct swvi_path *path = &paths->path;
    struct swvi_value sp = path->state.regs[ARCH_SP];
    unsigned others = 0;
    path->pc = pc;
    for (unsigned i = 0; i < paths->visit_count; i++) {
        struct swvi_visit *old = &paths->visits[i];
        if (old->pc != pc)
            continue;
        if (paths->shortens && path->calls < old->calls && swvi_same_value(old->sp, sp)) {
            old->calls = path->calls;
            return true;
        }
        if (swvi_same_value(old->sp, sp) || old->sp.symbol != sp.symbol || ++others == 2)
            return false;
        if (old->calls == path->calls) {
            paths->sp_loops |= sp.symbol == ARCH_SP;
            return false;
        }
    }
    if (paths->visit_count == MAX_VISITS)
        return give_up(paths);
    paths->visits[paths->visit_count++] = (struct swvi_visit){pc, sp, path->calls};
    return true;
}

static bool is_far(const struct swvi_paths *paths, uintptr_t target)
{
    uintptr_t pc = paths->path.pc;
    return paths->in_module && !paths->conventions &&
           (target < pc ? pc - target : target - pc) >= SHORTEST_LEAP;
}

static void jump_far(struct swvi_path *path, uintptr_t target)
{
    uintptr_t low = target < path->pc ? target : path->pc, high = target + path->pc - low;
    path->far_low = path->far_high && path->far_low < low ? path->far_low : low;
    path->far_high = path->far_high > high ? path->far_high : high;
    path->pc = target;
}

/* A far jump may be a leap, so its path waits until the others have ended. */
static bool put_off(struct swvi_paths *paths, uintptr_t target)
{
    if (!is_far(paths, target))
        return false;
    if (paths->far_count == MAX_FAR_JUMPS)
        return !give_up(paths);
    struct swvi_path *far = &paths->far[paths->far_count++];
    *far = paths->path;
    far->took_default |= paths->instruction.is_if_above;
    jump_far(far, target);
    return true;
}

/*
 * A numerical kernel is thousands of instructions of unrolled loops, each behind a branch that
 * skips it. So a search that has come far with no call takes those branches first. It cannot stray
 * by that, since a path strays only past a call or into a default case.
 */
static bool hurries(const struct swvi_paths *paths, uintptr_t target)
{
    const struct swvi_path *path = &paths->path;
    uintptr_t distance = target - path->pc;
    return paths->followed > PATIENCE && !path->calls && !paths->goal && !paths->conventions &&
           distance >= SHORTEST_LEAP && distance < LONGEST_FUNCTION &&
           !paths->instruction.is_if_above;
}

static bool skip_to(struct swvi_paths *paths, uintptr_t target)
{
    if (paths->pending_count < MAX_PENDING)
        paths->pending[paths->pending_count++] = paths->path;
    else
        paths->has_gaps = true;
    if (is_far(paths, target))
        jump_far(&paths->path, target);
    return go_to(paths, target);
}

/* At an aligned address: after a return or padding, endbr64 or the start of a prologue. */
static bool may_begin_function(const uint8_t *at)
{
    bool is_after_end = at[-1] == 0x00 || at[-1] == 0x90 || at[-1] == 0xc3 || at[-1] == 0xcc;
    return is_after_end &&
           (at[0] == 0x53 || at[0] == 0x55 || (at[0] == 0x41 && (at[1] & 0xfc) == 0x54) ||
            !memcmp(at, "\xf3\x0f\x1e\xfa", 4) || !memcmp(at, "\x48\x83\xec", 3) ||
            !memcmp(at, "\x48\x81\xec", 3));
}

bool swvi_paths_leaps(struct swvi_paths *paths)
{
    const struct swvi_path *path = &paths->path;
    if (!path->far_high)
        return false;
    if (path->far_high - path->far_low > LONGEST_FUNCTION)
        return true;
    paths->window_size = 0;
    for (uintptr_t at = (path->far_low + 15) & ~(uintptr_t)15; at <= path->far_high;) {
        if (!swvi_read_code(paths->cursor, paths->window, at - 1, WINDOW_BYTES))
            return true;
        for (size_t i = 1; i < WINDOW_BYTES && at <= path->far_high; i += 16, at += 16)
            if (may_begin_function(paths->window + i))
                return true;
    }
    return false;
}

static bool jump(struct swvi_paths *paths, uintptr_t target)
{
    return !put_off(paths, target) && go_to(paths, target);
}

/*
 * The next instruction comes first, since that is where compilers put the usual way through a
 * function. But a short loop is entered at once, so that one which moves sp is always noticed.
 */
static bool branch(struct swvi_paths *paths, uintptr_t target)
{
    uintptr_t next = paths->path.pc;
    bool loops = next - target < SHORT_LOOP;
    paths->path.has_popped = false;
    paths->path.has_branched = true;
    if (hurries(paths, target))
        return skip_to(paths, target);
    if (put_off(paths, target))
        return go_to(paths, next);
    if (paths->pending_count == MAX_PENDING) {
        paths->has_gaps = true;
        return go_to(paths, next);
    }
    struct swvi_path *other = &paths->pending[paths->pending_count++];
    *other = paths->path;
    other->pc = loops ? next : target;
    other->took_default |= paths->instruction.is_if_above && paths->in_module && !loops;
    return go_to(paths, loops ? target : next);
}

/* Where a jump goes, if the instructions say; else 0. */
static uintptr_t target_of(const struct swvi_paths *paths, const struct swvi_operand *operand)
{
    if (operand->kind != OPERAND_REGISTER)
        return operand->kind == OPERAND_NUMBER ? (uintptr_t)operand->number : 0;
    struct swvi_value value = paths->path.state.regs[operand->reg];
    bool is_plain = value.symbol != NO_SYMBOL && !value.loaded && !value.offset;
    return is_plain ? paths->machine.symbols[value.symbol].number : 0;
}

bool swvi_paths_keep_alignment(const struct swvi_paths *paths, struct swvi_value sp)
{
    struct swvi_value aligned = paths->path.aligned;
    return paths->conventions & SWV_DERIVE_UNALIGNED || sp.symbol != aligned.symbol ||
           (sp.offset - aligned.offset) % 16 == 0;
}

static void count_call(struct swvi_paths *paths)
{
    struct swvi_path *path = &paths->path;
    intptr_t distance = (intptr_t)(path->pc - paths->start);
    if (path->calls < LISTED_CALLS)
        path->returns[path->calls] = distance == (int32_t)distance ? (int32_t)distance : INT32_MIN;
    path->calls++;
}

void swvi_paths_step_over_call(struct swvi_paths *paths)
{
    struct swvi_path *path = &paths->path;
    bool pops = paths->conventions & SWV_DERIVE_CALLEE_POPS;
    struct swvi_value sp = path->state.regs[ARCH_SP];
    path->pushes_arguments |= sp.symbol == path->aligned.symbol && sp.offset < path->aligned.offset;
    path->aligned = sp;
    count_call(paths);
    path->has_popped = false;
    swvi_machine_clobber(&paths->machine, &path->state,
                         SCRATCH_REGS | (pops ? REG_BIT(ARCH_SP) : 0));
}

static bool run(struct swvi_paths *paths, const struct swvi_instruction *instruction)
{
    return swvi_machine_run(&paths->machine, &paths->path.state, instruction) || give_up(paths);
}

static bool call(struct swvi_paths *paths, const struct swvi_operand *target)
{
    /* A call to the next instruction only pushes the pc. */
    if (target_of(paths, target) == paths->path.pc)
        return run(paths, &(struct swvi_instruction){.operation = DO_PUSH});
    if (!swvi_paths_keep_alignment(paths, paths->path.state.regs[ARCH_SP]))
        return false;
    swvi_paths_step_over_call(paths);
    return true;
}

/* Follows the instruction that has been fetched. Returns whether the path goes on. */
static bool follow(struct swvi_paths *paths)
{
    struct swvi_path *path = &paths->path;
    const struct swvi_instruction *instruction = &paths->instruction;
    path->pc += instruction->length;
    switch (instruction->operation) {
    case DO_STOP:
        return false;
    case DO_CALL:
        return call(paths, &instruction->from);
    case DO_SYSTEM_CALL: /* it may not return either */
        count_call(paths);
        swvi_machine_clobber(&paths->machine, &path->state, SYSTEM_CALL_REGS);
        return true;
    case DO_JUMP:
        return jump(paths, target_of(paths, &instruction->from));
    case DO_BRANCH:
        swvi_machine_clobber(&paths->machine, &path->state, instruction->clobbered);
        return branch(paths, (uintptr_t)instruction->from.number);
    case DO_POP:
    case DO_LEAVE:
        path->has_popped |= (instruction->clobbered & ARCH_CALLEE_SAVED_MASK) != 0;
        return run(paths, instruction);
    default:
        path->has_popped &= instruction->operation != DO_PUSH;
        return run(paths, instruction);
    }
}

static bool take_pending(struct swvi_paths *paths)
{
    while (paths->pending_count || paths->far_count) {
        if (paths->pending_count) {
            paths->path = paths->pending[--paths->pending_count];
        } else {
            /* The first is nearest to the start. */
            paths->path = paths->far[0];
            memmove(paths->far, paths->far + 1, --paths->far_count * sizeof paths->path);
        }
        if (go_to(paths, paths->path.pc))
            return true;
    }
    return false;
}

enum swvi_event swvi_paths_next(struct swvi_paths *paths)
{
    const struct swvi_instruction *instruction = &paths->instruction;
    while (paths->budget && (!paths->has_ended || take_pending(paths))) {
        paths->budget--;
        paths->followed++;
        paths->has_ended = true;
        if (paths->path.pc == paths->goal)
            return EVENT_GOAL;
        if (!fetch(paths, paths->path.pc)) {
            paths->has_gaps = true;
            continue;
        }
        if (instruction->operation == DO_RETURN)
            return EVENT_RETURN;
        if (instruction->operation == DO_JUMP && !target_of(paths, &instruction->from))
            return EVENT_INDIRECT_JUMP;
        paths->has_ended = !follow(paths);
        if (!paths->has_ended && instruction->clobbered & REG_BIT(ARCH_FP))
            return EVENT_FP_WRITTEN;
    }
    paths->has_gaps |= !paths->budget;
    return EVENT_NONE_LEFT;
}
