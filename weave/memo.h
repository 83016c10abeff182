/*
 * Where remembered frames are kept. Nobody waits, and anything may be forgotten. Signal-safe.
 *
 * Memos are appended to blocks, which are used again in turn. A writer holds one block, and passes
 * over those that others hold, so a writer that never comes back costs only its block. A memo does
 * not change until its block is emptied, which first counts up the block's generation. So a reader
 * may believe what it has read once it has found the generation unchanged afterwards.
 */
#ifndef SWV_WEAVE_MEMO_H
#define SWV_WEAVE_MEMO_H

#include <stdatomic.h>

#include <stackweave/vm.h>

#include "base/cell.h"

#define MEMO_BLOCKS 16
#define MEMO_BLOCK_BYTES 65536
#define MEMO_SETS 1024
#define MEMO_WAYS 5

/* The numbers of a frame are all that follows its texts. */
#define MEMO_NUMBERS_OFFSET offsetof(swv_vm_frame, function_start)
#define MEMO_NUMBERS_SIZE (sizeof(swv_vm_frame) - MEMO_NUMBERS_OFFSET)

/* A quarter of those numbers, which a register holds. */
typedef uint64_t swvi_quarter
    __attribute__((vector_size(MEMO_NUMBERS_SIZE / 4), aligned(8), may_alias));

struct swvi_memo_key {
    uint64_t scope, object, detail;
};

/* After the cells come the name and the source, as they stand in a capture's buffer. */
struct swvi_memo {
    struct swvi_memo_key key;
    struct swvi_memo_sizes {
        uint16_t name, source; /* 0 for a text that is absent */
        uint32_t cells;
    } sizes;
    swvi_quarter numbers[4];
    struct swvi_cell cells[];
};

/*
 * A "ticket" leads to a memo. From the top, it has 16 bits of the key's hash, the generation of
 * the memo's block, and the memo's offset in words. No ticket is 0.
 */
#define TICKET_OFFSET_BITS 17
#define TICKET_GENERATIONS 0x7fffffffU
#define TICKET_HASH_SHIFT 48

/*
 * A "hint" has the set and the offset of the memo that was last recalled after this one. In a
 * sample each look-up misses the processor's caches twice, unless it has been fetched ahead.
 */
struct swvi_memo_set {
    _Alignas(64) _Atomic uint64_t tickets[MEMO_WAYS];
    _Atomic uint32_t hints[MEMO_WAYS];
};

struct swvi_memos {
    _Atomic uint32_t generations[MEMO_BLOCKS];
    struct swvi_memo_set sets[MEMO_SETS];
    uint64_t words[MEMO_BLOCKS * MEMO_BLOCK_BYTES / sizeof(uint64_t)];
};

extern struct swvi_memos swvi_memos __attribute__((visibility("hidden")));

static inline uint64_t swvi_memo_hash(struct swvi_memo_key key)
{
    return swvi_hash(key.object + key.scope, key.detail * 0x9e3779b97f4a7c15U);
}

static inline struct swvi_memo_set *swvi_memo_set_of(struct swvi_memo_key key)
{
    return &swvi_memos.sets[swvi_memo_hash(key) % MEMO_SETS];
}

/* Follows this way's hint, sets the hint at `last` to lead here, and returns this way's. */
_Atomic uint32_t *swvi_memo_pass_hint(struct swvi_memo_set *set, size_t way,
                                      _Atomic uint32_t *last);

/* The ticket that may be this key's, or 0. If *last is not NULL, it moves on to this one's hint. */
static ALWAYS_INLINE uint64_t swvi_memo_ticket(struct swvi_memo_key key, _Atomic uint32_t **last)
{
    uint64_t hash = swvi_memo_hash(key);
    struct swvi_memo_set *set = swvi_memo_set_of(key);
    for (size_t way = 0; way < MEMO_WAYS; way++) {
        uint64_t ticket = atomic_load_explicit(&set->tickets[way], memory_order_acquire);
        if (UNLIKELY((ticket ^ hash) >> TICKET_HASH_SHIFT))
            continue;
        if (UNLIKELY(*last))
            *last = swvi_memo_pass_hint(set, way, *last);
        return ticket;
    }
    return 0;
}

static inline size_t swvi_ticket_offset(uint64_t ticket)
{
    return ticket % (1U << TICKET_OFFSET_BITS) * sizeof(uint64_t);
}

static inline const struct swvi_memo *swvi_memo_of(uint64_t ticket)
{
    return (const void *)((const char *)swvi_memos.words + swvi_ticket_offset(ticket));
}

/* Fetches the beginning of a memo into the processor's caches. A hint serves as a ticket here. */
static inline void swvi_memo_fetch(uint64_t ticket)
{
    for (size_t at = 0; at < 4 * 64; at += 64)
        __builtin_prefetch((const char *)swvi_memo_of(ticket) + at);
}

/* Whether all that has been read by this ticket so far was its memo. */
static inline bool swvi_ticket_holds(uint64_t ticket)
{
    _Atomic uint32_t *now = &swvi_memos.generations[swvi_ticket_offset(ticket) / MEMO_BLOCK_BYTES];
    atomic_thread_fence(memory_order_acquire);
    return atomic_load_explicit(now, memory_order_relaxed) ==
           (ticket >> TICKET_OFFSET_BITS & TICKET_GENERATIONS);
}

/* A memo that is being written. All zero to begin. */
struct swvi_draft {
    struct swvi_block *block; /* that it holds, once it has needed one */
    uint32_t cells;           /* also counts those that did not fit */
    bool spoilt;
};

/* Adds the cells for a read. */
void swvi_draft_add(struct swvi_draft *draft, const uint8_t *bytes, uintptr_t from, size_t length,
                    bool wild);

/* Ends the draft and keeps it, if it can. The frame's texts are in a capture's buffer. */
void swvi_draft_keep(struct swvi_draft *draft, struct swvi_memo_key key, const swv_vm_frame *frame);

/* Ends the draft, and leaves it all zero. */
void swvi_draft_drop(struct swvi_draft *draft);

#endif
