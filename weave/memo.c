#include "weave/memo.h"

#include "weave/text.h"

#define MAX_TEXT_BYTES (SWV_MAX_NAME + SWV_MAX_SOURCE + 32)
#define MAX_CELLS \
    ((MEMO_BLOCK_BYTES - sizeof(struct swvi_memo) - MAX_TEXT_BYTES) / sizeof(struct swvi_cell))

_Static_assert(sizeof swvi_memos.words == sizeof(uint64_t) << TICKET_OFFSET_BITS,
               "a ticket must reach every word, and no more");

struct swvi_memos swvi_memos;

/* All but `held` belongs to the holder. */
static struct swvi_block {
    atomic_bool held;
    uint32_t left;        /* bytes; 0 if it must be emptied first */
    uint16_t recent[256]; /* by a hash of its address, where a cell of the draft may be */
} blocks[MEMO_BLOCKS];

/* The block to try first. */
static _Atomic unsigned current;

static struct swvi_memo *next_memo(const struct swvi_block *block)
{
    return (void *)((char *)swvi_memos.words + (block - blocks + 1) * MEMO_BLOCK_BYTES -
                    block->left);
}

static void empty(struct swvi_block *block)
{
    _Atomic uint32_t *generation = &swvi_memos.generations[block - blocks];
    *generation = *generation % TICKET_GENERATIONS + 1;
    atomic_thread_fence(memory_order_release);
    block->left = MEMO_BLOCK_BYTES;
}

static struct swvi_block *hold_block(void)
{
    unsigned first = atomic_load_explicit(&current, memory_order_relaxed);
    for (unsigned i = 0; i < MEMO_BLOCKS; i++) {
        struct swvi_block *block = &blocks[(first + i) % MEMO_BLOCKS];
        if (atomic_exchange_explicit(&block->held, true, memory_order_acquire))
            continue;
        if (!block->left)
            empty(block);
        return block;
    }
    return NULL;
}

static bool has_block(struct swvi_draft *draft)
{
    if (!draft->block && !draft->spoilt)
        draft->spoilt = !(draft->block = hold_block());
    return !draft->spoilt;
}

static size_t size_with(size_t cells)
{
    return sizeof(struct swvi_memo) + cells * sizeof(struct swvi_cell);
}

/*
 * Reads of the same 16 bytes share a cell, which stands where the first of them came. So a cell is
 * compared only after those that led to its address.
 */
static struct swvi_cell *cell_for(struct swvi_draft *draft, uintptr_t address, bool wild)
{
    struct swvi_block *block = draft->block;
    struct swvi_cell *cells = next_memo(block)->cells;
    uint16_t *recent = &block->recent[(address >> 4 ^ address >> 12) % ARRAY_LENGTH(block->recent)];
    uint64_t place = swvi_cell_place(address);
    if (*recent < draft->cells && size_with(*recent + 1U) <= block->left &&
        (cells[*recent].place & ~(uint64_t)(CELL_MASK | CELL_WILD)) == place)
        return &cells[*recent];
    *recent = (uint16_t)draft->cells++;
    draft->spoilt = draft->cells > MAX_CELLS;
    if (size_with(draft->cells) > block->left)
        return NULL;
    cells[*recent] = (struct swvi_cell){place | (wild ? CELL_WILD : 0), {0}};
    return &cells[*recent];
}

/* Returns false if another thread has changed a byte since it was first read. */
static bool fill_cell(struct swvi_cell *cell, const uint8_t *bytes, unsigned first, unsigned count)
{
    unsigned mask = ((1U << count) - 1) << first;
    for (unsigned again = mask & cell->place; again; again &= again - 1)
        if (cell->bytes[__builtin_ctz(again)] != bytes[(unsigned)__builtin_ctz(again) - first])
            return false;
    memcpy(cell->bytes + first, bytes, count);
    cell->place |= mask;
    return true;
}

