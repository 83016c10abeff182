#include "hosts/lua/jit/names.h"

#include <string.h>

#include "base/util.h"
#include "hosts/lua/jit/call_site.h"
#include "hosts/lua/jit/evidence.h"
#include "hosts/lua/jit/identity.h"
#include "hosts/lua/jit/modules.h"
#include "hosts/lua/jit/nearby.h"
#include "hosts/lua/name_cache.h"

/* A collected function's address is soon reused, so the key holds more than that address. */
static uint64_t name_key(const struct lj_reader *reader, const struct lj_function *function,
                         uint64_t definition)
{
    if (function->id == LJ_ID_LUA)
        return swvi_hash(definition, function->code);
    /* Binding generators give many closures one C function, and tell them apart by an upvalue. */
    uintptr_t upvalues = function->closure + sizeof(struct lj_closure) + sizeof(uintptr_t);
    uint64_t key = swvi_hash(swvi_hash(0, function->closure), function->c_function);
    return function->upvalue_count ? swvi_hash(key, lj_word(reader, upvalues)) : key;
}

static bool loads(const struct lj_reader *reader, const struct lj_frame *caller,
                  struct lj_load load, const struct lj_function *function)
{
    return function->closure &&
           swvi_lj_loaded_value(reader, caller, load) == lj_tagged(function->closure, LJ_FUNCTION);
}

/*
 * Proving that a field holds the function takes a table lookup, which is slow, and in a trace the
 * table often cannot be found. So once a name is proved for a function, the proof is cached for
 * every call that uses that name. A failure is cached only for the call where it happened.
 */
static NOINLINE bool call_site_name(const struct lj_reader *reader,
                                    const struct lj_function *function, uint64_t key,
                                    const struct lj_frame *caller, char name[SWVI_NAME_SIZE])
{
    struct lj_load load;
    if (!swvi_lj_find_load(reader, caller, &load, name))
        return false;
    if (!load.from_table)
        return loads(reader, caller, load, function);
    uint64_t proof = swvi_hash_bytes(key, name, strlen(name));
    uint64_t failure = swvi_hash(proof, caller->pc + !caller->base);
    struct swvi_name known;
    if (swvi_name_get(proof, &known) || swvi_name_get(failure, &known))
        return known.text[0];
    known = (struct swvi_name){{loads(reader, caller, load, function) ? '+' : '\0'}};
    swvi_name_put(known.text[0] ? proof : failure, &known);
    return known.text[0];
}

/* Tables are searched only if `global` is given. A stripped caller's variables have no names. */
static bool find_name(const struct lj_reader *reader, uintptr_t global,
                      const struct lj_frame *frame, const struct lj_frame *caller,
                      uint64_t definition, struct swvi_name *name)
{
    const struct lj_function *function = &frame->function;
    uint64_t key = name_key(reader, function, definition);
    bool stripped = function->id == LJ_ID_LUA && !function->proto.lines;
    return (global && function->closure &&
            swvi_lj_name_in_modules(reader, global, frame, key, name)) ||
           (caller && call_site_name(reader, function, key, caller, name->text)) ||
           (global && stripped && swvi_lj_name_nearby(reader, frame, ~key, name));
}

/* Some built-in functions are bytecode. The chunk of table.foreach, say, is named "foreach". */
static const char *bytecode_builtin_name(const struct lj_reader *reader,
                                         const struct lj_function *function, char *buffer)
{
    if (swvi_lj_read_string(reader, function->proto.chunk_name, buffer, SWVI_NAME_SIZE) <= 0)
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

static enum swvi_chunk_kind set_source(const struct lj_reader *reader, const struct lj_proto *proto,
                                       swv_vm_frame *out, char buffer[SWVI_CHUNK_BUFFER],
                                       bool *is_digested)
{
    long length = swvi_lj_read_string(reader, proto->chunk_name, buffer, SWVI_CHUNK_BUFFER);
    /* Stripped bytecode that was loaded from a string, with no name, is named by its own bytes. */
    if (length < 0 || (!proto->lines && buffer[0] == '\033')) {
        out->source = "?";
        return SWVI_CHUNK_LABEL;
    }
    size_t copied = length < SWVI_CHUNK_BUFFER ? (size_t)length : SWVI_CHUNK_BUFFER - 1;
    enum swvi_chunk_kind kind = swvi_chunk_set_source(
        out, proto->chunk_name + sizeof(struct lj_string), (size_t)length, buffer, copied);
    *is_digested = swvi_chunk_is_digested(out, kind, (size_t)length);
    if (proto->lines)
        return kind;
    /* Stripped bytecode is named after the file that holds the bytecode, which has no text. */
    out->flags &= ~(uint32_t)SWV_FRAME_SOURCE_FILE;
    return SWVI_CHUNK_LABEL;
}

swv_vm_frame swvi_lj_describe(const struct lj_reader *reader, uintptr_t global,
                              const struct lj_frame *frame, const struct lj_frame *caller,
                              struct lj_texts *texts)
{
    const struct lj_build *build = &reader->vm->build;
    const struct lj_function *function = &frame->function;
    const struct lj_proto *proto = &function->proto;
    swv_vm_frame out = {.size = sizeof out, .kind = SWV_KIND_NATIVE};
    bool in_modules = true; /* whether to look for the function in package.loaded */

    if (function->id != LJ_ID_LUA) {
        if (function->id == LJ_ID_C)
            out.function_start = function->c_function;
        /* Text on our stack is read with no check, and text in the calibration is not. */
        texts->name.text[0] = '\0';
        if (build->name_at[function->id])
            swvi_name_append(&texts->name, build->names + build->name_at[function->id]);
        swvi_name_give(&texts->name, &out);
    } else if (proto->first_line < 0) {
        out.name = bytecode_builtin_name(reader, function, texts->name.text);
        in_modules = false;
    } else {
        out.kind = SWV_KIND_INTERPRETED;
        out.first_line = proto->first_line;
        out.line = swvi_lj_line(reader, function, frame->pc);
        bool is_digested = false;
        enum swvi_chunk_kind kind = set_source(reader, proto, &out, texts->source, &is_digested);
        in_modules = kind != SWVI_CHUNK_FILE;
        if (reader->digests)
            swvi_lj_identify(reader, global, function, kind, &out);
        if (is_digested && proto->lines && proto->line_count)
            out.instance = 0;
        out.flags |= SWV_FRAME_NAME_HINT;
        if (proto->lines && proto->first_line == 0)
            out.name = "main chunk";
        swvi_lj_give_evidence(reader, function, &out);
    }
    if (!out.name &&
        find_name(reader, in_modules ? global : 0, frame, caller, out.definition, &texts->name))
        swvi_name_give(&texts->name, &out);
    return out;
}
