/*
 * The rule caches: fixed in size, shared by all threads, and free of locks.
 *
 * Nothing is ever flushed. A key is a pc xored with a 48-bit salt, which changes with the
 * registry's override epoch and, for a module that can be unloaded, with its build ID. Entries
 * under an old salt stop matching and age out. Two salts could make two pcs share a key: for a pair
 * of 16 MB modules the odds are under one in ten million, and the pcs must then also share a
 * bucket.
 */
#ifndef SWV_NATIVE_CACHE_H
#define SWV_NATIVE_CACHE_H

#include <stdatomic.h>

#include "base/util.h"
#include "cfi/rule.h"

#define KEY_BITS 48
#define KEY_MASK (((uint64_t)1 << KEY_BITS) - 1)

/* Keeps an interrupted pc apart from the same return address. No real pc has both bits set. */
#define KEY_EXACT (((uint64_t)1 << 47) | 1)

/*
 * The narrow cache serves walks that need only pc, sp and fp. An entry is one word, the key above
 * 16 bits of rule, so it is whole wherever it is copied to.
 */
enum {
    NARROW_FROM_FP = 1 << 0,
    NARROW_ROOT = 1 << 1,
    NARROW_OFFSET = 0x1ff8, /* of the CFA */
    NARROW_SLOT_SHIFT = 13, /* three bits that say where fp and the return address are */
    NARROW_KEY_SHIFT = 16
};

#define NARROW_ENTRIES 16384
#define NARROW_WAYS 8

extern _Atomic uint64_t swvi_narrow[NARROW_ENTRIES];

/* Touches its pages: their faults would otherwise be most of the cost of a first walk. */
void swvi_cache_prepare(void);

/* Near pcs get near slots, so a module's entries share lines and pages, and rarely collide. */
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

/* The wide cache holds all that a woven capture needs, and rules too odd for the narrow one. */
enum {
    BRIEF_FROM_FP = 1 << 0,
    BRIEF_LOADED = 1 << 1, /* the CFA is read from memory */
    BRIEF_ROOT = 1 << 2,
    BRIEF_SIGRETURN = 1 << 3, /* the kernel's signal frame is at sp */
    BRIEF_SWITCHING = 1 << 4,
    BRIEF_EXACT_PC = 1 << 5 /* a return address that no call pushed */
};

/* Even offsets are from the CFA. One more than an offset is from fp. */
#define BRIEF_UNCHANGED INT16_MIN
#define BRIEF_RA ARCH_KEPT_COUNT

struct swvi_brief {
    uint32_t function_offset; /* from the function's start to pc */
    int32_t cfa_offset;
    int16_t saved[ARCH_KEPT_COUNT + 1]; /* the kept registers, then the return address */
    uint16_t flags;
} __attribute__((aligned(8)));

/* Fills all but function_offset, or returns false if the rule has no brief form. */
bool swvi_brief_from_rule(const struct swvi_rule *rule, struct swvi_brief *brief);

/* Returns false if the rule has no narrow form. */
bool swvi_narrow_put(uintptr_t pc, uint64_t key, const struct swvi_brief *brief);

bool swvi_wide_find(uintptr_t pc, uint64_t key, struct swvi_brief *brief);
void swvi_wide_put(uintptr_t pc, uint64_t key, const struct swvi_brief *brief);

#endif
