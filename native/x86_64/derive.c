/*
 * The cache of derived rules. No JIT tells us when it frees code, so an entry lists the bytes that
 * its search read, and is used only while they hash to the same value.
 */
#include "native/call_site.h"
#include "native/x86_64/paths.h"

#define ENTRIES 2048
#define WAYS 2

#define KEY_FROM_ENTRY ((uint64_t)1 << 63)
#define KEY_EXIT ((uint64_t)1 << 62)
#define KEY_FRAME_SIZE ((uint64_t)1 << 61)

typedef void search_fn(struct swvi_paths *paths, struct swvi_derived *derived);

struct answer {
    uint64_t key, start, hash;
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
    uint8_t bytes[256];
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

static bool recall(struct swvi_cursor *cursor, uint64_t key, uintptr_t start, struct answer *answer)
{
    const struct entry *entry = entry_for(key);
    uint64_t hash;
    return key_of(entry) == key && read_entry(entry, answer) && answer->key == key &&
           answer->start == start && hash_code(cursor, &answer->footprint, &hash) &&
           hash == answer->hash;
}

/*
 * A search that found no rule is kept even if it cannot be checked in full: it shows no frame. The
 * hash must be of the code that was searched, which another thread may have changed since.
 */
static void remember(struct swvi_paths *paths, struct answer *answer)
{
    bool has_rule = answer->derived.basis > BASIS_UNREACHABLE;
    if (answer->footprint.count && !(answer->footprint.is_partial && has_rule) &&
        hash_code(paths->cursor, &answer->footprint, &answer->hash) &&
        (!has_rule || swvi_paths_read_same(paths)))
        write_entry(entry_for(answer->key), answer);
}

/* The key holds the address that the answer is about, and above that the kind of question. */
static bool derive(struct swvi_cursor *cursor, search_fn *search, uint64_t key, uintptr_t start,
                   uint32_t conventions, struct swvi_derived *derived)
{
    struct answer answer;
    if (!swvi_decoder_loaded || (start | cursor->regs.pc) >> (KEY_BITS - 1))
        return false;
    if (cursor->uncached || !recall(cursor, key, start, &answer)) {
        answer = (struct answer){.key = key, .start = start};
        struct swvi_paths *paths = swvi_paths_begin(cursor, start, conventions, &answer.footprint);
        /* A check that cannot be made must not pass for one that has found no fault. */
        if (!paths) {
            derived->basis = BASIS_UNREACHABLE;
            return search != swvi_search_return;
        }
        search(paths, &answer.derived);
        if (!cursor->uncached)
            remember(paths, &answer);
        swvi_paths_end(paths);
        atomic_fetch_add_explicit(&swvi_cache_misses, 1, memory_order_relaxed);
    }
    *derived = answer.derived;
    return derived->basis != BASIS_NONE;
}

bool swvi_derive(struct swvi_cursor *cursor, uint32_t conventions, struct swvi_derived *derived)
{
    uint64_t key = swvi_cursor_key(cursor) | (uint64_t)conventions << KEY_BITS;
    return derive(cursor, swvi_search_return, key, cursor->regs.pc, conventions, derived);
}

bool swvi_derive_from_entry(struct swvi_cursor *cursor, uintptr_t entry,
                            struct swvi_derived *derived)
{
    uint64_t key = cursor->regs.pc | swvi_hash(0, entry) << KEY_BITS | KEY_FROM_ENTRY;
    return derive(cursor, swvi_search_pc, key, entry, 0, derived);
}

NOINLINE enum swvi_verdict swvi_derive_returns(struct swvi_cursor *cursor, uintptr_t entry)
{
    struct swvi_derived derived;
    if (!derive(cursor, swvi_search_exit, entry | KEY_EXIT, entry, 0, &derived))
        return MAYBE;
    return derived.basis == BASIS_UNREACHABLE ? NO : YES;
}

bool swvi_derive_frame_size(struct swvi_cursor *cursor, uintptr_t entry, uintptr_t *least,
                            uintptr_t *most)
{
    struct swvi_derived derived;
    uint64_t key = cursor->regs.pc | KEY_FRAME_SIZE;
    if (!derive(cursor, swvi_search_frame_size, key, entry, 0, &derived) ||
        derived.basis != BASIS_ENTRY)
        return false;
    *least = (uintptr_t)derived.cfa.offset;
    *most = *least + (uintptr_t)derived.cfa_addend;
    return true;
}
