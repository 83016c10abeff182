#include "hosts/lua/chunk.h"

#include <string.h>

#include "base/digest.h"
#include "base/utf8.h"

/* As much of a chunk's text as Lua's own messages show. */
#define SHOWN_TEXT 45

static const char cut[] = "...\"]";

/* Replaces the start of a text of `length` bytes by [string "its first line..."]. */
static void quote(char *text, size_t length)
{
    static const char opening[] = "[string \"", whole[] = "\"]";
    _Static_assert(sizeof opening - 1 + SHOWN_TEXT + sizeof cut <= SWVI_CHUNK_BUFFER, "it fits");
    size_t shown = 0, most = length < SHOWN_TEXT ? length : SHOWN_TEXT;
    while (shown < most && text[shown] && text[shown] != '\n' && text[shown] != '\r')
        shown++;
    if (shown == SHOWN_TEXT && shown < length)
        shown = swvi_utf8_whole_length(text, shown);
    char *line = text + sizeof opening - 1;
    memmove(line, text, shown);
    memcpy(text, opening, sizeof opening - 1);
    if (shown < length)
        memcpy(line + shown, cut, sizeof cut);
    else
        memcpy(line + shown, whole, sizeof whole);
}

enum swvi_chunk_kind swvi_chunk_set_source(swv_vm_frame *frame, uintptr_t name, size_t length,
                                           char buffer[static SWVI_CHUNK_BUFFER], size_t copied)
{
    if (length < 2 || (buffer[0] != '@' && buffer[0] != '=')) {
        quote(buffer, length);
        frame->source = buffer;
        return SWVI_CHUNK_TEXT;
    }
    /* The capture will copy the source, and reading our own stack takes no system call. */
    frame->source = copied == length ? buffer + 1 : (const char *)name + 1;
    frame->source_length = length - 1;
    if (buffer[0] == '=')
        return SWVI_CHUNK_LABEL;
    frame->flags |= SWV_FRAME_SOURCE_FILE;
    /* Hosts also put @ before a mere label, as Redis does in "@user_script". */
    bool is_path = memchr(buffer, '.', copied) || memchr(buffer, '/', copied);
    return is_path ? SWVI_CHUNK_FILE : SWVI_CHUNK_LABEL;
}

bool swvi_chunk_is_digested(const swv_vm_frame *frame, enum swvi_chunk_kind kind, size_t length)
{
    return kind == SWVI_CHUNK_TEXT && length <= SWVI_DIGEST_WHOLE &&
           strcmp(frame->source + strlen(frame->source) - strlen(cut), cut) == 0;
}
