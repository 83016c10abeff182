#include "hosts/lua/jit/names.h"

#include <string.h>

#include "base/util.h"
#include "hosts/lua/jit/tables.h"
#include "hosts/lua/name_cache.h"

#define MAX_NODES_SEARCHED (4 * LJ_MAX_NODES)

/* package.loaded, as the registry has it: hosts replace the globals. */
static uintptr_t loaded_modules(const struct lj_reader *reader, uintptr_t global)
{
    uint64_t registry = lj_word(reader, global + reader->vm->build.registry);
    return swvi_lj_member(reader, lj_object(registry, LJ_TABLE), "_LOADED");
}

/* "module.field" if the module has the function, or "module" if it is the function. */
static bool name_in_module(const struct lj_reader *reader, const struct lj_node *module,
                           uint64_t function, int *budget, char name[LJ_NAME_SIZE])
{
    if (module->value == function)
        return swvi_lj_read_key(reader, module, name, LJ_NAME_SIZE);
    struct lj_nodes nodes;
    swvi_lj_open_nodes(reader, lj_object(module->value, LJ_TABLE), &nodes);
    *budget -= (int)nodes.left;
    for (const struct lj_node *node; (node = swvi_lj_next_node(reader, &nodes));) {
        if (node->value != function || !swvi_lj_read_key(reader, module, name, LJ_NAME_SIZE / 2))
            continue;
        size_t length = strcmp(name, "_G") == 0 ? 0 : strlen(name);
        if (length)
            name[length++] = '.';
        if (swvi_lj_read_key(reader, node, name + length, LJ_NAME_SIZE - length))
            return true;
    }
    return false;
}

/* Tables are in a different order in every run, so the choice among names must not go by it. */
static bool is_better_name(const char *name, const char *best)
{
    bool qualified = strchr(name, '.'), best_qualified = strchr(best, '.');
    if (!best[0] || qualified != best_qualified)
        return !best[0] || qualified;
    size_t length = strlen(name), best_length = strlen(best);
    return length != best_length ? length < best_length : strcmp(name, best) < 0;
}

static NOINLINE void search_modules(const struct lj_reader *reader, uintptr_t global,
                                    uintptr_t closure, char best[LJ_NAME_SIZE])
{
    struct lj_nodes modules;
    int budget = MAX_NODES_SEARCHED;
    memset(best, 0, LJ_NAME_SIZE);
    swvi_lj_open_nodes(reader, loaded_modules(reader, global), &modules);
    for (const struct lj_node *module;
         budget > 0 && (module = swvi_lj_next_node(reader, &modules));) {
        char name[LJ_NAME_SIZE] = "";
        if (name_in_module(reader, module, lj_tagged(closure, LJ_FUNCTION), &budget, name) &&
            is_better_name(name, best))
            memcpy(best, name, sizeof name);
    }
}

/* Addresses are reused, so more than one goes into a key. */
static uint64_t name_key(const struct lj_reader *reader, const struct lj_function *function)
{
    if (function->id == LJ_ID_LUA) {
        const struct lj_proto *proto = &function->proto;
        uint64_t shape = (uint64_t)proto->first_line << 32 | proto->code_length;
        return swvi_hash(swvi_hash(swvi_hash(0, function->code), proto->chunk_name), shape);
    }
    /* Binding generators give many closures one C function, and tell them apart by an upvalue. */
    uintptr_t upvalues = function->closure + sizeof(struct lj_closure) + sizeof(uintptr_t);
    uint64_t key = swvi_hash(swvi_hash(0, function->closure), function->c_function);
    return function->upvalue_count ? swvi_hash(key, lj_word(reader, upvalues)) : key;
}

static bool module_name(const struct lj_reader *reader, uintptr_t global,
                        const struct lj_function *function, char name[LJ_NAME_SIZE])
{
    if (!global)
        return false;
    uint64_t key = name_key(reader, function);
    struct swvi_name found;
    _Static_assert(sizeof found.text == LJ_NAME_SIZE, "one size of name");
    if (!swvi_name_get(key, &found)) {
        search_modules(reader, global, function->closure, found.text);
        swvi_name_put(key, &found);
    }
    memcpy(name, found.text, sizeof found.text);
    return name[0] != '\0';
}

static bool loads(const struct lj_reader *reader, const struct lj_frame *caller,
                  struct lj_load load, const struct lj_function *function)
{
    return function->closure &&
           swvi_lj_loaded_value(reader, caller, load) == lj_tagged(function->closure, LJ_FUNCTION);
}

/*
 * Looking in a table is dear, and in a trace the table is often not to be had. So a name that was
 * once proved for a function holds at any call, and a failure is remembered for its own call.
 */
