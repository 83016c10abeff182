/* A trail's steps are a slot's depth, a number for table_in, and the number of a node. */
#include "hosts/lua/jit/nearby.h"

#include "hosts/lua/jit/finder.h"
#include "hosts/lua/jit/tables.h"

static uint64_t wanted(const struct lj_naming *naming)
{
    return lj_tagged(naming->frame->function.closure, LJ_FUNCTION);
}

/*
 * The value `depth` slots under the function's own, which the collector keeps alive. Returns false
 * at the stack's first slot, which holds its thread. An inlined frame has no slots but its own.
 */
static bool value_under(const struct lj_naming *naming, size_t depth, uint64_t *value)
{
    uintptr_t base = naming->frame->base;
    *value = wanted(naming);
    if (!depth)
        return true;
    size_t under = depth + lj_frame_slots(naming->reader);
    if (!base || base - depth * LJ_SLOT <= naming->bottom ||
        !lj_read(naming->reader, value, base - under * LJ_SLOT, sizeof *value))
        return false;
    /* In a narrow build, a caller's function lies untagged beside its link. */
    struct lj_reader unsure = lj_unsure(naming->reader);
    bool is_frame = lj_is_narrow(&unsure) && *value >> 32 <= INT32_MAX &&
                    lj_type_of(&unsure, (uint32_t)*value) == LJ_FUNCTION;
    *value = is_frame ? lj_tagged((uint32_t)*value, LJ_FUNCTION) : lj_value(naming->reader, *value);
    return true;
}

static size_t count_upvalues(const struct lj_reader *reader, uint64_t value)
{
    struct lj_closure closure;
    uintptr_t at = lj_object(value, LJ_FUNCTION);
    return lj_read_closure_header(reader, at, &closure) && closure.id == LJ_ID_LUA
               ? closure.upvalue_count
               : 0;
}

/* The table that a value is, if `number` is 0, or else that its upvalue `number` - 1 holds; or 0.
 */
static uintptr_t table_in(const struct lj_reader *reader, uint64_t value, size_t number)
{
    if (number)
        value = swvi_lj_upvalue(reader, lj_object(value, LJ_FUNCTION), number - 1);
    return lj_object(value, LJ_TABLE);
}

/* Returns the number of nodes that it read. */
static size_t search_table(const struct lj_naming *naming, uintptr_t table, struct swvi_trail trail,
                           struct swvi_best_name *best)
{
    struct lj_nodes nodes;
    struct swvi_name name;
    size_t count = 0;
    swvi_lj_open_nodes(naming->reader, table, &nodes);
    for (const struct lj_node *node; (node = swvi_lj_next_node(naming->reader, &nodes)); count++)
        if (node->value == wanted(naming) &&
            swvi_lj_read_key(naming->reader, node, name.text, sizeof name.text))
            swvi_name_offer(best, &name, SWVI_RANK_LUA_MODULE, swvi_trail_add(trail, count));
    return count;
}

static struct swvi_trail search(const struct lj_naming *naming, struct swvi_name *name)
{
    name->text[0] = '\0';
    struct swvi_best_name best = {.name = name, .rank = SWVI_RANK_NONE};
    uint64_t value;
    size_t read = 0;
    for (size_t depth = 0;
         depth < SWVI_NEARBY_SLOTS && !best.trail.length && value_under(naming, depth, &value);
         depth++) {
        size_t count = count_upvalues(naming->reader, value);
        for (size_t i = 0; i <= count && read < LJ_MAX_NODES_SEARCHED; i++) {
            struct swvi_trail trail = {.length = 2, .steps = {(uint16_t)depth, (uint16_t)i}};
            read += search_table(naming, table_in(naming->reader, value, i), trail, &best);
        }
    }
    return best.trail;
}

static bool follow(const struct lj_naming *naming, const struct swvi_trail *trail,
                   struct swvi_name *name)
{
    struct lj_reader exact = lj_exact(naming->reader);
    uint64_t value;
    struct lj_node node;
    return value_under(naming, trail->steps[0], &value) &&
           trail->steps[1] <= count_upvalues(&exact, value) &&
           swvi_lj_read_node(&exact, table_in(&exact, value, trail->steps[1]), trail->steps[2],
                             &node) &&
           node.value == wanted(naming) &&
           swvi_lj_read_key(&exact, &node, name->text, sizeof name->text);
}

const char *swvi_lj_name_nearby(const struct lj_naming *naming, uint64_t kin,
                                struct swvi_name *text)
{
    if (naming->reader->moving)
        return NULL;
    uint64_t place = swvi_hash(swvi_hash(0, naming->bottom), naming->frame->base);
    return swvi_lj_find_name(naming, (struct lj_finder){search, follow},
                             swvi_memo_detail(LJ_MEMO_NEARBY, place), kin, text);
}
