/* A trail's steps are a slot's depth, a number for table_in, and the number of a node. */
#include "hosts/lua/jit/nearby.h"

#include "hosts/lua/jit/tables.h"
#include "hosts/lua/ranking.h"

#define UPVALUE_POINTER 32

struct subject {
    const struct lj_reader *reader;
    const struct lj_frame *frame;
    uint64_t closure; /* as a value */
};

/*
 * The value `depth` slots under the function's own, which the collector keeps alive. Returns false
 * at the stack's first slot, which holds its thread. An inlined frame has no slots but its own.
 */
static bool value_under(const struct subject *subject, size_t depth, uint64_t *value)
{
    uintptr_t slot = subject->frame->base - (depth + 2) * LJ_SLOT;
    struct lj_thread thread;
    *value = subject->closure;
    if (depth &&
        (!subject->frame->base || !lj_read_slots(subject->reader, value, slot, sizeof *value)))
        return false;
    return !swvi_lj_read_thread(subject->reader, lj_object(*value, LJ_THREAD), &thread) ||
           thread.stack != slot;
}

static size_t count_upvalues(const struct lj_reader *reader, uint64_t value)
{
    struct lj_closure closure;
    uintptr_t at = lj_object(value, LJ_FUNCTION);
    return at && lj_read(reader, &closure, at, sizeof closure) && closure.id == LJ_ID_LUA
               ? closure.upvalue_count
               : 0;
}

/* The table that a value is, if `number` is 0, or else that its upvalue `number` - 1 holds; or 0.
 */
static uintptr_t table_in(const struct lj_reader *reader, uint64_t value, size_t number)
{
    if (number) {
        uintptr_t cells = lj_object(value, LJ_FUNCTION) + sizeof(struct lj_closure);
        uintptr_t cell = lj_word(reader, cells + (number - 1) * sizeof cell);
        value = lj_slot(reader, lj_word(reader, cell + UPVALUE_POINTER));
    }
    return lj_object(value, LJ_TABLE);
}

/* Returns the number of nodes that it read. */
static size_t search_table(const struct subject *subject, uintptr_t table, struct swvi_trail trail,
                           struct swvi_best_name *best)
{
    struct lj_nodes nodes;
    struct swvi_name name;
    size_t count = 0;
    swvi_lj_open_nodes(subject->reader, table, &nodes);
    for (const struct lj_node *node; (node = swvi_lj_next_node(subject->reader, &nodes)); count++)
        if (node->value == subject->closure &&
            swvi_lj_read_key(subject->reader, node, name.text, sizeof name.text))
            swvi_name_offer(best, &name, SWVI_RANK_LUA_MODULE, swvi_trail_add(trail, count));
    return count;
}

static struct swvi_trail search(const void *user, struct swvi_name *name)
{
    const struct subject *subject = user;
    struct swvi_best_name best = {.name = name, .rank = SWVI_RANK_NONE};
    uint64_t value;
    size_t read = 0;
    for (size_t depth = 0;
         depth < SWVI_NEARBY_SLOTS && !best.trail.length && value_under(subject, depth, &value);
         depth++) {
        size_t count = count_upvalues(subject->reader, value);
        for (size_t i = 0; i <= count && read < LJ_MAX_NODES_SEARCHED; i++) {
            struct swvi_trail trail = {.length = 2, .steps = {(uint16_t)depth, (uint16_t)i}};
            read += search_table(subject, table_in(subject->reader, value, i), trail, &best);
        }
    }
    return best.trail;
}

static bool follow(const void *user, const struct swvi_trail *trail, struct swvi_name *name)
{
    const struct subject *subject = user;
    const struct lj_reader *reader = subject->reader;
    uint64_t value;
    struct lj_node node;
    for (size_t depth = 0; depth <= trail->steps[0]; depth++)
        if (!value_under(subject, depth, &value))
            return false;
    return trail->steps[1] <= count_upvalues(reader, value) &&
           swvi_lj_read_node(reader, table_in(reader, value, trail->steps[1]), trail->steps[2],
                             &node) &&
           node.value == subject->closure &&
           swvi_lj_read_key(reader, &node, name->text, sizeof name->text);
}

bool swvi_lj_name_nearby(const struct lj_reader *reader, const struct lj_frame *frame, uint64_t kin,
                         struct swvi_name *name)
{
    uintptr_t closure = frame->function.closure;
    return closure && !reader->moving &&
           swvi_name_find((struct swvi_finder){search, follow},
                          &(struct subject){reader, frame, lj_tagged(closure, LJ_FUNCTION)}, kin,
                          closure, name);
}
