/*
 * Chooses one name for a function that several tables hold. Tables are in a different order in
 * every run, so the choice never depends on the order in which names are offered. Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_RANKING_H
#define SWV_HOSTS_LUA_RANKING_H

#include "hosts/lua/name.h"

/* Where a name was found. Each finder gives the fields a meaning of its own. */
struct swvi_trail {
    uint8_t length; /* 0 for no trail */
    uint8_t owner, rank, unused;
    uint16_t steps[4];
};

static inline struct swvi_trail swvi_trail_add(struct swvi_trail trail, size_t step)
{
    trail.steps[trail.length++] = (uint16_t)step;
    return trail;
}

/* How far under a stripped function its stack is searched for a table that holds it. */
#define SWVI_NEARBY_SLOTS 48

/* What kind of table a name was found in, best first. */
enum swvi_rank {
    SWVI_RANK_STANDARD,
    SWVI_RANK_C_MODULE,
    SWVI_RANK_GLOBAL,
    SWVI_RANK_LUA_MODULE, /* holds Lua functions, so its C functions likely come from elsewhere */
    SWVI_RANK_METATABLE,
    SWVI_RANK_NONE
};

/* The best name so far. It begins as an empty name, with SWVI_RANK_NONE. */
struct swvi_best_name {
    struct swvi_name *name;
    enum swvi_rank rank;
    struct swvi_trail trail;
};

/*
 * Turns a table's name into the prefix of its members' names: "cjson." or "file:". Returns the
 * table's rank, which is `rank` unless the table is one of the standard libraries.
 */
enum swvi_rank swvi_name_as_prefix(struct swvi_name *table, enum swvi_rank rank);

/* The better rank wins, then the shorter name, then the first in byte order. */
void swvi_name_offer(struct swvi_best_name *best, const struct swvi_name *name, enum swvi_rank rank,
                     struct swvi_trail trail);

#endif
