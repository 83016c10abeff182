#include "hosts/lua/jit/modules.h"

#include "base/util.h"
#include "hosts/lua/jit/tables.h"
#include "hosts/lua/ranking.h"

#define MAX_NODES_SEARCHED (4 * LJ_MAX_NODES)

/*
 * Telling a C module from a Lua one takes a read of each of its functions, and matters only when a
 * second table has the wanted function. Until then, the first module is taken for a C module.
 */
struct module_search {
    const struct lj_reader *reader;
    const struct lj_function *wanted;
    struct swvi_best_name best;
    int budget;          /* nodes that may still be read */
    uintptr_t unchecked; /* that first module, or 0 */
};

/* package.loaded, as the registry has it, since a host may replace the globals. */
static uintptr_t loaded_modules(const struct lj_reader *reader, uintptr_t global)
{
    uint64_t registry = lj_word(reader, global + reader->vm->build.registry);
    return swvi_lj_member(reader, lj_object(registry, LJ_TABLE), "_LOADED");
}

static NOINLINE enum swvi_rank module_rank(const struct module_search *search, uintptr_t table)
{
    if (search->wanted->id == LJ_ID_LUA)
        return SWVI_RANK_LUA_MODULE;
    struct lj_nodes nodes;
    swvi_lj_open_nodes(search->reader, table, &nodes);
    for (const struct lj_node *node; (node = swvi_lj_next_node(search->reader, &nodes));) {
        uintptr_t closure = lj_object(node->value, LJ_FUNCTION);
        uint8_t id;
        if (closure &&
            swv_walk_read_wild(search->reader->walk, &id, closure + offsetof(struct lj_closure, id),
                               sizeof id) &&
            id == LJ_ID_LUA)
            return SWVI_RANK_LUA_MODULE;
    }
    return SWVI_RANK_C_MODULE;
}

/* `table` is the module that holds the function, if `rank` is SWVI_RANK_C_MODULE. */
static void offer(struct module_search *search, const struct swvi_name *name, uintptr_t table,
                  enum swvi_rank rank)
{
    if (search->unchecked && search->unchecked != table) {
        search->best.rank = module_rank(search, search->unchecked);
        search->unchecked = 0;
    }
    if (rank == SWVI_RANK_C_MODULE && search->best.rank == SWVI_RANK_NONE)
        search->unchecked = table;
    else if (rank == SWVI_RANK_C_MODULE && !search->unchecked)
        rank = module_rank(search, table);
    swvi_name_offer(&search->best, name, rank);
}

/* Offers "module.field", or "field" for a global. With no field, the module is the function. */
static NOINLINE void offer_member(struct module_search *search, const struct lj_node *module,
                                  const struct lj_node *field)
{
    struct swvi_name name = {{0}};
    if (!swvi_lj_read_key(search->reader, module, name.text, sizeof name.text))
        return;
    if (!field) {
        offer(search, &name, 0, SWVI_RANK_LUA_MODULE);
        return;
    }
    enum swvi_rank rank = SWVI_RANK_GLOBAL;
    if (strcmp(name.text, "_G") == 0)
        name.text[0] = '\0';
    else
        rank = swvi_name_as_prefix(&name, SWVI_RANK_C_MODULE);
    size_t used = strlen(name.text), room = sizeof name.text - used;
    if (room > 1 && swvi_lj_read_key(search->reader, field, name.text + used, room))
        offer(search, &name, rank == SWVI_RANK_C_MODULE ? lj_object(module->value, LJ_TABLE) : 0,
              rank);
}

static void search_module(struct module_search *search, const struct lj_node *module)
{
    uint64_t function = lj_tagged(search->wanted->closure, LJ_FUNCTION);
    if (module->value == function)
        offer_member(search, module, NULL);
    struct lj_nodes nodes;
    swvi_lj_open_nodes(search->reader, lj_object(module->value, LJ_TABLE), &nodes);
    search->budget -= (int)nodes.left;
    for (const struct lj_node *node; (node = swvi_lj_next_node(search->reader, &nodes));)
        if (node->value == function)
            offer_member(search, module, node);
}

void swvi_lj_name_in_modules(const struct lj_reader *reader, uintptr_t global,
                             const struct lj_function *function, struct swvi_name *name)
{
    *name = (struct swvi_name){{0}};
    struct module_search search = {reader, function, {name, SWVI_RANK_NONE}, MAX_NODES_SEARCHED, 0};
    struct lj_nodes modules;
    swvi_lj_open_nodes(reader, loaded_modules(reader, global), &modules);
    for (const struct lj_node *module;
         search.budget > 0 && (module = swvi_lj_next_node(reader, &modules));)
        search_module(&search, module);
}
