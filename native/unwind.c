/*
 * swv_backtrace and swv_unwind. Runs of ordinary frames go through a loop that holds only pc, sp
 * and fp; any other frame takes the general step, which also fills the cache for the next time.
 */
#include <errno.h>

#include "base/thread.h"
#include "native/cursor.h"

/*
 * A history holds the narrow entries that a thread's last walk used, indexed by depth. The next
 * entry can be loaded from it before the next pc is known, so the processor runs ahead of the loads
 * from the stack. Each entry is checked against its key, so it costs only time if threads share a
 * history or a handler interrupts its use.
 */
#define HISTORIES 32
#define HISTORY_LENGTH 256

static _Alignas(64) _Atomic uint64_t histories[HISTORIES][HISTORY_LENGTH];
static SIGNAL_SAFE_TLS _Atomic uint64_t *own_history;

static _Atomic uint64_t *find_history(void)
{
    static _Atomic unsigned taken;
    if (UNLIKELY(!own_history))
        own_history =
            histories[atomic_fetch_add_explicit(&taken, 1, memory_order_relaxed) % HISTORIES];
    return own_history;
}

/* Exactly one of the two is set, and the loops are compiled once for each. */
struct output {
    void **pcs;
    swv_native_frame *frames;
};

static ALWAYS_INLINE void store(struct output out, size_t index, uintptr_t pc, uintptr_t cfa,
                                uint32_t flags, uint8_t trust)
{
    if (out.pcs)
        out.pcs[index] = (void *)pc;
    else
        out.frames[index] =
            (swv_native_frame){.pc = pc, .cfa = cfa, .flags = flags, .trust = trust};
}

/*
 * Nearly every entry is in its home slot or the next. Choosing between the two without a branch
 * avoids a misprediction.
 */
static ALWAYS_INLINE uint64_t find_near_home(uintptr_t pc, uint64_t key)
{
    size_t home = swvi_narrow_home(pc);
    uint64_t first = atomic_load_explicit(&swvi_narrow[home], memory_order_relaxed);
    uint64_t second = atomic_load_explicit(&swvi_narrow[home ^ 1], memory_order_relaxed);
    uint64_t wanted = key << NARROW_KEY_SHIFT;
    uint64_t a = first ^ wanted, b = second ^ wanted;
    return (a < b ? a : b) ^ wanted;
}

/*
 * Searches the whole bucket, also under the salts of other modules. Returns 0 if there is no entry.
 */
static NOINLINE uint64_t find_entry(struct swvi_cursor *cursor, uintptr_t pc, uint64_t key)
{
    uint64_t entry = swvi_narrow_find(pc, key ^ cursor->salt);
    if (!entry && cursor->salt != cursor->base_salt) {
        cursor->salt = cursor->base_salt;
        entry = swvi_narrow_find(pc, key ^ cursor->salt);
    }
    if (!entry && swvi_cursor_module(cursor, pc - (key == pc)) && cursor->salt != cursor->base_salt)
        entry = swvi_narrow_find(pc, key ^ cursor->salt);
    return entry;
}

/*
 * The fast loop: takes frames for as long as their rules are in the narrow cache. Returns why the
 * walk ended, or SWV_END_NONE if the next frame needs the general step.
 */
