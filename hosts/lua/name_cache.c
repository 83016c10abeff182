#include "hosts/lua/name_cache.h"

#include <stdatomic.h>
#include <string.h>

#include "base/util.h"

#define SETS 256
#define WAYS 4
#define WORDS (sizeof(struct swvi_name) / sizeof(uint64_t))

/*
 * Two threads may write an entry at once, or a signal may interrupt a write. So an entry is used
 * only if `sum` is the hash of its key and words. `uses` counts the requests for an empty name.
 */
struct entry {
    _Atomic uint64_t key, sum, uses;
    _Atomic uint64_t words[WORDS];
};

static struct entry entries[SETS][WAYS];

#define LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define STORE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

static struct entry *find(uint64_t key)
{
    struct entry *set = entries[key % SETS];
    for (int way = 0; way < WAYS; way++)
        if (LOAD(set[way].key) == key)
            return &set[way];
    return NULL;
}

bool swvi_name_get(uint64_t key, struct swvi_name *name)
{
    struct entry *entry = find(key);
    if (!entry)
        return false;
    uint64_t sum = key;
    for (size_t i = 0; i < WORDS; i++) {
        uint64_t word = LOAD(entry->words[i]);
        sum = swvi_hash(sum, word);
        memcpy(name->text + i * sizeof word, &word, sizeof word);
    }
    if (sum != LOAD(entry->sum))
        return false;
    if (name->text[0])
        return true;
    uint64_t uses = LOAD(entry->uses) + 1;
    STORE(entry->uses, uses);
    return (uses & (uses - 1)) != 0;
}

static struct entry *make_room(uint64_t key)
{
    struct entry *set = entries[key % SETS], *entry = &set[key / SETS % WAYS];
    for (int way = 0; way < WAYS; way++)
        if (!LOAD(set[way].key))
            entry = &set[way];
    STORE(entry->key, key);
    STORE(entry->uses, 0);
    return entry;
}

void swvi_name_put(uint64_t key, const struct swvi_name *name)
{
    struct entry *entry = find(key);
    if (!entry)
        entry = make_room(key);
    uint64_t sum = key;
    for (size_t i = 0; i < WORDS; i++) {
        uint64_t word;
        memcpy(&word, name->text + i * sizeof word, sizeof word);
        sum = swvi_hash(sum, word);
        STORE(entry->words[i], word);
    }
    STORE(entry->sum, sum);
}

/* A trail is kept in place of a name. It begins with its length, so a failure is an empty name. */
static NOINLINE void put_trail(uint64_t key, const struct swvi_trail *trail)
{
    struct swvi_name name = {{0}};
    memcpy(name.text, trail, sizeof *trail);
    swvi_name_put(key, &name);
}

bool swvi_name_find(struct swvi_finder finder, const void *subject, uint64_t kin, uintptr_t closure,
                    struct swvi_name *name)
{
    uint64_t key = swvi_hash(kin, closure);
    struct swvi_trail trail;
    if (swvi_name_get(key, name)) {
        memcpy(&trail, name->text, sizeof trail);
        name->text[0] = '\0';
        if (finder.follow(subject, &trail, name))
            return true;
    }
    if (swvi_name_get(kin, name))
        return false;
    name->text[0] = '\0';
    trail = finder.search(subject, name);
    put_trail(trail.length ? key : kin, &trail);
    return trail.length;
}
