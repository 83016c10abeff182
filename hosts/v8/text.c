#include "hosts/v8/text.h"

#include "base/util.h"

/* Of strings within strings. A name that is put together in a loop can have many levels. */
#define MOST_LEVELS 1024

#define REPLACEMENT_CHARACTER 0xfffd

static bool read_string(const struct v8_heap *heap, uintptr_t word, struct v8_object *string,
                        uint32_t *length)
{
    *string = swvi_v8_object(heap, word);
    return string->type < V8_FIRST_NON_STRING &&
           v8_read(heap, length, string->address + V8_STRING_LENGTH, sizeof *length) &&
           *length <= INT32_MAX;
}

/*
 * An external string that is not cached has only a C++ object, whose class is the embedder's. Those
 * of Node, and V8's own, keep the address of the characters next to their count.
 */
static uintptr_t uncached_characters(const struct v8_heap *heap, uintptr_t resource, size_t length)
{
    uintptr_t words[5];
    if (!v8_read(heap, words, resource, sizeof words))
        return 0;
    for (size_t i = 1; i + 1 < ARRAY_LENGTH(words); i++)
        if (words[i + 1] == length && words[i] >> 16)
            return words[i];
    return 0;
}

static uintptr_t characters_of(const struct v8_heap *heap, struct v8_object string, size_t length)
{
    if ((string.type & V8_STRING_FORM_MASK) == V8_STRING_SEQUENTIAL)
        return string.address + V8_STRING_FIRST;
    if (string.type & V8_STRING_UNCACHED)
        return uncached_characters(heap, v8_word(heap, string.address + V8_STRING_FIRST), length);
    return v8_word(heap, string.address + V8_STRING_SECOND);
}

bool swvi_v8_run(const struct v8_heap *heap, uintptr_t word, uint32_t from, struct v8_run *run)
{
    struct v8_object string, part;
    uint32_t length, part_length;
    if (!read_string(heap, word, &string, &length) || from > length)
        return false;
    *run = (struct v8_run){.length = length - from, .width = 1};
    for (int level = 0; run->length && level < MOST_LEVELS; level++) {
        if (from >= length)
            return false;
        if (run->length > length - from)
            run->length = length - from;
        unsigned form = string.type & V8_STRING_FORM_MASK;
        if (form == V8_STRING_SEQUENTIAL || form == V8_STRING_EXTERNAL) {
            uintptr_t characters = characters_of(heap, string, length);
            run->width = string.type & V8_STRING_ONE_BYTE ? 1 : 2;
            run->address = characters + (uintptr_t)from * run->width;
            return characters >> 16;
        }
        uintptr_t second =
            form == V8_STRING_THIN ? 0 : v8_word(heap, string.address + V8_STRING_SECOND);
        if (!read_string(heap, v8_word(heap, string.address + V8_STRING_FIRST), &part,
                         &part_length))
            return false;
        if (form == V8_STRING_SLICED) {
            from += (uint32_t)v8_smi(second);
        } else if (form == V8_STRING_CONS && from >= part_length) {
            from -= part_length;
            if (!read_string(heap, second, &part, &part_length))
                return false;
        }
        string = part;
        length = part_length;
    }
    return !run->length;
}

struct utf8 {
    char *at, *end;
    uint32_t pending; /* the first half of a surrogate pair, or 0 */
    bool is_full;
};

static void put_character(struct utf8 *text, uint32_t character)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    text->is_full |= text->end - text->at <= more;
    if (text->is_full)
        return;
    *text->at++ = (char)(leads[more] | character >> 6 * more);
    while (more--)
        *text->at++ = (char)(0x80 | (character >> 6 * more & 0x3f));
}

static void put_unit(struct utf8 *text, uint32_t unit)
{
    uint32_t first = text->pending;
    bool is_second = unit >> 10 == 0xdc00 >> 10;
    text->pending = unit >> 10 == 0xd800 >> 10 ? unit : 0;
    if (first && is_second) {
        put_character(text, 0x10000 + ((first & 0x3ff) << 10 | (unit & 0x3ff)));
        return;
    }
    if (first)
        put_character(text, REPLACEMENT_CHARACTER);
    if (!text->pending)
        put_character(text, unit && !is_second ? unit : REPLACEMENT_CHARACTER);
}

static bool put_run(const struct v8_heap *heap, struct utf8 *text, struct v8_run run)
{
    union {
        uint8_t narrow[32];
        uint16_t wide[32];
    } units;
    for (size_t at = 0; at < run.length && !text->is_full; at += ARRAY_LENGTH(units.wide)) {
        size_t count = run.length - at;
        if (count > ARRAY_LENGTH(units.wide))
            count = ARRAY_LENGTH(units.wide);
        if (!v8_read(heap, &units, run.address + at * run.width, count * run.width))
            return false;
        for (size_t i = 0; i < count; i++)
            put_unit(text, run.width == 1 ? units.narrow[i] : units.wide[i]);
    }
    return true;
}

int swvi_v8_text_from(const struct v8_heap *heap, uintptr_t string, uint32_t from, char *to,
                      size_t size)
{
    struct utf8 text = {.at = to, .end = to + size - 1};
    struct v8_run run = {.length = 1};
    for (; run.length && !text.is_full; from += run.length) {
        if (!swvi_v8_run(heap, string, from, &run) || !put_run(heap, &text, run)) {
            *to = '\0';
            return -1;
        }
    }
    if (text.pending)
        put_character(&text, REPLACEMENT_CHARACTER);
    *text.at = '\0';
    return (int)(text.at - to);
}
