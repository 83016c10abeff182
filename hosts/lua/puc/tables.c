/*
 * Names a function by the table that offers it: `string.gsub`, `cjson.decode`, `file:write`.
 * An entry may be half written, or not yet cleared, so whatever it points to is read as garbage.
 */
#include "base/util.h"
#include "hosts/lua/puc/names.h"

/* A larger table holds data and is no module. One search reads no more than MAX_NODES in all. */
#define MAX_LOG_SIZE 12
#define MAX_NODES 16384

/* Many tables may hold one function. The lowest rank wins, and then the shortest name. */
enum rank {
    RANK_STANDARD,
    RANK_C_MODULE,
    RANK_GLOBAL,
    RANK_LUA_MODULE,
    RANK_METATABLE,
    RANK_NONE
};

struct hunt {
    const struct reader *reader;
    const struct function *wanted;
    struct swvi_name *name;
    enum rank rank;
    int budget;
    bool saw_body;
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
        if ((bytes[node->key_tag] & TAG_MASK) == TAG_STRING && entries->value.tag & 0xf)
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

static bool is_listed(const char *text, const char (*list)[16], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(text, list[i]) == 0)
            return true;
    return false;
}

/* `owner` is the key of the table that holds `key`, or 0. */
static void offer(struct hunt *hunt, uintptr_t owner, uintptr_t key, enum rank rank)
{
    static const char standard[][16] = {"coroutine", "debug",  "io",    "math", "os",
                                        "package",   "string", "table", "utf8"};
    static const char obsolete[][16] = {"math.atan2", "math.mod", "string.gfind"};
    struct swvi_name name = {{0}};
    if (swvi_puc_append_string(hunt->reader, &name, owner)) {
        if (is_listed(name.text, standard, ARRAY_LENGTH(standard)))
            rank = RANK_STANDARD;
        if (strcmp(name.text, "FILE*") == 0)
            name = (struct swvi_name){"file"};
        swvi_puc_append(&name, rank == RANK_METATABLE ? ":" : ".");
    }
    if (!swvi_puc_append_string(hunt->reader, &name, key))
        return;
    if (is_listed(name.text, obsolete, ARRAY_LENGTH(obsolete)))
        rank = RANK_C_MODULE;
    size_t length = strlen(name.text), best = strlen(hunt->name->text);
    if (rank != hunt->rank ? rank < hunt->rank
        : length != best   ? length < best
                           : strcmp(name.text, hunt->name->text) < 0) {
        *hunt->name = name;
        hunt->rank = rank;
    }
}

/* Sets *is_lua if the value is a Lua function. Looking for one of those takes no read. */
static bool is_wanted(struct hunt *hunt, struct value value, bool *is_lua)
{
    const struct function *wanted = hunt->wanted;
    struct function function;
    if (!wanted->is_c)
        return *is_lua = value.tag == TAG_CLOSURE && value.bits == wanted->closure;
    *is_lua = value.tag == TAG_CLOSURE && !hunt->reader->layout->closure.is_c;
    if (*is_lua || !swvi_puc_function(hunt->reader, value, true, &function))
        return false;
    *is_lua = !function.is_c;
    if (function.body != wanted->body)
        return false;
    hunt->saw_body = true;
    return !wanted->upvalue_count || function.closure == wanted->closure;
}

/* A table with Lua functions in it is a Lua module, whose C functions are borrowed. */
static void search_table(struct hunt *hunt, uintptr_t table, uintptr_t owner, enum rank rank)
{
    uintptr_t found[4];
    size_t count = 0;
    struct entries entries = open_table(hunt->reader, table);
    while (next_entry(hunt->reader, &entries, &hunt->budget)) {
        bool is_lua;
        if (is_wanted(hunt, entries.value, &is_lua) && count < ARRAY_LENGTH(found))
            found[count++] = entries.key;
        if (is_lua && rank == RANK_C_MODULE)
            rank = RANK_LUA_MODULE;
    }
    while (count)
        offer(hunt, owner, found[--count], rank);
}

/* Searches each table in `table`, but for the two that hold all others. */
static void search_members(struct hunt *hunt, uintptr_t table, const uintptr_t roots[2],
                           enum rank rank)
{
    struct entries entries = open_table(hunt->reader, table);
    while (hunt->rank != RANK_STANDARD && next_entry(hunt->reader, &entries, &hunt->budget)) {
        uintptr_t member = entries.value.bits;
        if (entries.value.tag != TAG_TABLE || member == roots[0] || member == roots[1])
            continue;
        search_table(hunt, member, entries.key, rank);
        if (rank == RANK_METATABLE && hunt->budget > 0)
            search_table(hunt, table_field(hunt->reader, member, "__index"), entries.key, rank);
    }
}

bool swvi_puc_name_in_tables(const struct naming *naming, struct swvi_name *name)
{
    const struct reader *reader = naming->reader;
    *name = (struct swvi_name){{0}};
    if (!reader->build->registry)
        return false;
    struct hunt hunt = {reader, naming->function, name, RANK_NONE, MAX_NODES, false};
    uintptr_t registry = peek_word(reader, naming->thread->global + reader->build->registry);
    uintptr_t loaded = table_field(reader, registry, "_LOADED");
    uintptr_t globals = table_field(reader, loaded, "_G");
    const uintptr_t roots[] = {loaded, globals};
    search_table(&hunt, globals, 0, RANK_GLOBAL);
    search_table(&hunt, loaded, 0, RANK_LUA_MODULE);
    search_members(&hunt, loaded, roots, RANK_C_MODULE);
    if (hunt.rank > RANK_C_MODULE)
        search_members(&hunt, globals, roots, RANK_C_MODULE);
    if (hunt.rank == RANK_NONE)
        search_members(&hunt, registry, roots, RANK_METATABLE);
    return hunt.saw_body;
}