static NOINLINE bool call_site_name(const struct lj_reader *reader,
                                    const struct lj_function *function,
                                    const struct lj_frame *caller, char name[LJ_NAME_SIZE])
{
    struct lj_load load;
    if (!swvi_lj_find_load(reader, caller, &load, name))
        return false;
    if (!load.from_table)
        return loads(reader, caller, load, function);
    uint64_t proof = swvi_hash_bytes(name_key(reader, function), name, strlen(name));
    uint64_t failure = swvi_hash(proof, caller->pc + !caller->base);
    struct swvi_name known;
    if (swvi_name_get(proof, &known) || swvi_name_get(failure, &known))
        return known.text[0];
    known = (struct swvi_name){{loads(reader, caller, load, function) ? '+' : '\0'}};
    swvi_name_put(known.text[0] ? proof : failure, &known);
    return known.text[0];
}

/* A built-in function that is bytecode has its unqualified name as its chunk's. */
static const char *bytecode_builtin_name(const struct lj_reader *reader,
                                         const struct lj_function *function, char *buffer)
{
    if (swvi_lj_read_string(reader, function->proto.chunk_name, buffer, LJ_NAME_SIZE) <= 0)
        return NULL;
    const struct lj_build *build = &reader->vm->build;
    const char *end = build->names + sizeof build->names;
    for (const char *name = build->names + build->name_at[LJ_ID_LUA]; name < end && *name;
         name += strlen(name) + 1) {
        const char *dot = strrchr(name, '.');
        if (dot && strcmp(dot + 1, buffer) == 0)
            return name;
    }
    return buffer;
}

/* Code that was loaded from a string is known by its first line, as in Lua's own messages. */
static void quote_first_line(char text[LJ_NAME_SIZE], size_t whole_length)
{
    static const char opening[] = "[string \"", whole[] = "\"]", cut[] = "...\"]";
    size_t length = 0;
    while (length < LJ_NAME_SIZE - sizeof opening - sizeof cut && (uint8_t)text[length] >= ' ')
        length++;
    while (length && ((uint8_t)text[length] & 0xc0) == 0x80)
        length--;
    memmove(text + sizeof opening - 1, text, length);
    memcpy(text, opening, sizeof opening - 1);
    const char *closing = length < whole_length ? cut : whole;
    memcpy(text + sizeof opening - 1 + length, closing, strlen(closing) + 1);
}

static void describe_source(const struct lj_reader *reader, const struct lj_proto *proto,
                            swv_vm_frame *out, char text[LJ_NAME_SIZE])
{
    long length = swvi_lj_read_string(reader, proto->chunk_name, text, LJ_NAME_SIZE);
    if (length < 0) {
        out->source = "?";
    } else if (length > 1 && (text[0] == '@' || text[0] == '=')) {
        out->source = (const char *)(proto->chunk_name + sizeof(struct lj_string) + 1);
        out->source_length = (size_t)length - 1;
        if (text[0] == '@' && proto->lines)
            out->flags |= SWV_FRAME_SOURCE_FILE;
    } else {
        quote_first_line(text, (size_t)length);
        out->source = text;
    }
}

swv_vm_frame swvi_lj_describe(const struct lj_reader *reader, uintptr_t global,
                              const struct lj_frame *frame, const struct lj_frame *caller,
                              struct lj_texts *texts)
{
    const struct lj_build *build = &reader->vm->build;
    const struct lj_function *function = &frame->function;
    const struct lj_proto *proto = &function->proto;
    swv_vm_frame out = {.size = sizeof out, .kind = SWV_KIND_NATIVE};

    if (function->id != LJ_ID_LUA) {
        if (function->id == LJ_ID_C)
            out.function_start = function->c_function;
        if (build->name_at[function->id])
            out.name = build->names + build->name_at[function->id];
        else if (module_name(reader, global, function, texts->name))
            out.name = texts->name;
    } else if (proto->first_line < 0) {
        out.name = bytecode_builtin_name(reader, function, texts->name);
    } else {
        out.kind = SWV_KIND_INTERPRETED;
        out.first_line = proto->first_line;
        out.line = swvi_lj_line(reader, function, frame->pc);
        describe_source(reader, proto, &out, texts->source);
        /* Stripped functions all begin at line 0, so only their names tell them apart. */
        if (proto->lines)
            out.flags |= SWV_FRAME_NAME_HINT;
        if (proto->lines && proto->first_line == 0)
            out.name = "main chunk";
        else if (!(out.flags & SWV_FRAME_SOURCE_FILE) && function->closure &&
                 module_name(reader, global, function, texts->name))
            out.name = texts->name; /* there is no file in which to look for its definition */
    }
    if (!out.name && caller && call_site_name(reader, function, caller, texts->name))
        out.name = texts->name;
    return out;
}
