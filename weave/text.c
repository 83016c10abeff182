#include "weave/text.h"

#include <errno.h>

#include "base/utf8.h"
#include "jitreg/cut_text.h"

/*
 * Finds a string's length. It reads small aligned pieces, which never cross a page, because the
 * string may end just before unmapped memory. Of a piece, only what is part of the string is noted.
 */
static bool measure(swv_walk *walk, uintptr_t text, size_t limit, size_t *length)
{
    char piece[32];
    for (*length = 0; *length < limit;) {
        uintptr_t at = text + *length;
        size_t size = sizeof piece - at % sizeof piece;
        bool done = swvi_read(&walk->cursor->memory, piece, at, size);
        size_t used = done ? strnlen(piece, size) : 0;
        walk->loads = false; /* the read may have found that loads no longer recover */
        if (walk->noting)
            swvi_recall_note(walk, done ? piece : NULL, at, used + (used < size), false);
        if (!done)
            return false;
        *length += used;
        if (used < size)
            break;
    }
    return true;
}

static char *take_text(struct weave *weave, size_t length)
{
    char *room = swvi_weave_take(weave, swvi_text_size(length));
    return room ? (char *)memset(room, 0, sizeof(uint64_t)) + sizeof(uint64_t) : NULL;
}

static int copy_text(swv_walk *walk, const char *text, size_t length, size_t limit, bool trusted,
                     const char **copy)
{
    *copy = NULL;
    if (!text)
        return 0;
    if (!length && trusted)
        length = strnlen(text, limit);
    else if (!length && !measure(walk, (uintptr_t)text, limit, &length))
        return -EFAULT;
    length = length < limit ? length : limit;
    char *bytes = take_text(walk->weave, length);
    if (!bytes)
        return -ENOBUFS;
    if (trusted)
        memcpy(bytes, text, length);
    else if (!swvi_walk_read(walk, bytes, (uintptr_t)text, length))
        return -EFAULT;
    bytes[length == limit ? swvi_utf8_whole_length(bytes, length) : length] = 0;
    *copy = bytes;
    return 0;
}

int swvi_text_copy_own(struct weave *weave, const char *text, const char **copy)
{
    size_t length = strlen(text);
    char *bytes = take_text(weave, length);
    *copy = bytes ? memcpy(bytes, text, length + 1) : NULL;
    return bytes ? 0 : -ENOBUFS;
}

/* Whether a copy is long enough to have lost its text's end. A cut falls between characters. */
static bool may_be_cut(const char *copy, size_t limit)
{
    return copy && strlen(copy) + 3 >= limit;
}

static size_t whole_length(swv_walk *walk, const char *text, size_t length)
{
    if (text && !length)
        measure(walk, (uintptr_t)text, SWVI_LONGEST_TEXT, &length);
    return text ? length : 0;
}

/* A hint may differ from call to call, so it is no part of the function's definition. */
static NOINLINE uint64_t digest_cut_texts(swv_walk *walk, const swv_vm_frame *given)
{
    swv_vm_frame frame = *given;
    frame.name_length =
        frame.flags & SWV_FRAME_NAME_HINT ? 0 : whole_length(walk, frame.name, frame.name_length);
    frame.source_length = whole_length(walk, frame.source, frame.source_length);
    return swvi_digest_cut_texts((struct swvi_digest){.walk = walk, .read = swvi_walk_read},
                                 &frame);
}

/*
 * Neighbouring frames mostly have the same source, so a copy that equals the previous one is
 * released again.
 */
static int copy_source(swv_walk *walk, const swv_vm_frame *given, bool trusted, const char **copy)
{
    struct weave *weave = walk->weave;
    char *free_end = weave->free_end;
    *copy = given->source;
    if (*copy == weave->source && !given->source_length && !walk->noting)
        return 0;
    int error = copy_text(walk, given->source, given->source_length, SWV_MAX_SOURCE, trusted, copy);
    if (*copy && weave->source && !strcmp(*copy, weave->source)) {
        weave->free_end = free_end;
        *copy = weave->source;
    }
    if (*copy)
        weave->source = *copy;
    return error;
}

int swvi_texts_copy(swv_walk *walk, const swv_vm_frame *given, bool trusted,
                    struct swvi_texts *texts)
{
    int error =
        copy_text(walk, given->name, given->name_length, SWV_MAX_NAME, trusted, &texts->name);
    if (error || (error = copy_source(walk, given, trusted, &texts->source)))
        return error;
    texts->definition = given->definition;
    if (!given->definition && !trusted &&
        (may_be_cut(texts->name, SWV_MAX_NAME) || may_be_cut(texts->source, SWV_MAX_SOURCE)))
        texts->definition = digest_cut_texts(walk, given);
    return 0;
}
