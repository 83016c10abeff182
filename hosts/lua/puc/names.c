#include "hosts/lua/puc/names.h"

#include "base/util.h"
#include "hosts/lua/chunk.h"
#include "hosts/lua/name_cache.h"
#include "hosts/lua/puc/evidence.h"
#include "hosts/lua/puc/identity.h"
#include "hosts/lua/puc/tables.h"
#include "hosts/lua/puc/text.h"
#include "hosts/lua/puc/variables.h"

/* Not inlined, since that would enlarge the frame under the deepest calls of a capture. */
static NOINLINE enum swvi_chunk_kind set_source(const struct reader *reader, struct string chunk,
                                                struct lua_texts *texts, swv_vm_frame *frame)
{
    size_t copied = chunk.length < sizeof texts->source ? chunk.length : sizeof texts->source;
    if (chunk.text && (!copied || peek(reader, texts->source, chunk.text, copied)))
        return swvi_chunk_set_source(frame, chunk.text, chunk.length, texts->source, copied);
    frame->source = "?";
    return SWVI_CHUNK_LABEL;
}

/* The ways to find a name, each of which has keys of its own in the cache. */
enum way {
    IN_CALLERS = 1,
    IN_TABLES,
    NEARBY
};

/*
 * This search is short. The cache only spares it where it has never succeeded, and has "+" for each
 * place of call where it has.
 */
static bool name_in_callers(const struct naming *naming, uint64_t key, struct swvi_name *name)
{
    static const struct swvi_name succeeded = {"+"};
    key = swvi_hash(key, naming->parent->kind == CALL_LUA ? naming->parent->saved_pc : 0);
    bool known = swvi_name_get(key, name);
    if (known && !name->text[0])
        return false;
    bool found = swvi_puc_name_in_callers(naming, name);
    if (!known)
        swvi_name_put(key, found ? &succeeded : name);
    return found;
}

/*
 * For functions that no call names: callbacks, and those that were tail-called. Tables are not
 * searched for a file's functions, which are named later from the file's text.
 */
static void search_name(const struct naming *naming, const struct proto *proto, uint64_t definition,
                        enum swvi_chunk_kind kind, struct swvi_name *name)
{
    uint64_t key = swvi_hash(definition, proto->at);
    bool stripped = !int_at(proto->bytes, naming->reader->layout->proto.line_count);
    struct swvi_name found;
    if (name_in_callers(naming, swvi_hash(key, IN_CALLERS), &found) ||
        (kind != SWVI_CHUNK_FILE &&
         swvi_puc_find_in_tables(naming, swvi_hash(key, IN_TABLES), &found)) ||
        (stripped && swvi_puc_find_nearby(naming, swvi_hash(key, NEARBY), &found)))
        *name = found;
}

void swvi_puc_name_lua(const struct naming *naming, const struct proto *proto,
                       struct lua_texts *texts, swv_vm_frame *frame)
{
    const struct reader *reader = naming->reader;
    struct string chunk;
    if (!swvi_puc_string(reader, word_at(proto->bytes, reader->layout->proto.source), false,
                         &chunk))
        chunk = (struct string){0};
    enum swvi_chunk_kind kind = set_source(reader, chunk, texts, frame);
    int line = frame->first_line = (int32_t)int_at(proto->bytes, reader->layout->proto.first_line);
    swvi_puc_identify(reader, proto, chunk, kind, frame);
    if (line != (int32_t)int_at(proto->bytes, reader->layout->proto.last_line) &&
        swvi_chunk_is_digested(frame, kind, chunk.length))
        frame->instance = 0;
    frame->flags |= SWV_FRAME_NAME_HINT;
    struct swvi_name *name = &texts->name;
    name->text[0] = '\0';
    if (line == 0)
        *name = (struct swvi_name){"main chunk"};
    else if (kind == SWVI_CHUNK_TEXT && frame->definition)
        swvi_puc_name_in_text(reader, proto, chunk, frame->definition, name);
    if (!name->text[0] &&
        (frame->flags & SWV_FRAME_TAIL_CALLED || !swvi_puc_name_at_call(naming, name)))
        search_name(naming, proto, frame->definition, kind, name);
    swvi_name_give(name, frame);
    swvi_puc_give_evidence(reader, proto, frame);
}

/*
 * Another module may later be loaded at this address, so the key holds the module's ID. With no
 * module it holds the first bytes of the code, whose address may then be garbage.
 */
static uint64_t code_key(const struct reader *reader, const swv_module *module, uintptr_t code)
{
    uint8_t bytes[48];
    uint64_t key = swvi_hash(module ? module->id : 0, code);
    return !module && swv_walk_read_wild(reader->walk, bytes, code, sizeof bytes)
               ? swvi_hash_bytes(key, bytes, sizeof bytes)
               : key;
}

/*
 * Binding libraries give all their functions the same C code, and tell them apart by upvalues. To
 * spare a search for each new closure, the cache has under ~key whether any table has a closure of
 * this code: "+" if so.
 */
static void name_c_closure(const struct naming *naming, uint64_t key, struct swvi_name *name)
{
    const struct reader *reader = naming->reader;
    if (!swvi_name_get(~key, name)) {
        bool listed = swvi_puc_name_in_tables(naming, name);
        *name = (struct swvi_name){{listed ? '+' : '\0'}};
        swvi_name_put(~key, name);
    }
    if (!name->text[0])
        return;
    uintptr_t closure = naming->function->closure;
    key = swvi_hash(swvi_hash(key, closure),
                    peek_word(reader, closure + reader->layout->closure.upvalues));
    swvi_puc_find_in_tables(naming, key, name);
}

void swvi_puc_name_c(const struct naming *naming, const swv_module *module, struct swvi_name *name)
{
    static const char unlisted[UNLISTED_COUNT][16] = {"coroutine.wrap", "string.gmatch", "ipairs"};
    const struct reader *reader = naming->reader;
    *name = (struct swvi_name){{0}};
    for (int i = 0; i < UNLISTED_COUNT; i++) {
        if (naming->function->body - reader->bias == reader->build->unlisted[i]) {
            swvi_name_append(name, unlisted[i]);
            return;
        }
    }
    uint64_t key = code_key(reader, module, naming->function->body);
    if (naming->function->upvalue_count) {
        name_c_closure(naming, key, name);
    } else if (!swvi_name_get(key, name)) {
        swvi_puc_name_in_tables(naming, name);
        swvi_name_put(key, name);
    }
    if (!name->text[0])
        swvi_puc_name_at_call(naming, name);
}
