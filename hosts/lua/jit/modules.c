#include "hosts/lua/jit/modules.h"

#include "base/util.h"
#include "hosts/lua/jit/finder.h"
#include "hosts/lua/jit/tables.h"
#include "hosts/lua/ranking.h"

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

static uintptr_t registry_of(const struct lj_reader *reader, uintptr_t global)
{
    return lj_object(lj_registry(reader, global), LJ_TABLE);
}

/*
 * package.loaded, as the registry has it, since a host may replace the globals. A trail's steps are
 * the numbers of nodes, and this is the first.
 */
static NOINLINE uintptr_t loaded_modules(const struct lj_naming *naming, struct swvi_trail *trail)
{
    uintptr_t registry = registry_of(naming->reader, naming->global);
    uintptr_t loaded = swvi_lj_member(naming->reader, registry, "_LOADED");
    struct lj_node node;
    for (size_t i = 0; loaded && swvi_lj_read_node(naming->reader, registry, i, &node); i++) {
        if (node.value == lj_tagged(loaded, LJ_TABLE)) {
            *trail = swvi_trail_add(*trail, i);
            return loaded;
        }
    }
    return 0;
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
            swv_walk_read_wild(search->reader->walk, &id,
                               closure + LJ_OFFSET(search->reader, closure, id), sizeof id) &&
            id == LJ_ID_LUA)
            return SWVI_RANK_LUA_MODULE;
    }
    return SWVI_RANK_C_MODULE;
}

/* `table` is the module that holds the function, if `rank` is SWVI_RANK_C_MODULE. */
static void offer(struct module_search *search, const struct swvi_name *name, uintptr_t table,
                  enum swvi_rank rank, struct swvi_trail trail)
{
    if (search->unchecked && search->unchecked != table) {
        search->best.rank = module_rank(search, search->unchecked);
        search->unchecked = 0;
    }
    if (rank == SWVI_RANK_C_MODULE && search->best.rank == SWVI_RANK_NONE)
        search->unchecked = table;
    else if (rank == SWVI_RANK_C_MODULE && !search->unchecked)
        rank = module_rank(search, table);
    swvi_name_offer(&search->best, name, rank, trail);
}

/*
 * Spells "module.field", or "field" for a global. With no field, the module is the function.
 * Returns the name's rank, or SWVI_RANK_NONE if it cannot be read.
 */
static enum swvi_rank spell(const struct lj_reader *reader, const struct lj_node *module,
                            const struct lj_node *field, struct swvi_name *name)
{
    name->text[0] = '\0';
    if (!swvi_lj_append_string(reader, name->text, lj_object(module->key, LJ_STRING)))
        return SWVI_RANK_NONE;
    if (!field)
        return SWVI_RANK_LUA_MODULE;
    enum swvi_rank rank = SWVI_RANK_GLOBAL;
    if (strcmp(name->text, "_G") == 0)
        name->text[0] = '\0';
    else
        rank = swvi_name_as_prefix(name, SWVI_RANK_C_MODULE);
    return swvi_lj_append_string(reader, name->text, lj_object(field->key, LJ_STRING))
               ? rank
               : SWVI_RANK_NONE;
}

static NOINLINE void offer_member(struct module_search *search, const struct lj_node *module,
                                  const struct lj_node *field, struct swvi_trail trail)
{
    struct swvi_name name = {{0}};
    struct lj_reader unsure = lj_unsure(search->reader);
    enum swvi_rank rank = spell(&unsure, module, field, &name);
    if (rank != SWVI_RANK_NONE)
        offer(search, &name, rank == SWVI_RANK_C_MODULE ? lj_object(module->value, LJ_TABLE) : 0,
              rank, trail);
}

static void search_module(struct module_search *search, const struct lj_node *module,
                          struct swvi_trail trail)
{
    uint64_t function = lj_tagged(search->wanted->closure, LJ_FUNCTION);
    if (module->value == function)
        offer_member(search, module, NULL, trail);
    struct lj_nodes nodes;
    swvi_lj_open_nodes(search->reader, lj_object(module->value, LJ_TABLE), &nodes);
    search->budget -= (int)nodes.left;
    const struct lj_node *node;
    for (size_t i = 0; (node = swvi_lj_next_node(search->reader, &nodes)); i++)
        if (node->value == function)
            offer_member(search, module, node, swvi_trail_add(trail, i));
}

static struct module_search begin_search(const struct lj_naming *naming, struct swvi_name *name)
{
    return (struct module_search){.reader = naming->reader,
                                  .wanted = &naming->frame->function,
                                  .best = {.name = name, .rank = SWVI_RANK_NONE},
                                  .budget = LJ_MAX_NODES_SEARCHED};
}

static NOINLINE struct swvi_trail search_modules(const struct lj_naming *naming,
                                                 struct swvi_name *name)
{
    name->text[0] = '\0';
    struct module_search search = begin_search(naming, name);
    struct swvi_trail trail = {0};
    struct lj_nodes modules;
    swvi_lj_open_nodes(naming->reader, loaded_modules(naming, &trail), &modules);
    const struct lj_node *module;
    for (size_t i = 0; search.budget > 0 && (module = swvi_lj_next_node(naming->reader, &modules));
         i++)
        search_module(&search, module, swvi_trail_add(trail, i));
    return search.best.trail;
}

/* A memo depends on what this reads, and not on all that the search has read. */
static NOINLINE bool follow(const struct lj_naming *naming, const struct swvi_trail *trail,
                            struct swvi_name *name)
{
    struct lj_reader exact = lj_exact(naming->reader);
    struct lj_node nodes[3];
    uintptr_t table = registry_of(&exact, naming->global);
    if (trail->length < 2 || trail->length > ARRAY_LENGTH(nodes))
        return false;
    for (size_t i = 0; i < trail->length; i++) {
        if (!swvi_lj_read_node(&exact, table, trail->steps[i], &nodes[i]))
            return false;
        table = lj_object(nodes[i].value, LJ_TABLE);
    }
    /* A key whose value is live is live too. */
    return nodes[trail->length - 1].value ==
               lj_tagged(naming->frame->function.closure, LJ_FUNCTION) &&
           spell(&exact, &nodes[1], trail->length == 3 ? &nodes[2] : NULL, name) != SWVI_RANK_NONE;
}

const char *swvi_lj_name_in_modules(const struct lj_naming *naming, uint64_t kin,
                                    struct swvi_name *text)
{
    return swvi_lj_find_name(naming, (struct lj_finder){search_modules, follow},
                             swvi_memo_detail(LJ_MEMO_MODULE, naming->global), kin, text);
}
