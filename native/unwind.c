/*
 * swv_backtrace and swv_unwind. Runs of ordinary frames go through a loop that holds only pc, sp
 * and fp; any other frame takes the general step, which also fills the cache for the next time.
 */
#include <errno.h>

#include "native/cursor.h"
#include "native/trail.h"

struct walker {
    struct swvi_library library; /* the last that the fast loop found */
    struct swvi_cursor cursor;
};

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

static ALWAYS_INLINE uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/*
 * Nearly every entry is in the half of its bucket that holds its home slot. Choosing among those
 * four without a branch avoids a misprediction: xored with the key, the right one is the smallest.
 */
static ALWAYS_INLINE uint64_t find_near_home(uintptr_t pc, uint64_t key)
{
    _Atomic uint64_t *slots = &swvi_narrow[swvi_narrow_home(pc) & ~(size_t)3];
    uint64_t wanted = key << NARROW_KEY_SHIFT, apart[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        apart[i] = atomic_load_explicit(&slots[i], memory_order_relaxed) ^ wanted;
    return smaller(smaller(apart[0], apart[1]), smaller(apart[2], apart[3])) ^ wanted;
}

/* The salt of the library that holds pc; if none does, some other that this walk may use. */
static ALWAYS_INLINE uint64_t library_salt(struct walker *walker, uintptr_t pc, uint64_t key)
{
    struct swvi_library *library = &walker->library;
    uintptr_t address = pc - (key == pc);
    if (address - library->start >= library->size)
        swvi_library_find(address, library);
    return swvi_cursor_salt(&walker->cursor, library->id);
}

/*
 * Searches the whole bucket, under each salt that pc may have, and leaves the cursor with the one
 * that it tried last. A wrong salt only finds nothing. Returns 0 if there is no entry.
 */
static NOINLINE uint64_t find_entry(struct walker *walker, uintptr_t pc, uint64_t key)
{
    struct swvi_cursor *cursor = &walker->cursor;
    uint64_t entry = swvi_narrow_find(pc, key ^ (cursor->salt = cursor->base_salt));
    if (!entry && (cursor->salt = library_salt(walker, pc, key)) != cursor->base_salt)
        entry = swvi_narrow_find(pc, key ^ cursor->salt);
    return entry;
}

/* A run of the fast loop. Every function that is given it is inlined, so it stays in registers. */
struct run {
    struct walker *walker;
    struct output out;
    size_t index, max;
    uintptr_t pc, sp;
    uintptr_t fp_at;         /* fp is loaded only when it is needed */
    uintptr_t lowest, range; /* of the places from which a return address may be loaded */
    uint64_t key, salt;
    bool at_root;
};

static ALWAYS_INLINE bool is_entry_of(const struct run *run, uint64_t entry)
{
    return entry >> NARROW_KEY_SHIFT == (run->key ^ run->salt);
}

/* Whether a guess is the frame's entry. If it is so under another salt, the run takes that salt. */
static ALWAYS_INLINE bool is_right(struct run *run, uint64_t guess)
{
    if (LIKELY(is_entry_of(run, guess)))
        return true;
    uint64_t salt = guess & NARROW_UNLOADABLE ? library_salt(run->walker, run->pc, run->key)
                                              : run->walker->cursor.base_salt;
    if (guess >> NARROW_KEY_SHIFT != (run->key ^ salt))
        return false;
    run->salt = salt;
    return true;
}

/* The frame's entry in the cache, or 0. */
static ALWAYS_INLINE uint64_t look_up(struct run *run)
{
    uint64_t entry = find_near_home(run->pc, run->key ^ run->salt);
    if (UNLIKELY(!is_entry_of(run, entry))) {
        entry = find_entry(run->walker, run->pc, run->key);
        run->salt = run->walker->cursor.salt;
    }
    return entry;
}

/* Stores the frame and moves to its caller, if it can. Returns whether the run goes on. */
static ALWAYS_INLINE bool take_entry(struct run *run, uint64_t entry)
{
    uintptr_t cfa = run->sp + (entry & NARROW_OFFSET);
    if (UNLIKELY(entry & (NARROW_FROM_FP | NARROW_ROOT))) {
        if (entry & NARROW_FROM_FP)
            cfa = swvi_load(run->fp_at) + (entry & NARROW_OFFSET);
        if (UNLIKELY(entry & NARROW_ROOT)) {
            store(run->out, run->index++, run->pc, cfa, 0, SWV_TRUST_UNWIND_DATA);
            run->at_root = true;
            return false;
        }
        if (UNLIKELY(cfa <= run->sp))
            return false;
    }
    uintptr_t ra_at = cfa - swvi_narrow_ra_depth(entry), fp_depth = swvi_narrow_fp_depth(entry);
    if (UNLIKELY(ra_at - run->lowest > run->range))
        return false;
    store(run->out, run->index++, run->pc, cfa, 0, SWV_TRUST_UNWIND_DATA);
    run->fp_at = fp_depth ? cfa - fp_depth : run->fp_at;
    run->key = run->pc = swvi_strip_return(swvi_load(ra_at));
    run->sp = cfa;
    return LIKELY(run->index < run->max);
}

/* Follows trails for as long as they are right, and lays a new one from there. */
static ALWAYS_INLINE void take_entries(struct run *run)
{
    struct swvi_trail trail = swvi_trail_begin();
    _Atomic uint16_t *fork;
    uint64_t entry;
    for (;; trail.position++) {
        if (UNLIKELY(!is_right(run, entry = swvi_trail_guess(&trail)))) {
            fork = swvi_trail_turn(&trail, run->pc);
            if (!is_right(run, entry = swvi_trail_guess(&trail)))
                break;
        }
        if (!take_entry(run, entry))
            return;
    }
    if (!(entry = look_up(run)))
        return;
    swvi_trail_open(&trail, fork);
    do
        swvi_trail_lay(&trail, entry);
    while (take_entry(run, entry) && (entry = look_up(run)));
    swvi_trail_end(&trail);
}

/*
 * The fast loop: takes frames for as long as their rules are in the narrow cache. Returns why the
 * walk ended, or SWV_END_NONE if the next frame needs the general step.
 */
static ALWAYS_INLINE int walk_fast(struct walker *walker, struct output out, size_t max)
{
    struct swvi_cursor *cursor = &walker->cursor;
    struct swvi_regs *regs = &cursor->regs;
    const uint32_t needed = REG_BIT(ARCH_SP) | REG_BIT(ARCH_FP);
    if ((regs->known & needed) != needed || cursor->memory.size < 2 * ISA_MAX_FP_GAP)
        return SWV_END_NONE;
    const size_t first = (size_t)cursor->index;
    /*
     * One bounds check covers both of a frame's loads, since fp is saved at most ISA_MAX_FP_GAP
     * bytes under the return address.
     */
    struct run run = {.walker = walker,
                      .out = out,
                      .index = first,
                      .max = max,
                      .pc = regs->pc,
                      .sp = regs->value[ARCH_SP],
                      .fp_at = (uintptr_t)&regs->value[ARCH_FP],
                      .lowest = cursor->memory.low + ISA_MAX_FP_GAP,
                      .range = cursor->memory.size - sizeof(uintptr_t) - ISA_MAX_FP_GAP,
                      .key = swvi_cursor_key(cursor),
                      .salt = cursor->salt};
    take_entries(&run);
    if (run.index == first)
        return SWV_END_NONE;
    if (out.frames) {
        out.frames[first].flags = cursor->flags;
        out.frames[first].trust = cursor->trust;
    }
    cursor->index = (int)run.index;
    if (run.at_root || run.index == max)
        return run.at_root ? SWV_END_ROOT : SWV_END_DEPTH;
    regs->pc = run.pc;
    regs->value[ARCH_SP] = run.sp;
    regs->value[ARCH_FP] = swvi_load(run.fp_at);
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
    if (step.flags & SWV_FRAME_APPROXIMATE) {
        step = (struct swvi_step){.flags = step.flags & ~(uint32_t)SWV_FRAME_APPROXIMATE,
                                  .original_pc = step.original_pc};
        end = SWV_END_NO_UNWIND_DATA;
    }
    store(out, (size_t)index, step.original_pc ? step.original_pc : pc, step.cfa, step.flags,
          trust);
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
    struct walker walker;
    struct swvi_cursor *cursor = &walker.cursor;
    int end;
    walker.library = (struct swvi_library){0};
    swvi_cursor_begin(cursor, context, caller);
    do
        end = walk_fast(&walker, out, (size_t)max);
    while (!end && !(end = take_step(cursor, out, max)));
    if (UNLIKELY(end == STEP_RETRY))
        end = walk_in_full(cursor, context, caller, out, max);
    swvi_cursor_end(cursor);
    if (out.frames)
        out.frames[cursor->index - 1].end = (uint8_t)end;
    return cursor->index;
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
