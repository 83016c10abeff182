#include "native/cache.h"

#include <string.h>

#include "native/isa.h"

#define WIDE_ENTRIES 8192
#define WIDE_WAYS 4
#define WIDE_WORDS (sizeof(struct swvi_packed_rule) / sizeof(uint64_t))

/*
 * Each wide entry is a sequence lock. Its `head` holds the key, above a count of changes that is
 * odd while a change is under way.
 */
#define CHANGE_BITS 16
#define CHANGE_MASK ((1U << CHANGE_BITS) - 1)

struct wide_entry {
    _Atomic uint64_t head;
    _Atomic uint64_t words[WIDE_WORDS];
};

_Alignas(64) _Atomic uint64_t swvi_narrow[NARROW_ENTRIES];
static _Alignas(64) struct wide_entry wide[WIDE_ENTRIES];

/*
 * One bit for each 64th of the wide cache, set once that part has been written. Look-ups skip the
 * other parts, since reading them would cost page faults.
 */
static _Atomic uint64_t wide_parts;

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
    return root || pack_location(rule->regs[ARCH_RA], &packed->saved[PACKED_RA]);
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
bool swvi_narrow_put(uintptr_t pc, uint64_t key, const struct swvi_packed_rule *packed)
{
    int rule = narrow_rule(packed);
    if (rule < 0)
        return false;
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

static size_t wide_home(uintptr_t pc)
{
    return (pc >> 3 ^ pc >> 16) % WIDE_ENTRIES;
}

static uint64_t wide_part(size_t home)
{
    return (uint64_t)1 << home / (WIDE_ENTRIES / 64);
}

static bool wide_part_used(size_t home)
{
    return atomic_load_explicit(&wide_parts, memory_order_relaxed) & wide_part(home);
}

/*
 * The fence pairs with the one in swvi_wide_put: if we read a word that a writer has stored, the
 * second load of `head` sees that it has changed.
 */
bool swvi_wide_find(uintptr_t pc, uint64_t key, struct swvi_packed_rule *packed)
{
    size_t home = wide_home(pc);
    if (!wide_part_used(home))
        return false;
    for (size_t way = 0; way < WIDE_WAYS; way++) {
        struct wide_entry *entry = &wide[home ^ way];
        uint64_t head = atomic_load_explicit(&entry->head, memory_order_acquire);
        if (head >> CHANGE_BITS != key || head & 1 || !head)
            continue;
        for (size_t i = 0; i < WIDE_WORDS; i++) {
            uint64_t word = atomic_load_explicit(&entry->words[i], memory_order_relaxed);
            memcpy((uint64_t *)packed + i, &word, sizeof word);
        }
        atomic_thread_fence(memory_order_acquire);
        return atomic_load_explicit(&entry->head, memory_order_relaxed) == head;
    }
    return false;
}

/*
 * If another writer is changing the entry, the rule is not cached. Waiting could deadlock, since
 * that writer may be the code that this handler interrupted.
 */
void swvi_wide_put(uintptr_t pc, uint64_t key, const struct swvi_packed_rule *packed)
{
    size_t home = wide_home(pc), way = 0;
    if (!wide_part_used(home)) {
        /*
         * The first access to the page is a write. A read would map the shared zero page, and the
         * write after it would fault a second time.
         */
        uint64_t empty = 0;
        atomic_compare_exchange_strong(&wide[home].head, &empty, 0);
        atomic_fetch_or_explicit(&wide_parts, wide_part(home), memory_order_relaxed);
    }
    while (way < WIDE_WAYS &&
           atomic_load_explicit(&wide[home ^ way].head, memory_order_relaxed) >> CHANGE_BITS)
        way++;
    struct wide_entry *entry = &wide[home ^ (way < WIDE_WAYS ? way : victim(WIDE_WAYS))];
    uint64_t head = atomic_load_explicit(&entry->head, memory_order_relaxed);
    if (head & 1 || !atomic_compare_exchange_strong(&entry->head, &head, head + 1))
        return;
    atomic_thread_fence(memory_order_release);
    for (size_t i = 0; i < WIDE_WORDS; i++) {
        uint64_t word;
        memcpy(&word, (const uint64_t *)packed + i, sizeof word);
        atomic_store_explicit(&entry->words[i], word, memory_order_relaxed);
    }
    atomic_store_explicit(&entry->head, key << CHANGE_BITS | ((head + 2) & CHANGE_MASK),
                          memory_order_release);
}
