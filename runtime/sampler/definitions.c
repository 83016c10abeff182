#include "runtime/sampler/definitions.h"

#include <errno.h>
#include <stdlib.h>

const struct definition *swvi_definitions_find(const struct swvi_definitions *table, uint64_t id)
{
    return swvi_table_get(&table->by_id, id, 0);
}

int swvi_definitions_add(struct swvi_definitions *table, struct definition *definition)
{
    if (swvi_table_add(&table->by_id, definition->record->id, 0, definition))
        return 0;
    free(definition);
    return -ENOMEM;
}

void swvi_definitions_clear(struct swvi_definitions *table)
{
    for (uint32_t i = 0; i < table->by_id.index.count; i++)
        free(table->by_id.entries[i].value);
    swvi_table_free(&table->by_id);
}