static ALWAYS_INLINE int walk_fast(struct swvi_cursor *cursor, struct output out, size_t max)
{
    struct swvi_regs *regs = &cursor->regs;
    const uint32_t needed = REG_BIT(ARCH_SP) | REG_BIT(ARCH_FP);
    if ((regs->known & needed) != needed || cursor->memory.size < 2 * ISA_MAX_FP_GAP)
        return SWV_END_NONE;
    _Atomic uint64_t *history = find_history();
    const uintptr_t low = cursor->memory.low, last = cursor->memory.size - sizeof(uintptr_t);
    const size_t first = (size_t)cursor->index;
    uintptr_t pc = regs->pc, sp = regs->value[ARCH_SP];
    uintptr_t fp_at = (uintptr_t)&regs->value[ARCH_FP]; /* fp is loaded only when it is needed */
    uint64_t salt = cursor->salt, key = swvi_cursor_key(cursor);
    size_t index = first;
    int end = SWV_END_NONE;

    do {
        uint64_t entry =
            atomic_load_explicit(&history[index % HISTORY_LENGTH], memory_order_relaxed);
        if (entry >> NARROW_KEY_SHIFT != (key ^ salt)) {
            entry = find_near_home(pc, key ^ salt);
            if (UNLIKELY(entry >> NARROW_KEY_SHIFT != (key ^ salt))) {
                entry = find_entry(cursor, pc, key);
                salt = cursor->salt;
                if (!entry)
                    break;
            }
            atomic_store_explicit(&history[index % HISTORY_LENGTH], entry, memory_order_relaxed);
        }
        uintptr_t cfa = sp + (entry & NARROW_OFFSET);
        if (UNLIKELY(entry & (NARROW_FROM_FP | NARROW_ROOT))) {
            if (entry & NARROW_FROM_FP)
                cfa = swvi_load(fp_at) + (entry & NARROW_OFFSET);
            if (UNLIKELY(entry & NARROW_ROOT)) {
                store(out, index++, pc, cfa, 0, SWV_TRUST_UNWIND_DATA);
                end = SWV_END_ROOT;
                break;
            }
            if (UNLIKELY(cfa <= sp))
                break;
        }
        /*
         * One bounds check covers both loads, since fp is saved at most ISA_MAX_FP_GAP bytes under
         * the return address.
         */
        uintptr_t ra_at = cfa - swvi_narrow_ra_depth(entry), fp_depth = swvi_narrow_fp_depth(entry);
        if (UNLIKELY(ra_at - (low + ISA_MAX_FP_GAP) > last - ISA_MAX_FP_GAP))
            break;
        store(out, index++, pc, cfa, 0, SWV_TRUST_UNWIND_DATA);
        fp_at = fp_depth ? cfa - fp_depth : fp_at;
        key = pc = swvi_strip_return(swvi_load(ra_at));
        sp = cfa;
    } while (index < max);

    if (index == first)
        return SWV_END_NONE;
    if (out.frames) {
        out.frames[first].flags = cursor->flags;
        out.frames[first].trust = cursor->trust;
    }
    cursor->index = (int)index;
    if (end || index == max)
        return end ? end : SWV_END_DEPTH;
    regs->pc = pc;
    regs->value[ARCH_SP] = sp;
    regs->value[ARCH_FP] = swvi_load(fp_at);
    regs->known = needed;
    cursor->flags = 0;
    cursor->trust = SWV_TRUST_UNWIND_DATA;
    cursor->partial = true;
    return SWV_END_NONE;
}

/* Takes one frame of any kind. The cursor's index is the number of frames so far. */
static NOINLINE int take_step(struct swvi_cursor *cursor, struct output out, int max)
{
    struct swvi_step step;
    uintptr_t pc = cursor->regs.pc;
    uint8_t trust = cursor->trust;
    int index = cursor->index, end = swvi_cursor_step(cursor, &step);
    if (end < 0)
        return end == STEP_RETRY ? end : SWV_END_BAD_RETURN;
    store(out, (size_t)index, pc, step.cfa, step.flags, trust);
    cursor->index = index + 1;
    return !end && index + 1 == max ? SWV_END_DEPTH : end;
}

static NOINLINE int walk_in_full(struct swvi_cursor *cursor, const ucontext_t *context,
                                 const struct swvi_caller *caller, struct output out, int max)
{
    int end;
    swvi_cursor_end(cursor);
    swvi_cursor_begin(cursor, context, caller);
    cursor->wide = true;
    while (!(end = take_step(cursor, out, max)))
        continue;
    return end;
}

static ALWAYS_INLINE int walk(const ucontext_t *context, const struct swvi_caller *caller,
                              struct output out, int max)
{
    struct swvi_cursor cursor;
    int end;
    swvi_cursor_begin(&cursor, context, caller);
    do
        end = walk_fast(&cursor, out, (size_t)max);
    while (!end && !(end = take_step(&cursor, out, max)));
    if (UNLIKELY(end == STEP_RETRY))
        end = walk_in_full(&cursor, context, caller, out, max);
    swvi_cursor_end(&cursor);
    if (out.frames)
        out.frames[cursor.index - 1].end = (uint8_t)end;
    return cursor.index;
}

int swvi_backtrace(void **pcs, int max, const struct swvi_caller *caller)
{
    if (max <= 0 || !pcs)
        return max ? -EINVAL : 0;
    return walk(NULL, caller, (struct output){.pcs = pcs}, max);
}

int swvi_unwind(const void *ucontext, swv_native_frame *frames, int max,
                const struct swvi_caller *caller)
{
    if (max <= 0 || !frames)
        return max ? -EINVAL : 0;
    return walk(ucontext, caller, (struct output){.frames = frames}, max);
}