void swvi_draft_add(struct swvi_draft *draft, const uint8_t *bytes, uintptr_t from, size_t length,
                    bool wild)
{
    draft->spoilt |= from + length > CELL_ADDRESS_LIMIT;
    for (unsigned count; length && has_block(draft);
         bytes += count, from += count, length -= count) {
        unsigned first = from % CELL_BYTES;
        count = length < CELL_BYTES - first ? (unsigned)length : CELL_BYTES - first;
        struct swvi_cell *cell = cell_for(draft, from, wild);
        if (cell && !fill_cell(cell, bytes, first, count))
            draft->spoilt = true;
    }
}

_Atomic uint32_t *swvi_memo_pass_hint(struct swvi_memo_set *set, size_t way, _Atomic uint32_t *last)
{
    uint32_t next = atomic_load_explicit(&set->hints[way], memory_order_relaxed);
    __builtin_prefetch(&swvi_memos.sets[next >> TICKET_OFFSET_BITS]);
    swvi_memo_fetch(next);
    uint64_t ticket = atomic_load_explicit(&set->tickets[way], memory_order_relaxed);
    uint32_t here = (uint32_t)(set - swvi_memos.sets) << TICKET_OFFSET_BITS |
                    (uint32_t)ticket % (1U << TICKET_OFFSET_BITS);
    if (atomic_load_explicit(last, memory_order_relaxed) != here)
        atomic_store_explicit(last, here, memory_order_relaxed);
    return &set->hints[way];
}

/* In place of the key's last ticket, or else of one that leads nowhere, or else of any. */
static void publish(struct swvi_memo_key key, const struct swvi_block *block)
{
    uint64_t hash = swvi_memo_hash(key);
    size_t offset = (size_t)((uint64_t *)next_memo(block) - swvi_memos.words);
    _Atomic uint64_t *set = swvi_memos.sets[hash % MEMO_SETS].tickets;
    size_t chosen = swvi_hash(0, offset) % MEMO_WAYS;
    for (size_t way = MEMO_WAYS; way--;)
        if (!set[way] || !swvi_ticket_holds(set[way]))
            chosen = way;
    for (size_t way = MEMO_WAYS; way--;)
        if (!((set[way] ^ hash) >> TICKET_HASH_SHIFT))
            chosen = way;
    uint64_t generation = swvi_memos.generations[block - blocks];
    atomic_store_explicit(&set[chosen],
                          hash >> TICKET_HASH_SHIFT << TICKET_HASH_SHIFT |
                              generation << TICKET_OFFSET_BITS | offset,
                          memory_order_release);
}

static uint16_t size_of_text(const char *text)
{
    return text ? (uint16_t)swvi_text_size(strlen(text)) : 0;
}

static void write_text(char *to, const char *text)
{
    if (!text)
        return;
    uint64_t hash = swvi_text_hash(text);
    memcpy(to, &hash, sizeof hash);
    memcpy(to + sizeof hash, text, strlen(text) + 1);
}

/* A memo that does not fit ends its block, so that it will fit in the next one next time. */
static void finish(struct swvi_block *block, uint32_t cells, struct swvi_memo_key key,
                   const swv_vm_frame *frame)
{
    struct swvi_memo_sizes sizes = {size_of_text(frame->name), size_of_text(frame->source), cells};
    size_t size = size_with(cells) + sizes.name + sizes.source;
    if (size <= block->left) {
        struct swvi_memo *memo = next_memo(block);
        memo->key = key;
        memo->sizes = sizes;
        memcpy(memo->numbers, (const char *)frame + MEMO_NUMBERS_OFFSET, MEMO_NUMBERS_SIZE);
        write_text((char *)(memo->cells + cells), frame->name);
        write_text((char *)(memo->cells + cells) + sizes.name, frame->source);
        publish(key, block);
    }
    block->left = size < block->left ? block->left - (uint32_t)size : 0;
    if (!block->left)
        atomic_store(&current, (unsigned)(block - blocks + 1) % MEMO_BLOCKS);
}

void swvi_draft_keep(struct swvi_draft *draft, struct swvi_memo_key key, const swv_vm_frame *frame)
{
    if (has_block(draft))
        finish(draft->block, draft->cells, key, frame);
    swvi_draft_drop(draft);
}

void swvi_draft_drop(struct swvi_draft *draft)
{
    if (draft->block)
        atomic_store_explicit(&draft->block->held, false, memory_order_release);
    *draft = (struct swvi_draft){0};
}
