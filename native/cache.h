/*
 * The rule caches: fixed in size, shared by all threads, and free of locks. There are two. The
 * narrow cache has one word for each pc, and serves walks that need only pc, sp and fp. The wide
 * cache holds packed rules, which also say where every callee-saved register is.
 *
 * Nothing is ever flushed. A key is a pc xored with a 48-bit salt. The salt changes with the
 * registry's override epoch and, for a module that can be unloaded, with its build ID. Entries
 * under an old salt stop matching, and are evicted in time. Two salts could make two pcs share a
 * key: for a pair of 16 MB modules the odds are under one in ten million, and the pcs must then
 * also share a bucket.
 */
#ifndef SWV_NATIVE_CACHE_H
#define SWV_NATIVE_CACHE_H

#include <stdatomic.h>
#include <string.h>

#include "base/util.h"
#include "cfi/rule.h"

#define KEY_BITS 48
#define KEY_MASK (((uint64_t)1 << KEY_BITS) - 1)

/*
 * Xored into the key of an interrupted pc, whose rule may differ from that of a return address of
 * the same value. No real pc has both bits set.
 */
#define KEY_EXACT (((uint64_t)1 << 47) | 1)

/*
 * An entry of the narrow cache is one word: the key, above 16 bits of rule. So it is read and
 * copied atomically, and can be checked against a key wherever it is found.
 */
enum {
    NARROW_FROM_FP = 1 << 0,
    NARROW_ROOT = 1 << 1,
    NARROW_UNLOADABLE = 1 << 2, /* the key has the salt of a module that can be unloaded */
    NARROW_OFFSET = 0x1ff8,     /* of the CFA */
    NARROW_SLOT_SHIFT = 13,     /* three bits that say where fp and the return address are */
    NARROW_KEY_SHIFT = 16
};

#define NARROW_ENTRIES 16384
#define NARROW_WAYS 8

extern _Atomic uint64_t swvi_narrow[NARROW_ENTRIES];

/* Touches the narrow cache's pages, whose faults would otherwise be most of a first walk's cost. */
void swvi_cache_prepare(void);

/*
 * The home slot of a pc: where its entry is looked for first. Neighbouring pcs get neighbouring
 * slots, so a module's entries share cache lines and pages, and rarely collide.
 */
static inline size_t swvi_narrow_home(uintptr_t pc)
{
    return (pc >> 2 ^ pc >> 16) % NARROW_ENTRIES;
}

/* The entry, or 0. */
static inline uint64_t swvi_narrow_find(uintptr_t pc, uint64_t key)
{
    size_t home = swvi_narrow_home(pc);
    for (size_t way = 0; way < NARROW_WAYS; way++) {
        uint64_t entry = atomic_load_explicit(&swvi_narrow[home ^ way], memory_order_relaxed);
        if (entry >> NARROW_KEY_SHIFT == key)
            return entry;
    }
    return 0;
}

/* Flags of a packed rule. */
enum {
    PACKED_FROM_FP = 1 << 0,
    PACKED_LOADED = 1 << 1, /* the CFA is read from memory */
    PACKED_ROOT = 1 << 2,
    PACKED_SIGRETURN = 1 << 3, /* the kernel's signal frame is at sp */
    PACKED_SWITCHING = 1 << 4,
    PACKED_EXACT_PC = 1 << 5 /* a return address that no call pushed */
};

/*
 * In `saved`, an even value is an offset from the CFA, and an odd value is an offset from fp plus
 * one. This value means that the register was not saved.
 */
#define PACKED_UNCHANGED INT16_MIN
#define PACKED_RA ARCH_CALLEE_SAVED_COUNT

/*
 * A rule in the compact form that the wide cache holds. Nearly all compiled code fits it; other
 * rules are read anew each time.
 */
struct swvi_packed_rule {
    uint32_t function_offset; /* from the function's start to pc */
    int32_t cfa_offset;
    /* The callee-saved registers, then the return address. */
    int16_t saved[ARCH_CALLEE_SAVED_COUNT + 1];
    uint8_t flags;
    /*
     * A plain rule has no flag but PACKED_FROM_FP, and finds the return address and all saved
     * registers within this many words under the CFA. It is 0 for any other rule.
     */
    uint8_t plain_reach;
} __attribute__((aligned(8)));

/* Fills all but function_offset, or returns false if the rule cannot be packed. */
bool swvi_pack_rule(const struct swvi_rule *rule, struct swvi_packed_rule *packed);

/* Returns false if the rule has no narrow form. */
bool swvi_narrow_put(uintptr_t pc, uint64_t key, bool unloadable,
                     const struct swvi_packed_rule *packed);

#define WIDE_ENTRIES 8192
#define WIDE_WAYS 4
#define WIDE_WORDS (sizeof(struct swvi_packed_rule) / sizeof(uint64_t))
#define WIDE_CHANGE_BITS 16

/*
 * Each wide entry is a sequence lock. Its `head` holds the key, above a count of changes that is
 * odd while a change is under way.
 */
struct swvi_wide_entry {
    _Atomic uint64_t head;
    _Atomic uint64_t words[WIDE_WORDS];
};

extern struct swvi_wide_entry swvi_wide[WIDE_ENTRIES];

/*
 * One bit for each 64th of the wide cache, set once that part has been written. Look-ups skip the
 * other parts, since reading them would cost page faults.
 */
extern _Atomic uint64_t swvi_wide_parts;

static inline size_t swvi_wide_home(uintptr_t pc)
{
    return (pc >> 3 ^ pc >> 16) % WIDE_ENTRIES;
}

static inline uint64_t swvi_wide_part(size_t home)
{
    return (uint64_t)1 << home / (WIDE_ENTRIES / 64);
}

static inline bool swvi_wide_part_used(size_t home)
{
    return atomic_load_explicit(&swvi_wide_parts, memory_order_relaxed) & swvi_wide_part(home);
}

/*
 * The fence pairs with the one in swvi_wide_put: if we read a word that a writer has stored, the
 * second load of `head` sees that it has changed.
 */
static ALWAYS_INLINE bool swvi_wide_find(uintptr_t pc, uint64_t key,
                                         struct swvi_packed_rule *packed)
{
    size_t home = swvi_wide_home(pc);
    if (UNLIKELY(!swvi_wide_part_used(home)))
        return false;
    for (size_t way = 0; way < WIDE_WAYS; way++) {
        struct swvi_wide_entry *entry = &swvi_wide[home ^ way];
        uint64_t head = atomic_load_explicit(&entry->head, memory_order_acquire);
        if (UNLIKELY(head >> WIDE_CHANGE_BITS != key || head & 1 || !head))
            continue;
#pragma GCC unroll 8
        for (size_t i = 0; i < WIDE_WORDS; i++) {
            uint64_t word = atomic_load_explicit(&entry->words[i], memory_order_relaxed);
            memcpy((uint64_t *)packed + i, &word, sizeof word);
        }
        atomic_thread_fence(memory_order_acquire);
        return atomic_load_explicit(&entry->head, memory_order_relaxed) == head;
    }
    return false;
}

void swvi_wide_put(uintptr_t pc, uint64_t key, const struct swvi_packed_rule *packed);

#endif
