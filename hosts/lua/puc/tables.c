/* An entry may be half written, or not yet cleared, so whatever it points to may be garbage. */
#include "hosts/lua/puc/tables.h"

#include "base/util.h"
#include "hosts/lua/ranking.h"

/*
 * A table of more than 2^MAX_LOG_SIZE nodes is taken to be data rather than a module, and is
 * skipped. One search reads no more than MAX_NODES in all.
 */
#define MAX_LOG_SIZE 12
#define MAX_NODES 16384

struct table_search {
    const struct reader *reader;
    const struct function *wanted;
    struct swvi_best_name best;
    int budget;    /* entries that may still be read */
    bool saw_body; /* some C function has the same code as the wanted one */
};

/* The entries of a table that have string keys. */
struct entries {
    uintptr_t node, end;
    uintptr_t key;
    struct value value;
};

static struct entries open_table(const struct reader *reader, uintptr_t table)
{
    const struct build *build = reader->build;
    uint8_t bytes[48];
    if (!table || !swv_walk_read_wild(reader->walk, bytes, table, sizeof bytes) ||
        bytes[TAG_OFFSET] != TAG_TABLE || bytes[build->table_log_size] > MAX_LOG_SIZE)
        return (struct entries){0};
    uintptr_t nodes = word_at(bytes, build->table_nodes);
    size_t size = (size_t)reader->layout->node.size << bytes[build->table_log_size];
    return (struct entries){.node = nodes, .end = nodes + size};
}

static bool next_entry(const struct reader *reader, struct entries *entries, int *budget)
{
    const __typeof__(reader->layout->node) *node = &reader->layout->node;
    uint8_t bytes[40];
    while (entries->node < entries->end && --*budget > 0 &&
           peek(reader, bytes, entries->node, node->size)) {
        entries->node += node->size;
        entries->key = word_at(bytes, node->key);
        entries->value = (struct value){word_at(bytes, 0), bytes[TAG_OFFSET] & TAG_MASK};
        /* The key of an empty entry may have been collected. */
        if (is_string_tag(bytes[node->key_tag] & TAG_MASK) && entries->value.tag & 0xf)
            return true;
    }
    return false;
}

static bool key_is(const struct reader *reader, uintptr_t key, const char *text)
{
    struct string string;
    char bytes[16];
    return swvi_puc_string(reader, key, true, &string) && string.length == strlen(text) &&
           string.length <= sizeof bytes && peek(reader, bytes, string.text, string.length) &&
           memcmp(bytes, text, string.length) == 0;
}

struct value swvi_puc_field(const struct reader *reader, uintptr_t table, const char *key)
{
    int budget = MAX_NODES;
    for (struct entries entries = open_table(reader, table); next_entry(reader, &entries, &budget);)
        if (key_is(reader, entries.key, key))
            return entries.value;
    return (struct value){0};
}

static uintptr_t table_field(const struct reader *reader, uintptr_t table, const char *key)
{
    struct value value = swvi_puc_field(reader, table, key);
    return value.tag == TAG_TABLE ? value.bits : 0;
}

/* `owner` is the key of the table that holds `key`, or 0. */
static void offer(struct table_search *search, uintptr_t owner, uintptr_t key, enum swvi_rank rank)
{
    struct swvi_name name = {{0}};
    if (swvi_puc_append_string(search->reader, &name, owner))
        rank = swvi_name_as_prefix(&name, rank);
    if (swvi_puc_append_string(search->reader, &name, key))
        swvi_name_offer(&search->best, &name, rank);
}

/*
 * Also sets *is_lua if the value is a Lua function. If the wanted function is a Lua function,
 * addresses are compared, and no memory is read.
 */
static bool is_wanted(struct table_search *search, struct value value, bool *is_lua)
{
    const struct function *wanted = search->wanted;
    struct function function;
    if (!wanted->is_c)
        return *is_lua = value.tag == TAG_CLOSURE && value.bits == wanted->closure;
    *is_lua = value.tag == TAG_CLOSURE && !search->reader->layout->closure.is_c;
    if (*is_lua || !swvi_puc_function(search->reader, value, true, &function))
        return false;
    *is_lua = !function.is_c;
    if (function.body != wanted->body)
        return false;
    search->saw_body = true;
    return !wanted->upvalue_count || function.closure == wanted->closure;
}

/* A module that turns out to hold a Lua function is ranked as a Lua module. */
static void search_table(struct table_search *search, uintptr_t table, uintptr_t owner,
                         enum swvi_rank rank)
{
    uintptr_t found[4];
    size_t count = 0;
    struct entries entries = open_table(search->reader, table);
    while (next_entry(search->reader, &entries, &search->budget)) {
        bool is_lua;
        if (is_wanted(search, entries.value, &is_lua) && count < ARRAY_LENGTH(found))
            found[count++] = entries.key;
        if (is_lua && rank == SWVI_RANK_C_MODULE)
            rank = SWVI_RANK_LUA_MODULE;
    }
    while (count)
        offer(search, owner, found[--count], rank);
}

/* Searches each table in `table`, except the `roots`: package.loaded and the globals. */
static void search_members(struct table_search *search, uintptr_t table, const uintptr_t roots[2],
                           enum swvi_rank rank)
{
    struct entries entries = open_table(search->reader, table);
    while (search->best.rank != SWVI_RANK_STANDARD &&
           next_entry(search->reader, &entries, &search->budget)) {
        uintptr_t member = entries.value.bits;
        if (entries.value.tag != TAG_TABLE || member == roots[0] || member == roots[1])
            continue;
        search_table(search, member, entries.key, rank);
        if (rank == SWVI_RANK_METATABLE && search->budget > 0)
            search_table(search, table_field(search->reader, member, "__index"), entries.key, rank);
    }
}

bool swvi_puc_name_in_tables(const struct naming *naming, struct swvi_name *name)
{
    const struct reader *reader = naming->reader;
    *name = (struct swvi_name){{0}};
    if (!reader->build->registry)
        return false;
    struct table_search search = {
        reader, naming->function, {name, SWVI_RANK_NONE}, MAX_NODES, false};
    uintptr_t registry = peek_word(reader, naming->thread->global + reader->build->registry);
    uintptr_t loaded = table_field(reader, registry, "_LOADED");
    uintptr_t globals = table_field(reader, loaded, "_G");
    const uintptr_t roots[] = {loaded, globals};
    search_table(&search, globals, 0, SWVI_RANK_GLOBAL);
    search_table(&search, loaded, 0, SWVI_RANK_LUA_MODULE);
    search_members(&search, loaded, roots, SWVI_RANK_C_MODULE);
    if (search.best.rank > SWVI_RANK_C_MODULE)
        search_members(&search, globals, roots, SWVI_RANK_C_MODULE);
    if (search.best.rank == SWVI_RANK_NONE)
        search_members(&search, registry, roots, SWVI_RANK_METATABLE);
    return search.saw_body;
}
