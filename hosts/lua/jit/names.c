#include "hosts/lua/jit/names.h"

#include <string.h>

#include "base/util.h"
#include "hosts/lua/jit/call_site.h"
#include "hosts/lua/jit/modules.h"
#include "hosts/lua/jit/nearby.h"

/* The key under which failed searches are counted. A collected function's address is soon reused.
 */
static uint64_t kin_of(const struct lj_reader *reader, const struct lj_function *function,
                       uint64_t definition)
{
    if (function->id == LJ_ID_LUA)
        return swvi_hash(definition, function->code);
    /* Binding generators give many closures one C function, and tell them apart by an upvalue. */
    uintptr_t upvalues = lj_c_function_at(reader, function->closure) + sizeof(uintptr_t);
    uint64_t key = swvi_hash(swvi_hash(0, function->closure), function->c_function);
    return function->upvalue_count ? swvi_hash(key, lj_word(reader, upvalues)) : key;
}

static NOINLINE const char *name_at_call(const struct lj_naming *naming, struct swvi_name *text)
{
    const struct lj_frame *frame = naming->frame;
    struct lj_load load;
    const char *name = swvi_lj_find_load(naming->reader, naming->caller, &load, text);
    if (!name || naming->is_as_loaded)
        return name;
    return frame->function.closure &&
                   swvi_lj_loaded_value(naming->reader, naming->caller, &load, !frame->base) ==
                       lj_tagged(frame->function.closure, LJ_FUNCTION)
               ? name
               : NULL;
}

/* A stripped caller's variables have no names. */
static const char *find_name(const struct lj_naming *naming, bool in_tables, uint64_t definition,
                             struct swvi_name *text)
{
    const struct lj_function *function = &naming->frame->function;
    in_tables &= naming->global && function->closure;
    uint64_t kin = in_tables ? kin_of(naming->reader, function, definition) : 0;
    const char *name = in_tables ? swvi_lj_name_in_modules(naming, kin, text) : NULL;
    if (!name && naming->caller)
        name = name_at_call(naming, text);
    if (!name && in_tables && function->id == LJ_ID_LUA && !function->proto.lines)
        name = swvi_lj_name_nearby(naming, ~kin, text);
    return name;
}

/* Some built-in functions are bytecode. The chunk of table.foreach, say, is named "foreach". */
static void spell_bytecode_builtin(const struct lj_reader *reader, uintptr_t chunk_name,
                                   struct swvi_name *text)
{
    if (swvi_lj_read_string(reader, chunk_name, text->text, sizeof text->text) <= 0) {
        text->text[0] = '\0';
        return;
    }
    const struct lj_build *build = &reader->vm->build;
    const char *end = build->names + sizeof build->names;
    for (const char *name = build->names + build->name_at[LJ_ID_LUA]; name < end && *name;
         name += strlen(name) + 1) {
        const char *dot = strrchr(name, '.');
        if (dot && strcmp(dot + 1, text->text) == 0) {
            text->text[0] = '\0';
            swvi_name_append(text, name);
            return;
        }
    }
}

/* The name is put together on the stack, where the capture needs no check to read it. */
static void describe_builtin(const struct lj_reader *reader, const struct lj_function *function,
                             struct swvi_name *text, swv_vm_frame *out)
{
    const struct lj_build *build = &reader->vm->build;
    bool is_bytecode = function->id == LJ_ID_LUA;
    out->size = sizeof *out;
    if (swv_walk_recall(reader->walk, is_bytecode ? function->proto.chunk_name : 0,
                        swvi_memo_detail(LJ_MEMO_BUILTIN, function->id), out))
        return;
    text->text[0] = '\0';
    if (is_bytecode)
        spell_bytecode_builtin(reader, function->proto.chunk_name, text);
    else
        swvi_name_append(text, build->names + build->name_at[function->id]);
    lj_remember_name(reader->walk, text, out);
}

void swvi_lj_describe(const struct lj_naming *naming, struct lj_chunk *chunk,
                      struct swvi_name *text, swv_vm_frame *out)
{
    const struct lj_reader *reader = naming->reader;
    const struct lj_function *function = &naming->frame->function;
    bool is_lua = function->id == LJ_ID_LUA, in_tables = !is_lua;

    if (is_lua && function->proto.first_line >= 0) {
        swvi_lj_describe_function(reader, naming->global, function, chunk, out);
        out->line = swvi_lj_line(reader, function, naming->frame->pc);
        /* A file's functions are named later, from its text. */
        in_tables = chunk->kind != SWVI_CHUNK_FILE;
        if (function->proto.lines && function->proto.first_line == 0)
            out->name = memcpy(text->text, "main chunk", sizeof "main chunk");
    } else if (is_lua || reader->vm->build.name_at[function->id]) {
        describe_builtin(reader, function, text, out);
    } else {
        *out = (swv_vm_frame){.size = sizeof *out};
    }
    if (function->id == LJ_ID_C)
        out->function_start = function->c_function;
    if (!out->name)
        out->name = find_name(naming, in_tables, out->definition, text);
}
