#include "profile/recording/instances.h"

enum {
    MAX_NAMELESS = 8, /* groups of one digest */
    SPARE_SEEN = 1 << 16
};

struct group {
    uint64_t definition;
    uint32_t name;
    uint32_t serial; /* not 0 if the group is of one instance, which had no name at first */
};

static void begin_seen(struct instances *instances, int *error)
{
    swvi_rows_init(&instances->seen, 2 * sizeof(uint64_t), error);
    swvi_rows_init(&instances->group_of, sizeof(uint64_t), error);
}

static void free_seen(struct instances *instances)
{
    swvi_rows_free(&instances->seen);
    swvi_rows_free(&instances->group_of);
}

void swvi_instances_init(struct instances *instances, int *error)
{
    swvi_rows_init(&instances->groups, sizeof(struct group), error);
    begin_seen(instances, error);
}

void swvi_instances_free(struct instances *instances)
{
    swvi_rows_free(&instances->groups);
    free_seen(instances);
}

void swvi_instances_forget(struct instances *instances)
{
    free_seen(instances);
    begin_seen(instances, instances->groups.error);
}

/*
 * An instance with no name yet needs a group of its own, so that a name which it gets later is lent
 * to its own samples alone. Returns 0 if the digest has used up such groups.
 */
static uint32_t add_nameless_group(struct instances *instances, uint64_t definition)
{
    uint32_t next = instances->groups.count;
    for (uint32_t serial = 1; serial <= MAX_NAMELESS; serial++)
        if (swvi_rows_intern(&instances->groups, &(struct group){definition, 0, serial}) == next)
            return next;
    return 0;
}

uint32_t swvi_instances_group(struct instances *instances, uint64_t definition, uint32_t instance,
                              uint32_t name)
{
    int *error = instances->groups.error;
    /* Nothing says when an instance dies, so all are forgotten once they far outnumber the groups.
     */
    if (instances->seen.count > SPARE_SEEN + 2 * instances->groups.count)
        swvi_instances_forget(instances);
    if (*error)
        return 0;
    uint32_t seen = swvi_rows_intern(&instances->seen, (uint64_t[]){definition, instance});
    swvi_rows_add(&instances->group_of, seen, 0);
    if (*error)
        return 0;
    uint64_t *group = ROW_AT(&instances->group_of, uint64_t, seen);
    if (*group)
        return (uint32_t)*group;
    if (!name)
        *group = add_nameless_group(instances, definition);
    if (*group)
        return (uint32_t)*group;
    /* The group that has no name and no serial never gets a name: an instance leaves it for one. */
    uint32_t shared = swvi_rows_intern(&instances->groups, &(struct group){definition, name, 0});
    *group = name ? shared : 0;
    return shared;
}
