#include "runtime/sampler/definitions.h"

#include <errno.h>
#include <stdlib.h>

#include "base/util.h"

struct definition_slot {
    uint64_t id;
    struct definition *definition;
};

static struct definition_slot *slot_for(struct definition_slot *slots, size_t count, uint64_t id)
{
    size_t i = swvi_hash(0, id) & (count - 1);
    while (slots[i].definition && slots[i].id != id)
        i = (i + 1) & (count - 1);
    return &slots[i];
}

const struct definition *swvi_definitions_find(const struct swvi_definitions *table, uint64_t id)
{
    return table->count ? slot_for(table->slots, table->slot_count, id)->definition : NULL;
}

static bool make_room(struct swvi_definitions *table)
{
    if (2 * table->count < table->slot_count)
        return true;
    size_t count = table->slot_count ? 2 * table->slot_count : 256;
    struct definition_slot *slots = calloc(count, sizeof *slots);
    if (!slots)
        return false;
    for (size_t i = 0; i < table->slot_count; i++)
        if (table->slots[i].definition)
            *slot_for(slots, count, table->slots[i].id) = table->slots[i];
    free(table->slots);
    table->slots = slots;
    table->slot_count = count;
    return true;
}

int swvi_definitions_add(struct swvi_definitions *table, struct definition *definition)
{
    if (!make_room(table)) {
        free(definition);
        return -ENOMEM;
    }
    uint64_t id = definition->record->id;
    *slot_for(table->slots, table->slot_count, id) = (struct definition_slot){id, definition};
    table->count++;
    return 0;
}

void swvi_definitions_clear(struct swvi_definitions *table)
{
    for (size_t i = 0; i < table->slot_count; i++)
        free(table->slots[i].definition);
    free(table->slots);
    *table = (struct swvi_definitions){0};
}
