#include "hosts/lua/evidence_cache.h"

#include <stdatomic.h>

#include "base/util.h"

#define SETS 1024
#define WAYS 2
#define WORDS (sizeof(swv_evidence) / sizeof(uint64_t))

/*
 * Two threads may write an entry at once, or a signal may interrupt a write. So an entry is used
 * only if `sum` is the hash of the key and its words.
 */
static _Alignas(64) struct entry {
    _Atomic uint64_t sum, words[WORDS];
} entries[SETS][WAYS];

#define LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define STORE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

static uint64_t key_of(uintptr_t address, const swv_vm_frame *frame)
{
    return swvi_hash(frame->definition, address);
}

bool swvi_evidence_is_missing(uintptr_t address, swv_vm_frame *frame)
{
    if (!(frame->flags & SWV_FRAME_SOURCE_FILE) || frame->first_line <= 0 || !frame->definition)
        return false;
    uint64_t key = key_of(address, frame);
    for (int way = 0; way < WAYS; way++) {
        struct entry *entry = &entries[key % SETS][way];
        uint64_t sum = key;
        for (size_t i = 0; i < WORDS; i++)
            sum = swvi_hash(sum, frame->evidence.bits[i] = LOAD(entry->words[i]));
        if (sum == LOAD(entry->sum))
            return false;
    }
    frame->evidence = (swv_evidence){{0}};
    return true;
}

void swvi_evidence_keep(uintptr_t address, swv_vm_frame *frame, bool is_whole)
{
    if (!is_whole) {
        frame->evidence = (swv_evidence){{0}};
        return;
    }
    uint64_t sum = key_of(address, frame);
    struct entry *set = entries[sum % SETS];
    /* The newest entry comes first, and the one that was there moves to the second way. */
    for (size_t i = 0; i < WORDS; i++) {
        STORE(set[1].words[i], LOAD(set[0].words[i]));
        STORE(set[0].words[i], frame->evidence.bits[i]);
        sum = swvi_hash(sum, frame->evidence.bits[i]);
    }
    STORE(set[1].sum, LOAD(set[0].sum));
    STORE(set[0].sum, sum);
}
