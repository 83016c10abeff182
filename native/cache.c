#include "native/cache.h"

#include "native/isa.h"

#define WIDE_CHANGE_MASK ((1U << WIDE_CHANGE_BITS) - 1)

_Alignas(64) _Atomic uint64_t swvi_narrow[NARROW_ENTRIES];
_Alignas(64) struct swvi_wide_entry swvi_wide[WIDE_ENTRIES];
_Atomic uint64_t swvi_wide_parts;

/* A random victim, because a fixed order can evict the same live entries in turn for ever. */
static size_t victim(size_t ways)
{
    static _Atomic uint64_t evictions;
    return swvi_hash(0, atomic_fetch_add_explicit(&evictions, 1, memory_order_relaxed)) % ways;
}

void swvi_cache_prepare(void)
{
    for (size_t i = 0; i < NARROW_ENTRIES; i += 4096 / sizeof *swvi_narrow)
        atomic_store_explicit(&swvi_narrow[i], 0, memory_order_relaxed);
}

static bool pack_location(struct swvi_location location, int16_t *saved)
{
    bool from_fp = location.where == SWVI_AT_REG && location.reg == ARCH_FP;
    *saved = PACKED_UNCHANGED;
    if (location.where == SWVI_SAME)
        return true;
    if ((!from_fp && location.where != SWVI_AT_CFA) || location.offset % 2 ||
        location.offset <= INT16_MIN || location.offset >= INT16_MAX)
        return false;
    *saved = (int16_t)(location.offset + from_fp);
    return true;
}

/* See the field's own comment. */
static uint8_t plain_reach(const struct swvi_packed_rule *packed)
{
    const int word = sizeof(uintptr_t);
    int reach = 0;
    if (packed->flags & ~PACKED_FROM_FP || packed->saved[PACKED_RA] == PACKED_UNCHANGED)
        return 0;
    for (unsigned i = 0; i <= PACKED_RA; i++) {
        int depth = -packed->saved[i];
        if (packed->saved[i] == PACKED_UNCHANGED)
            continue;
        if (depth <= 0 || depth % word || depth / word > UINT8_MAX)
            return 0;
        reach = depth > reach ? depth : reach;
    }
    return (uint8_t)(reach / word);
}

bool swvi_pack_rule(const struct swvi_rule *rule, struct swvi_packed_rule *packed)
{
    const struct swvi_location *cfa = &rule->cfa;
    bool root = rule->regs[ARCH_RA].where == SWVI_UNDEFINED;
    if (rule->flags & ~SWVI_RULE_BUILTIN_ONLY || rule->cfa_addend ||
        rule->regs[ARCH_SP].where != SWVI_SAME || cfa->where == SWVI_IS_EXPR ||
        (cfa->reg != ARCH_SP && cfa->reg != ARCH_FP))
        return false;
    packed->cfa_offset = cfa->offset;
    packed->flags = (cfa->reg == ARCH_FP ? PACKED_FROM_FP : 0) |
                    (cfa->where == SWVI_AT_REG ? PACKED_LOADED : 0) | (root ? PACKED_ROOT : 0);
    for (unsigned i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++)
        if (!pack_location(rule->regs[swvi_callee_saved[i]], &packed->saved[i]))
            return false;
    packed->saved[PACKED_RA] = PACKED_UNCHANGED;
    if (!root && !pack_location(rule->regs[ARCH_RA], &packed->saved[PACKED_RA]))
        return false;
    packed->plain_reach = plain_reach(packed);
    return true;
}

static int narrow_rule(const struct swvi_packed_rule *packed)
{
    if (packed->flags & ~(PACKED_FROM_FP | PACKED_ROOT) || packed->cfa_offset & ~NARROW_OFFSET)
        return -1;
    unsigned rule =
        (unsigned)packed->cfa_offset | (packed->flags & PACKED_FROM_FP ? NARROW_FROM_FP : 0);
    if (packed->flags & PACKED_ROOT)
        return (int)(rule | NARROW_ROOT);
    int fp = packed->saved[ARCH_CALLEE_SAVED_FP] == PACKED_UNCHANGED
                 ? 0
                 : -packed->saved[ARCH_CALLEE_SAVED_FP];
    if (!packed->cfa_offset || !packed->saved[ARCH_CALLEE_SAVED_FP])
        return -1;
    for (unsigned slot = 0; slot < 8; slot++) {
        unsigned candidate = rule | slot << NARROW_SLOT_SHIFT;
        if ((int)swvi_narrow_fp_depth(candidate) == fp &&
            (int)swvi_narrow_ra_depth(candidate) == -packed->saved[PACKED_RA])
            return (int)candidate;
    }
    return -1;
}

/*
 * The new entry takes the home slot, where it is found soonest, and the previous occupant moves to
 * another slot of the bucket. Racing stores can at worst lose an entry.
 */
bool swvi_narrow_put(uintptr_t pc, uint64_t key, bool unloadable,
                     const struct swvi_packed_rule *packed)
{
    int rule = narrow_rule(packed);
    if (rule < 0)
        return false;
    rule |= unloadable ? NARROW_UNLOADABLE : 0;
    size_t home = swvi_narrow_home(pc), way = 1;
    uint64_t moved = atomic_exchange_explicit(
        &swvi_narrow[home], key << NARROW_KEY_SHIFT | (unsigned)rule, memory_order_relaxed);
    if (!moved || moved >> NARROW_KEY_SHIFT == key)
        return true;
    while (way < NARROW_WAYS &&
           atomic_load_explicit(&swvi_narrow[home ^ way], memory_order_relaxed))
        way++;
    if (way == NARROW_WAYS)
        way = 1 + victim(NARROW_WAYS - 1);
    atomic_store_explicit(&swvi_narrow[home ^ way], moved, memory_order_relaxed);
    return true;
}

/*
 * If another writer is changing the entry, the rule is not cached. Waiting could deadlock, since
 * that writer may be the code that this handler interrupted.
 */
void swvi_wide_put(uintptr_t pc, uint64_t key, const struct swvi_packed_rule *packed)
{
    size_t home = swvi_wide_home(pc), way = 0;
    if (!swvi_wide_part_used(home)) {
        /*
         * The first access to the page is a write. A read would map the shared zero page, and the
         * write after it would fault a second time.
         */
        uint64_t empty = 0;
        atomic_compare_exchange_strong(&swvi_wide[home].head, &empty, 0);
        atomic_fetch_or_explicit(&swvi_wide_parts, swvi_wide_part(home), memory_order_relaxed);
    }
    while (way < WIDE_WAYS &&
           atomic_load_explicit(&swvi_wide[home ^ way].head, memory_order_relaxed) >>
               WIDE_CHANGE_BITS)
        way++;
    struct swvi_wide_entry *entry = &swvi_wide[home ^ (way < WIDE_WAYS ? way : victim(WIDE_WAYS))];
    uint64_t head = atomic_load_explicit(&entry->head, memory_order_relaxed);
    if (head & 1 || !atomic_compare_exchange_strong(&entry->head, &head, head + 1))
        return;
    atomic_thread_fence(memory_order_release);
    for (size_t i = 0; i < WIDE_WORDS; i++) {
        uint64_t word;
        memcpy(&word, (const uint64_t *)packed + i, sizeof word);
        atomic_store_explicit(&entry->words[i], word, memory_order_relaxed);
    }
    atomic_store_explicit(&entry->head, key << WIDE_CHANGE_BITS | ((head + 2) & WIDE_CHANGE_MASK),
                          memory_order_release);
}
