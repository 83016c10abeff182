#include "symbols/jit_files/perf_map.h"

#include <string.h>

enum {
    MAX_LINE = 1 << 16,
    /* Buffers are multiples of this, so a file of such a size may have been cut within a name. */
    BUFFER_UNIT = 1024
};

struct text {
    const char *at, *end;
};

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static void skip_blanks(struct text *text)
{
    while (text->at < text->end && is_blank(*text->at))
        text->at++;
}

static int digit_value(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

/* Returns 0, which is neither an address nor a size, unless a number and a blank come next. */
static uint64_t take_number(struct text *text)
{
    skip_blanks(text);
    if (text->end - text->at > 2 && text->at[0] == '0' && (text->at[1] | 0x20) == 'x')
        text->at += 2;
    uint64_t value = 0;
    for (; text->at < text->end && digit_value(*text->at) >= 0 && !(value >> 60); text->at++)
        value = value << 4 | (unsigned)digit_value(*text->at);
    return text->at < text->end && is_blank(*text->at) ? value : 0;
}

static void add_line(struct swvi_jit_names *names, struct text text, struct swvi_arrival arrival)
{
    uint64_t start = take_number(&text), size = take_number(&text);
    skip_blanks(&text);
    while (text.end > text.at && is_blank(text.end[-1]))
        text.end--;
    size_t length = (size_t)(text.end - text.at);
    if (start && size && !memchr(text.at, '\0', length))
        swvi_jit_names_add_untimed(names, swvi_jit_code_new(names, text.at, length), start, size,
                                   arrival);
}

void swvi_perf_map_read(FILE *file, const struct swvi_map_part *part, struct swvi_jit_names *names)
{
    char *line = swvi_pool_alloc(&names->pool, MAX_LINE);
    /* Reading begins a byte early, so that what is left of a line that began before is dropped. */
    uint64_t offset = part->start ? part->start - 1 : 0;
    if (!line || !part->growth_count || fseeko(file, (off_t)offset, SEEK_SET) < 0)
        return;
    size_t length = part->start ? MAX_LINE : 0;
    const struct swvi_growth *growth = part->growth, *last = growth + part->growth_count - 1;
    for (int c; offset < last->size && (c = getc_unlocked(file)) != EOF; offset++) {
        while (growth->size <= offset)
            growth++;
        if (c == '\n' && length < MAX_LINE)
            add_line(names, (struct text){line, line + length}, growth->arrival);
        if (c == '\n')
            length = 0;
        else if (length < MAX_LINE && (c || length)) /* a hole in the file reads as NULs */
            line[length++] = (char)c;
    }
    if (part->is_finished && length < MAX_LINE && offset % BUFFER_UNIT)
        add_line(names, (struct text){line, line + length}, growth->arrival);
}
