/*
 * Checked reads of the host's memory. Signal-safe.
 *
 * The proved stack is read by plain loads. All else is read by loads that recover from their
 * faults, where a fault would reach us (base/recovery.h). Otherwise, memory that this thread is
 * using is probed and then loaded. A wild address, one that may be garbage and so may be another
 * thread's to unmap, is never loaded from: the kernel makes the copy, or the read fails.
 */
#ifndef SWV_BASE_MEMORY_H
#define SWV_BASE_MEMORY_H

#include <stackweave/capture.h>

#include "base/kernel_copy.h"
#include "base/probe.h"
#include "base/recovery.h"

#define PAGE_SETS 16
#define PAGE_WAYS 4

/* On a stack whose bounds are unknown, memory this far above a frame is taken to be that stack. */
#define FRAME_REACH ((uintptr_t)64 << 10)

/*
 * What one walk has learnt; all zero is nothing. It is not kept longer, because the host may then
 * unmap memory, block signals or replace handlers.
 */
struct swvi_memory {
    uintptr_t low, size;       /* of the stack that the walk is on */
    bool unbounded;            /* that is only one page of a stack whose bounds are unknown */
    uint8_t recovers;          /* enum swvi_readiness: whether loads recover from their faults */
    bool vouched;              /* the running callback has called swv_walk_vouch */
    bool is_all_wild;          /* the walk is of another thread, which may wake and free anything */
    swv_readable_fn *readable; /* as in swv_capture_options, or NULL */
    void *user;
    uintptr_t promised_low, promised_end; /* a span for which `readable` has already said true */
    struct swvi_kernel_copier copier;
    /* Pages that are probed, and in use by this thread. A set has a bit once it has been cleared.
     */
    uint32_t cleared_sets;
    uint32_t pages[PAGE_SETS][PAGE_WAYS];
};

/* Cheaper than clearing all of it. The caller sets `low` and `size`. */
static inline void swvi_memory_begin(struct swvi_memory *memory)
{
    memory->unbounded = false;
    memory->recovers = ANSWER_NOT_ASKED;
    memory->vouched = memory->is_all_wild = false;
    memory->readable = NULL;
    memory->promised_low = memory->promised_end = 0;
    memory->copier.tid = 0;
    memory->cleared_sets = 0;
}

/* As swvi_probe, unless this walk already knows. Not for a wild address. */
bool swvi_page_readable(struct swvi_memory *memory, uintptr_t address);

/* The contracts are those of swv_walk_read and swv_walk_read_wild. */
bool swvi_read(struct swvi_memory *memory, void *to, uintptr_t from, size_t length);
bool swvi_read_wild(struct swvi_memory *memory, void *to, uintptr_t from, size_t length);

/* Whether the walk may load from familiar pages. The first call asks the kernel. */
static inline bool swvi_loads_recover(struct swvi_memory *memory)
{
    if (UNLIKELY(memory->recovers == ANSWER_NOT_ASKED))
        memory->recovers = (uint8_t)swvi_recovery_ask();
    return memory->recovers >= ANSWER_KEPT;
}

/* Whether swvi_recovering_copy may read familiar pages, by what the walk has already asked. */
static inline bool swvi_may_load(const struct swvi_memory *memory)
{
    return memory->recovers >= ANSWER_KEPT && swvi_routines_are_ours;
}

/*
 * Familiar pages (see base/recovery.h). A word has the number of a region of 32 pages, and under
 * that a bit for each page. A region's word may be in either table, and is mostly in the first.
 */
#define FAMILIAR_WORDS 1024
#define FAMILIAR_REGION (32 * PROBE_UNIT)
extern _Atomic uint64_t swvi_familiar_pages[2][FAMILIAR_WORDS]
    __attribute__((visibility("hidden")));

/* Neighbours share a cache line. Arenas that lie a power of two apart must not share a word. */
static inline size_t swvi_familiar_index(uintptr_t region)
{
    return (region + (region / FAMILIAR_WORDS * 0x9e3779b97f4a7c15U >> 54)) % FAMILIAR_WORDS;
}

static inline bool swvi_is_familiar_in(int table, uintptr_t address)
{
    uintptr_t region = address / FAMILIAR_REGION;
    uint64_t word = atomic_load_explicit(&swvi_familiar_pages[table][swvi_familiar_index(region)],
                                         memory_order_relaxed);
    return LIKELY(word >> 32 == region) &&
           LIKELY((uint32_t)word >> (address / PROBE_UNIT % 32) & 1);
}

static inline bool swvi_is_familiar(uintptr_t address)
{
    return LIKELY(swvi_is_familiar_in(0, address)) || swvi_is_familiar_in(1, address);
}

/* Whether all of a read lies within one familiar page, as nearly every read does. */
static inline bool swvi_is_in_familiar_page(uintptr_t from, size_t length)
{
    return LIKELY(length <= PROBE_UNIT - from % PROBE_UNIT) && swvi_is_familiar(from);
}

/* Whether memory holds what the cells say, by the reads that they stand for. */
bool swvi_cells_hold(struct swvi_memory *memory, const struct swvi_cell *cells, size_t count);

/* False in a sandbox that rules out the kernel's copy, unless loads recover. */
bool swvi_can_read_wild(void);

/* For what should be on the stack. An address that is not is wild: the rule for it may be wrong. */
bool swvi_read_stack(struct swvi_memory *memory, void *to, uintptr_t from, size_t length);

static inline bool swvi_on_stack(const struct swvi_memory *memory, uintptr_t from, size_t length)
{
    return from - memory->low < memory->size && length <= memory->size - (from - memory->low);
}

/* Whether address is in reach of the page that the walk is on, in a stack of unknown bounds. */
static inline bool swvi_near_stack(const struct swvi_memory *memory, uintptr_t address)
{
    return memory->unbounded && address - (memory->low - ARCH_RED_ZONE) < FRAME_REACH;
}

/* For memory that is proved readable, whatever a sanitizer makes of its owner's rights to it. */
#ifdef __SANITIZE_ADDRESS__
#define UNSANITIZED __attribute__((no_sanitize("address", "thread", "undefined"), noinline, unused))
#else
#define UNSANITIZED inline __attribute__((no_sanitize("address", "thread", "undefined")))
#endif

static UNSANITIZED uintptr_t swvi_load(uintptr_t address)
{
    typedef uintptr_t unaligned_word __attribute__((aligned(1), may_alias));
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no stack begins at address 0 */
    return *(const volatile unaligned_word *)address;
}

/* As swvi_read_stack, for a word that an unwind rule names. Valgrind may take it for unset. */
static inline bool swvi_read_word(struct swvi_memory *memory, uintptr_t from, uintptr_t *to)
{
    if (UNLIKELY(!swvi_on_stack(memory, from, sizeof *to)))
        return swvi_read_stack(memory, to, from, sizeof *to);
    *to = swvi_load(from);
    return true;
}

#endif
