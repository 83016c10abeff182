/*
 * The cache of derived rules. No JIT tells us when it frees code, so an entry lists the bytes that
 * its search read, and is used only while they hash to the same value.
 */
#include "native/apply.h"
#include "native/x86_64/search.h"

#define ENTRIES 2048
#define WAYS 2

struct answer {
    uint64_t key, hash;
    struct swvi_derived derived;
    struct swvi_footprint footprint;
};

#define ANSWER_WORDS (sizeof(struct answer) / sizeof(uint64_t))

/* A sequence lock, as in the wide cache: `changes` is odd while a change is under way. */
static struct entry {
    _Atomic uint64_t changes, words[ANSWER_WORDS];
} entries[ENTRIES];

static uint64_t key_of(const struct entry *entry)
{
    return atomic_load_explicit(&entry->words[0], memory_order_relaxed);
}

static bool read_entry(const struct entry *entry, struct answer *answer)
{
    uint64_t changes = atomic_load_explicit(&entry->changes, memory_order_acquire);
    for (size_t i = 0; i < ANSWER_WORDS; i++) {
        uint64_t word = atomic_load_explicit(&entry->words[i], memory_order_relaxed);
        memcpy((uint64_t *)answer + i, &word, sizeof word);
    }
    atomic_thread_fence(memory_order_acquire);
    return !(changes & 1) && atomic_load_explicit(&entry->changes, memory_order_relaxed) == changes;
}

static void write_entry(struct entry *entry, const struct answer *answer)
{
    uint64_t changes = atomic_load_explicit(&entry->changes, memory_order_relaxed);
    if (changes & 1 || !atomic_compare_exchange_strong(&entry->changes, &changes, changes + 1))
        return;
    atomic_thread_fence(memory_order_release);
    for (size_t i = 0; i < ANSWER_WORDS; i++) {
        uint64_t word;
        memcpy(&word, (const uint64_t *)answer + i, sizeof word);
        atomic_store_explicit(&entry->words[i], word, memory_order_relaxed);
    }
    atomic_store_explicit(&entry->changes, changes + 2, memory_order_release);
}

/* The key's own entry if it has one; else the less used of its bucket, so that they take turns. */
static struct entry *entry_for(uint64_t key)
{
    struct entry *bucket = &entries[swvi_hash(0, key) % (ENTRIES / WAYS) * WAYS], *victim = bucket;
    for (struct entry *entry = bucket; entry < bucket + WAYS; entry++) {
        if (key_of(entry) == key)
            return entry;
        if (entry->changes < victim->changes)
            victim = entry;
    }
    return victim;
}

static NOINLINE bool hash_code(struct swvi_cursor *cursor, const struct swvi_footprint *footprint,
                               uint64_t *hash)
{
    uint8_t bytes[512];
    *hash = 0;
    for (unsigned i = 0; i < footprint->count; i++) {
        uintptr_t at = footprint->stretches[i].start, end = at + footprint->stretches[i].length;
        for (size_t size; at < end; at += size) {
            size = end - at < sizeof bytes ? end - at : sizeof bytes;
            if (!swvi_read_code(cursor, bytes, at, size))
                return false;
            *hash = swvi_hash_bytes(*hash, bytes, size);
        }
    }
    return true;
}

static bool recall(struct swvi_cursor *cursor, uint64_t key, struct answer *answer)
{
    const struct entry *entry = entry_for(key);
    uint64_t hash;
    return key_of(entry) == key && read_entry(entry, answer) && answer->key == key &&
           hash_code(cursor, &answer->footprint, &hash) && hash == answer->hash;
}

/* A search that found nothing is kept even if it cannot be checked in full: it shows no frame. */
static void remember(struct swvi_cursor *cursor, struct answer *answer)
{
    if (answer->footprint.count && (!answer->footprint.is_partial || !answer->derived.basis) &&
        hash_code(cursor, &answer->footprint, &answer->hash))
        write_entry(entry_for(answer->key), answer);
}

bool swvi_derive(struct swvi_cursor *cursor, uint32_t conventions, struct swvi_derived *derived)
{
    if (!swvi_decoder_loaded || cursor->regs.pc >> (KEY_BITS - 1))
        return false;
    uint64_t key = swvi_cursor_key(cursor) | (uint64_t)conventions << KEY_BITS;
    struct answer answer;
    if (cursor->uncached || !recall(cursor, key, &answer)) {
        answer = (struct answer){.key = key};
        if (!swvi_search_return(cursor, conventions, &answer.derived, &answer.footprint))
            return false;
        atomic_fetch_add_explicit(&swvi_cache_misses, 1, memory_order_relaxed);
        if (!cursor->uncached)
            remember(cursor, &answer);
    }
    *derived = answer.derived;
    return derived->basis != BASIS_NONE;
}
