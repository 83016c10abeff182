/* What the ids in a ring stand for, in a table that owns its entries. */
#ifndef SWV_RUNTIME_SAMPLER_DEFINITIONS_H
#define SWV_RUNTIME_SAMPLER_DEFINITIONS_H

#include "base/hash_table.h"
#include "runtime/sampler/ring.h"

/* A definition in the form that callers see, then the record into which its strings point. */
struct definition {
    union {
        swv_module module;
        swv_frame frame;
        struct {
            uint32_t count;
            swv_sample_label *list; /* after the record */
        } labels;
    };
    struct swvi_record record[];
};

/* Zero it to begin. */
struct swvi_definitions {
    struct table by_id;
};

static inline size_t swvi_definitions_count(const struct swvi_definitions *table)
{
    return table->by_id.index.count;
}

/* NULL if no definition has that id. */
const struct definition *swvi_definitions_find(const struct swvi_definitions *table, uint64_t id);

/* Takes a definition from malloc whose id is new. Returns 0, or -ENOMEM after freeing it. */
int swvi_definitions_add(struct swvi_definitions *table, struct definition *definition);

void swvi_definitions_clear(struct swvi_definitions *table);

#endif
