#include "hosts/lua/puc/names.h"

#include "base/util.h"

/* As much of a chunk's text as Lua's own messages show. */
#define SHOWN_TEXT 45
#define HASHED_TEXT 512

void swvi_puc_append(struct swvi_name *name, const char *text)
{
    size_t used = strlen(name->text), length = strnlen(text, sizeof name->text - 1 - used);
    memcpy(name->text + used, text, length);
    name->text[used + length] = '\0';
}

bool swvi_puc_append_string(const struct reader *reader, struct swvi_name *name, uintptr_t at)
{
    struct string string;
    if (!swvi_puc_string(reader, at, false, &string))
        return false;
    size_t used = strlen(name->text), room = sizeof name->text - 1 - used;
    size_t length = string.length < room ? string.length : room;
    bool read = length && peek(reader, name->text + used, string.text, length);
    name->text[used + (read ? length : 0)] = '\0';
    return read;
}

enum chunk {
    CHUNK_FILE,
    CHUNK_LABELLED,
    CHUNK_TEXT
};

static void quote_text(const char *start, size_t length, char *source)
{
    size_t shown = 0;
    while (shown < length && shown < SHOWN_TEXT && !strchr("\r\n", start[shown]))
        shown++;
    struct swvi_name quoted = {"[string \""};
    memcpy(quoted.text + strlen(quoted.text), start, shown);
    swvi_puc_append(&quoted, shown < length ? "...\"]" : "\"]");
    memcpy(source, &quoted, sizeof quoted);
}

/* Text on our own stack is the cheapest for the weaver to copy. */
static enum chunk set_source(const struct reader *reader, struct string chunk,
                             struct lua_texts *texts, swv_vm_frame *frame)
{
    char *start = texts->source;
    size_t length = chunk.length < sizeof texts->source ? chunk.length : sizeof texts->source;
    frame->source = "?";
    if (!length || !peek(reader, start, chunk.text, length))
        return CHUNK_LABELLED;
    if ((start[0] == '@' || start[0] == '=') && length > 1) {
        frame->source = length == chunk.length ? start + 1 : (const char *)chunk.text + 1;
        frame->source_length = chunk.length - 1;
        if (start[0] == '=')
            return CHUNK_LABELLED;
        frame->flags |= SWV_FRAME_SOURCE_FILE;
        /* Hosts also put @ before a mere label, as in "@user_script". */
        bool path = memchr(start, '.', length) || memchr(start, '/', length);
        return path ? CHUNK_FILE : CHUNK_LABELLED;
    }
    quote_text(start, chunk.length, texts->source);
    frame->source = texts->source;
    return CHUNK_TEXT;
}

/* A prototype's address is soon reused, so the key also holds its chunk's name and its size. */
static uint64_t proto_key(const struct reader *reader, const struct proto *proto,
                          struct string chunk, int first_line)
{
    uint64_t key = swvi_hash(swvi_hash(proto->at, proto->code << 1), chunk.length);
    key = swvi_hash(key, (uint64_t)proto->code_count << 32 | (uint32_t)first_line);
    uint8_t part[64];
    for (size_t at = 0; at < chunk.length && at < HASHED_TEXT; at += sizeof part) {
        size_t length = chunk.length - at < sizeof part ? chunk.length - at : sizeof part;
        if (peek(reader, part, chunk.text + at, length))
            key = swvi_hash_bytes(key, part, length);
    }
    return key;
}

/* For callbacks and tail-called functions. A file's own text will name its functions later. */
static void search_name(const struct naming *naming, uint64_t key, enum chunk kind,
                        struct swvi_name *name)
{
    struct swvi_name found;
    if (!swvi_name_get(key, &found)) {
        if (!swvi_puc_name_in_callers(naming, &found) && kind != CHUNK_FILE)
            swvi_puc_name_in_tables(naming, &found);
        swvi_name_put(key, &found);
    }
    if (found.text[0])
        *name = found;
}

static bool defined_name(const struct reader *reader, uint64_t key, struct string chunk, int line,
                         struct swvi_name *name)
{
    if (!swvi_name_get(key, name)) {
        swvi_puc_name_in_text(reader, chunk, line, name);
        swvi_name_put(key, name);
    }
    return name->text[0];
}

void swvi_puc_name_lua(const struct naming *naming, const struct proto *proto,
                       struct lua_texts *texts, swv_vm_frame *frame)
{
    const struct reader *reader = naming->reader;
    struct string chunk;
    if (!swvi_puc_string(reader, word_at(proto->bytes, reader->layout->proto.source), false,
                         &chunk))
        chunk = (struct string){0};
    enum chunk kind = set_source(reader, chunk, texts, frame);
    int line = frame->first_line = (int32_t)int_at(proto->bytes, reader->layout->proto.first_line);
    frame->flags |= SWV_FRAME_NAME_HINT;
    struct swvi_name *name = &texts->name;
    if (line == 0) {
        *name = (struct swvi_name){"main chunk"};
        frame->name = name->text;
        frame->name_length = strlen(name->text);
        return;
    }
    name->text[0] = '\0';
    bool named = kind == CHUNK_TEXT &&
                 defined_name(reader, ~proto_key(reader, proto, chunk, line), chunk, line, name);
    if (!named && (frame->flags & SWV_FRAME_TAIL_CALLED || !swvi_puc_name_at_call(naming, name)))
        search_name(naming, proto_key(reader, proto, chunk, line), kind, name);
    frame->name_length = strlen(name->text);
    frame->name = frame->name_length ? name->text : NULL;
}

/* Another module may come to have this address. With no frame, it may be garbage. */
static uint64_t code_key(const struct reader *reader, const swv_module *module, uintptr_t code)
{
    uint8_t bytes[48];
    uint64_t key = swvi_hash(module ? module->id : 0, code);
    return !module && swv_walk_read_wild(reader->walk, bytes, code, sizeof bytes)
               ? swvi_hash_bytes(key, bytes, sizeof bytes)
               : key;
}

/* Binding libraries give all their functions one body, and tell them apart by upvalues. */
static void name_c_closure(const struct naming *naming, uint64_t key, struct swvi_name *name)
{
    const struct reader *reader = naming->reader;
    uintptr_t closure = naming->function->closure;
    bool asked = false;
    if (!swvi_name_get(~key, name)) {
        asked = true;
        struct swvi_name listed = {{swvi_puc_name_in_tables(naming, name) ? '+' : '\0'}};
        swvi_name_put(~key, &listed);
    } else if (!name->text[0]) {
        return;
    }
    key = swvi_hash(swvi_hash(key, closure),
                    peek_word(reader, closure + reader->layout->closure.upvalues));
    if (!asked && swvi_name_get(key, name))
        return;
    if (!asked)
        swvi_puc_name_in_tables(naming, name);
    swvi_name_put(key, name);
}

void swvi_puc_name_c(const struct naming *naming, const swv_module *module, struct swvi_name *name)
{
    static const char unlisted[UNLISTED_COUNT][16] = {"coroutine.wrap", "string.gmatch", "ipairs"};
    const struct reader *reader = naming->reader;
    *name = (struct swvi_name){{0}};
    for (int i = 0; i < UNLISTED_COUNT; i++) {
        if (naming->function->body - reader->bias == reader->build->unlisted[i]) {
            swvi_puc_append(name, unlisted[i]);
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
