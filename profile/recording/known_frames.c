#include "profile/recording/known_frames.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"

/* A frame may lie in any entry of one set. The entry that was used last comes first. */
enum {
    SETS = 1024,
    WAYS = 2
};

static size_t set_of(const swv_source_frame *frame)
{
    uint64_t texts = (uintptr_t)frame->name + 3 * (uintptr_t)frame->vm_name + frame->definition;
    uint64_t numbers = (uint64_t)(uint32_t)frame->line << 32 | frame->flags;
    return swvi_hash(swvi_hash(texts, frame->pc), numbers) % SETS;
}

/* The struct has no padding, and a field that is added to it is compared too. */
static bool holds(const struct known_frame *entry, const swv_source_frame *frame)
{
    return memcmp(&entry->frame, frame, sizeof *frame) == 0;
}

struct known_frame *swvi_known_frame(struct known_frames *known, const swv_source_frame *frame)
{
    if (!known->entries && !(known->entries = calloc((size_t)SETS * WAYS, sizeof *known->entries)))
        return NULL;
    struct known_frame *set = &known->entries[set_of(frame) * WAYS];
    if (holds(&set[0], frame))
        return set;
    struct known_frame wanted = holds(&set[1], frame) ? set[1] : (struct known_frame){*frame, 0};
    set[1] = set[0];
    set[0] = wanted;
    return set;
}
