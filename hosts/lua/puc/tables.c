/* An entry may be half written, or not yet cleared, so whatever it points to may be garbage. */
#include "hosts/lua/puc/tables.h"

#include "base/util.h"
#include "hosts/lua/failures.h"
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

/*
 * A table, and how it was reached. The trail's steps are the numbers of nodes. Its `owner` is the
 * step, counted from 1, whose key begins the names of the table's members.
 */
struct table {
    uintptr_t at;
    uintptr_t owner; /* that key, or 0 */
    struct swvi_trail trail;
};

/* The entries of a table that have string keys. */
struct entries {
    uintptr_t node, end;
    size_t passed; /* nodes, the current one included */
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

/* For a table that a search has just been through. A memo may depend on all that this reads. */
static struct entries reopen_table(const struct reader *reader, uintptr_t table)
{
    const struct build *build = reader->build;
    unsigned log_size = table ? peek_byte(reader, table + build->table_log_size) : UINT8_MAX;
    if (log_size > MAX_LOG_SIZE || peek_byte(reader, table + TAG_OFFSET) != TAG_TABLE)
        return (struct entries){0};
    uintptr_t nodes = peek_word(reader, table + build->table_nodes);
    return (struct entries){.node = nodes,
                            .end = nodes + ((size_t)reader->layout->node.size << log_size)};
}

static bool next_entry(const struct reader *reader, struct entries *entries, int *budget)
{
    const __typeof__(reader->layout->node) *node = &reader->layout->node;
    uint8_t bytes[40];
    while (entries->node < entries->end && --*budget > 0 &&
           peek(reader, bytes, entries->node, node->size)) {
        entries->node += node->size;
        entries->passed++;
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

/* Moves to the entry with this key. */
static bool seek(const struct reader *reader, struct entries *entries, const char *key)
{
    for (int budget = MAX_NODES; next_entry(reader, entries, &budget);)
        if (key_is(reader, entries->key, key))
            return true;
    return false;
}

struct value swvi_puc_field(const struct reader *reader, uintptr_t table, const char *key)
{
    struct entries entries = open_table(reader, table);
    return seek(reader, &entries, key) ? entries.value : (struct value){0};
}

static struct table table_field(const struct reader *reader, const struct table *table,
                                const char *key)
{
    struct entries entries = open_table(reader, table->at);
    if (!seek(reader, &entries, key) || entries.value.tag != TAG_TABLE)
        return (struct table){0};
    return (struct table){entries.value.bits, table->owner,
                          swvi_trail_add(table->trail, entries.passed - 1)};
}

/* Moves to the entry in a certain node. */
static bool jump(const struct reader *reader, struct entries *entries, size_t node)
{
    int budget = 2; /* is spent before the node after this one */
    entries->node += node * reader->layout->node.size;
    return next_entry(reader, entries, &budget);
}

/* `owner` is the key of the table that holds `key`, or 0. */
static bool spell(const struct reader *reader, uintptr_t owner, uintptr_t key, enum swvi_rank *rank,
                  struct swvi_name *name)
{
    if (swvi_puc_append_string(reader, name, owner))
        *rank = swvi_name_as_prefix(name, *rank);
    return swvi_puc_append_string(reader, name, key);
}

/* Returns 0 if the node has no string for a key. */
static NOINLINE uintptr_t key_at(const struct reader *reader, uintptr_t table, size_t node)
{
    struct entries entries = open_table(reader, table);
    return jump(reader, &entries, node) ? entries.key : 0;
}

static NOINLINE void offer(struct table_search *search, const struct table *table, size_t node,
                           uintptr_t key, enum swvi_rank rank)
{
    struct swvi_name name = {{0}};
    struct swvi_trail trail = swvi_trail_add(table->trail, node);
    trail.rank = (uint8_t)rank;
    if (spell(search->reader, table->owner, key, &rank, &name))
        swvi_name_offer(&search->best, &name, rank, trail);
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
static void search_table(struct table_search *search, const struct table *table,
                         enum swvi_rank rank)
{
    uint16_t found[4];
    size_t count = 0;
    struct entries entries = open_table(search->reader, table->at);
    while (next_entry(search->reader, &entries, &search->budget)) {
        bool is_lua;
        if (is_wanted(search, entries.value, &is_lua) && count < ARRAY_LENGTH(found))
            found[count++] = (uint16_t)(entries.passed - 1);
        if (is_lua && rank == SWVI_RANK_C_MODULE)
            rank = SWVI_RANK_LUA_MODULE;
    }
    while (count--)
        offer(search, table, found[count], key_at(search->reader, table->at, found[count]), rank);
}

/* Searches each table in `table`, except the `roots`: package.loaded and the globals. */
static void search_members(struct table_search *search, const struct table *table,
                           const uintptr_t roots[2], enum swvi_rank rank)
{
    struct entries entries = open_table(search->reader, table->at);
    while (search->best.rank != SWVI_RANK_STANDARD &&
           next_entry(search->reader, &entries, &search->budget)) {
        struct table member = {entries.value.bits, entries.key,
                               swvi_trail_add(table->trail, entries.passed - 1)};
        if (entries.value.tag != TAG_TABLE || member.at == roots[0] || member.at == roots[1])
            continue;
        member.trail.owner = member.trail.length;
        search_table(search, &member, rank);
        if (rank == SWVI_RANK_METATABLE && search->budget > 0) {
            member = table_field(search->reader, &member, "__index");
            search_table(search, &member, rank);
        }
    }
}

static uintptr_t registry_of(const struct naming *naming)
{
    uint32_t offset = naming->reader->build->registry;
    return offset ? peek_word(naming->reader, naming->thread->global + offset) : 0;
}

static struct table_search begin_search(const struct naming *naming, struct swvi_name *name)
{
    *name = (struct swvi_name){{0}};
    return (struct table_search){.reader = naming->reader,
                                 .wanted = naming->function,
                                 .best = {.name = name, .rank = SWVI_RANK_NONE},
                                 .budget = MAX_NODES};
}

static ALWAYS_INLINE void search_registry(struct table_search *search, const struct naming *naming)
{
    struct table registry = {.at = registry_of(naming)};
    struct table loaded = table_field(search->reader, &registry, "_LOADED");
    struct table globals = table_field(search->reader, &loaded, "_G");
    const uintptr_t roots[] = {loaded.at, globals.at};
    search_table(search, &globals, SWVI_RANK_GLOBAL);
    search_table(search, &loaded, SWVI_RANK_LUA_MODULE);
    search_members(search, &loaded, roots, SWVI_RANK_C_MODULE);
    if (search->best.rank > SWVI_RANK_C_MODULE)
        search_members(search, &globals, roots, SWVI_RANK_C_MODULE);
    if (search->best.rank == SWVI_RANK_NONE)
        search_members(search, &registry, roots, SWVI_RANK_METATABLE);
}

/* Only a C function without upvalues is the same function in whichever closure. */
static uintptr_t address_of(const struct function *function)
{
    return function->is_c && !function->upvalue_count ? function->body : function->closure;
}

static bool is_still_wanted(const struct naming *naming, struct value value)
{
    const struct reader *reader = naming->reader;
    uintptr_t wanted = address_of(naming->function);
    if (value.tag != TAG_LIGHT_FUNCTION && value.tag != TAG_CLOSURE && value.tag != TAG_C_CLOSURE)
        return false;
    if (value.tag == TAG_LIGHT_FUNCTION || wanted == naming->function->closure)
        return value.bits == wanted;
    return peek_word(reader, value.bits + reader->layout->closure.body) == wanted;
}

/*
 * Follows the trail from its step `first`, which is in `table`, and remembers the name that it
 * leads to. The memo thus depends on the trail, and not on all that the search has read.
 */
static bool follow(const struct naming *naming, uintptr_t table, const struct swvi_trail *trail,
                   size_t first, struct found_name *found)
{
    const struct reader *reader = naming->reader;
    struct entries entries = {.value = {table, TAG_TABLE}};
    uintptr_t owner = 0;
    for (size_t i = first; i < trail->length && entries.value.tag == TAG_TABLE; i++) {
        entries = reopen_table(reader, entries.value.bits);
        if (!jump(reader, &entries, trail->steps[i]))
            entries.value.tag = 0;
        if (i + 1 == trail->owner)
            owner = entries.key;
    }
    enum swvi_rank rank = trail->rank;
    found->text.text[0] = '\0';
    if (!is_still_wanted(naming, entries.value) ||
        !spell(reader, owner, entries.key, &rank, &found->text))
        return swv_walk_recall(reader->walk, 0, 0, NULL);
    remember_name(reader, found);
    return true;
}

/*
 * Binding libraries give all their functions the same C code, and tell them apart by upvalues. So a
 * failure counts for all of a C closure's kin only if no table has a closure of that code.
 */
static NOINLINE struct swvi_trail search_from_registry(const struct naming *naming, uint64_t kin,
                                                       struct swvi_name *scratch)
{
    const struct reader *reader = naming->reader;
    const struct function *function = naming->function;
    uint64_t own = swvi_hash(kin, function->closure);
    if (function->is_c && function->upvalue_count)
        own =
            swvi_hash(own, peek_word(reader, function->closure + reader->layout->closure.upvalues));
    if (swvi_failure_stands(reader->walk, kin) || swvi_failure_stands(reader->walk, own))
        return (struct swvi_trail){0};
    struct table_search search = begin_search(naming, scratch);
    search_registry(&search, naming);
    bool failed = !search.best.trail.length;
    swvi_failure_note(kin, failed && !search.saw_body);
    swvi_failure_note(own, failed && search.saw_body);
    return search.best.trail;
}

bool swvi_puc_find_in_tables(const struct naming *naming, uint64_t kin, struct found_name *found)
{
    swv_walk *walk = naming->reader->walk;
    uintptr_t address = address_of(naming->function);
    uint64_t detail = swvi_memo_detail(MEMO_IN_TABLES, naming->thread->global);
    if (swvi_recall_quietly(walk, address, detail, &found->frame))
        return true;
    struct swvi_trail trail = search_from_registry(naming, kin, &found->text);
    return trail.length && (swv_walk_recall(walk, address, detail, &found->frame) ||
                            follow(naming, registry_of(naming), &trail, 0, found));
}

/* The value that lies `depth` slots under the function on its stack, which is live. */
static struct value value_under(const struct naming *naming, size_t depth)
{
    uintptr_t slot = naming->call->slot - depth * SLOT_SIZE;
    struct value value;
    return slot >= naming->thread->stack && slot < naming->thread->stack_end &&
                   swvi_puc_value(naming->reader, slot, &value)
               ? value
               : (struct value){0};
}

static size_t count_upvalues(const struct reader *reader, struct value value)
{
    struct function function;
    return value.tag == TAG_CLOSURE && swvi_puc_function(reader, value, true, &function) &&
                   !function.is_c
               ? function.upvalue_count
               : 0;
}

/* The table that a value is, if `number` is 0, or else that its upvalue `number` - 1 holds; or 0.
 */
static uintptr_t table_in(const struct reader *reader, struct value value, size_t number)
{
    const __typeof__(reader->layout->closure) *closure = &reader->layout->closure;
    uintptr_t upvalue =
        number ? peek_word(reader, value.bits + closure->upvalues + (number - 1) * sizeof upvalue)
               : 0;
    if (number &&
        (!upvalue ||
         !swvi_puc_value(reader, peek_word(reader, upvalue + closure->upvalue_value), &value)))
        return 0;
    return value.tag == TAG_TABLE ? value.bits : 0;
}

static NOINLINE struct swvi_trail search_nearby(const struct naming *naming, struct swvi_name *name)
{
    struct table_search search = begin_search(naming, name);
    for (size_t depth = 0; depth < SWVI_NEARBY_SLOTS && !search.best.trail.length; depth++) {
        struct value value = value_under(naming, depth);
        for (size_t i = 0, count = count_upvalues(naming->reader, value);
             i <= count && search.budget > 0; i++) {
            struct table table = {.at = table_in(naming->reader, value, i),
                                  .trail = {.length = 2, .steps = {(uint16_t)depth, (uint16_t)i}}};
            search_table(&search, &table, SWVI_RANK_LUA_MODULE);
        }
    }
    return search.best.trail;
}

static bool follow_nearby(const struct naming *naming, const struct swvi_trail *trail,
                          struct found_name *found)
{
    const struct reader *reader = naming->reader;
    struct value value = value_under(naming, trail->steps[0]);
    size_t number = trail->steps[1];
    /* The memo must show that the closure, which may be another by then, has this upvalue. */
    if (number && reader->layout->closure.is_c)
        peek_byte(reader, value.bits + reader->layout->closure.is_c);
    if (number && peek_byte(reader, value.bits + reader->layout->closure.upvalue_count) < number)
        return swv_walk_recall(reader->walk, 0, 0, NULL);
    return follow(naming, table_in(reader, value, number), trail, 2, found);
}

bool swvi_puc_find_nearby(const struct naming *naming, uint64_t kin, struct found_name *found)
{
    swv_walk *walk = naming->reader->walk;
    uintptr_t closure = naming->function->closure;
    uint64_t detail = swvi_memo_detail(
        MEMO_NEARBY, swvi_hash(swvi_hash(0, naming->thread->stack), naming->call->slot));
    if (naming->reader->moving)
        return false;
    if (swvi_recall_quietly(walk, closure, detail, &found->frame))
        return true;
    if (swvi_failure_stands(walk, kin))
        return false;
    struct swvi_trail trail = search_nearby(naming, &found->text);
    swvi_failure_note(kin, !trail.length);
    return trail.length && (swv_walk_recall(walk, closure, detail, &found->frame) ||
                            follow_nearby(naming, &trail, found));
}
