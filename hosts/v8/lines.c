/*
 * V8 finds a script's line ends only when something asks for them, so we count them in its text.
 * The count is kept at a milestone every few thousand characters. Each script is then read once,
 * and after that only from the nearest milestone.
 */
#include "hosts/v8/lines.h"

#include <stdatomic.h>
#include <string.h>

#include "base/util.h"
#include "hosts/v8/function.h"
#include "hosts/v8/text.h"

#define MILESTONE_DISTANCE 2048
#define MILESTONES 16384
#define MAJOR_EVERY 256
#define MAJOR_MILESTONES 1024
#define COUNT_BITS 27 /* of a milestone; the rest is a hash of the script and the position */
#define PIECE_BYTES 512

_Static_assert(V8_MOST_COUNTED < 1 << COUNT_BITS, "a count fits in a milestone");

static _Atomic uint64_t milestones[MILESTONES], major_milestones[MAJOR_MILESTONES];

/*
 * A script's milestones are neighbours, so that they do not push each other out. A few are kept
 * apart, which spares a count from the start where there is more text than the table is for.
 */
static _Atomic uint64_t *place_of(uint64_t script, uint32_t number)
{
    return number % MAJOR_EVERY
               ? &milestones[(script + number) % MILESTONES]
               : &major_milestones[(script + number / MAJOR_EVERY) % MAJOR_MILESTONES];
}

static uint64_t check_of(uint64_t script, uint32_t number)
{
    return (swvi_hash(script, number) | 1) << COUNT_BITS;
}

typedef int8_t narrow_vector __attribute__((vector_size(16), aligned(1), may_alias));
typedef int16_t wide_vector __attribute__((vector_size(16), aligned(1), may_alias));

/* A line ends at a line feed, and at a carriage return that none follows. True is -1 here. */
static uint32_t count_narrow(const char *text, size_t size)
{
    narrow_vector sum = {0};
    for (size_t at = 0; at < size; at += sizeof sum) {
        narrow_vector units = *(const narrow_vector *)(text + at);
        narrow_vector next = *(const narrow_vector *)(text + at + 1);
        sum -= (units == '\n') | ((units == '\r') & (next != '\n'));
    }
    uint32_t count = 0;
    for (size_t i = 0; i < sizeof sum; i++)
        count += (uint8_t)sum[i];
    return count;
}

/* Unicode's separators of lines and of paragraphs end one too. */
static uint32_t count_wide(const char *text, size_t size)
{
    wide_vector sum = {0};
    for (size_t at = 0; at < size; at += sizeof sum) {
        wide_vector units = *(const wide_vector *)(text + at);
        wide_vector next = *(const wide_vector *)(text + at + 2);
        sum -= (units == '\n') | ((units == '\r') & (next != '\n')) | ((units | 1) == 0x2029);
    }
    uint32_t count = 0;
    for (size_t i = 0; i < sizeof sum / 2; i++)
        count += (uint16_t)sum[i];
    return count;
}

/* Adds the line ends among the characters from `from` up to `to`. */
static bool count_ends(const struct v8_heap *heap, struct v8_run text, uint32_t from, uint32_t to,
                       uint32_t *count)
{
    char piece[PIECE_BYTES + 2 * sizeof(wide_vector)];
    const size_t width = text.width, end = to * width;
    for (size_t at = from * width; at < end; at += PIECE_BYTES) {
        size_t size = end - at < PIECE_BYTES ? end - at : PIECE_BYTES;
        memset(piece + size, 0, 2 * sizeof(wide_vector));
        size_t ahead = at + size < text.length * width ? width : 0;
        if (!v8_read(heap, piece, text.address + at, size + ahead))
            return false;
        /* The next character is not counted, nor is a carriage return that it is the pair of. */
        bool splits_pair =
            !memcmp(piece + size - width, "\r", width) && !memcmp(piece + size, "\n", width);
        memset(piece + size, 0, width);
        *count += (width == 1 ? count_narrow(piece, size) : count_wide(piece, size)) - splits_pair;
    }
    return true;
}

int32_t swvi_v8_line(const struct v8_heap *heap, uintptr_t script, int32_t position)
{
    uintptr_t source = v8_word(heap, script + V8_SCRIPT_SOURCE);
    uintptr_t offset = v8_word(heap, script + V8_SCRIPT_LINE_OFFSET);
    struct v8_run text; /* all of it, since V8 flattens a script before it parses it */
    if (position < 0 || position > V8_MOST_COUNTED || !v8_is_smi(offset) ||
        !swvi_v8_run(heap, source, 0, &text) || (uint32_t)position > text.length)
        return 0;
    uint64_t key =
        swvi_hash(swvi_hash(text.address, text.length), v8_word(heap, script + V8_SCRIPT_ID));
    uint32_t last = (uint32_t)position / MILESTONE_DISTANCE, number = last, count = 0;
    for (; number; number--) {
        uint64_t found = atomic_load_explicit(place_of(key, number), memory_order_relaxed) ^
                         check_of(key, number);
        if (!(found >> COUNT_BITS)) {
            count = (uint32_t)found;
            break;
        }
    }
    while (number < last) {
        uint32_t from = number++ * MILESTONE_DISTANCE;
        if (!count_ends(heap, text, from, from + MILESTONE_DISTANCE, &count))
            return 0;
        atomic_store_explicit(place_of(key, number), check_of(key, number) | count,
                              memory_order_relaxed);
    }
    if (!count_ends(heap, text, last * MILESTONE_DISTANCE, (uint32_t)position, &count))
        return 0;
    int64_t line = (int64_t)count + 1 + v8_smi(offset);
    return line > 0 && line <= INT32_MAX ? (int32_t)line : 0;
}

bool swvi_v8_is_at_loop(const struct v8_heap *heap, uintptr_t shared, int32_t position)
{
    static const char keywords[][6] = {"for", "while", "do"};
    uintptr_t script = position < 0 ? 0 : swvi_v8_script_of(heap, shared);
    char text[sizeof *keywords + 1] = {0};
    if (script)
        swvi_v8_text_from(heap, v8_word(heap, script + V8_SCRIPT_SOURCE), (uint32_t)position, text,
                          sizeof text);
    for (size_t i = 0; i < ARRAY_LENGTH(keywords); i++) {
        size_t length = strlen(keywords[i]);
        if (strncmp(text, keywords[i], length) == 0 && (uint8_t)((text[length] | 0x20) - 'a') >= 26)
            return true;
    }
    return false;
}
