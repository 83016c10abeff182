#include "base/line.h"

#include "base/printable.h"

/* Room is always left for a newline and a NUL. */
#define RESERVED 2

/* The bytes are one character or one escape, so they are added together or not at all. */
static void add_bytes(struct swvi_line *line, const char *bytes, size_t count)
{
    if (line->length + count + RESERVED > line->size) {
        if (!line->flush)
            return;
        line->flush(line);
    }
    for (size_t i = 0; i < count; i++)
        line->text[line->length++] = bytes[i];
    line->text[line->length] = '\0';
}

static char digit(uint64_t value)
{
    return "0123456789abcdef"[value];
}

void swvi_line_add(struct swvi_line *line, const char *text)
{
    while (*text) {
        const unsigned char *bytes = (const unsigned char *)text;
        size_t length = swvi_printable_length(bytes);
        if (length)
            add_bytes(line, text, length);
        else
            add_bytes(line, (char[]){'\\', 'x', digit(*bytes / 16), digit(*bytes % 16)}, 4);
        text += length ? length : 1;
    }
}

static void add_number(struct swvi_line *line, uint64_t number, unsigned base, int min_digits)
{
    char digits[20];
    size_t first = sizeof digits;
    for (; number || min_digits > 0; number /= base, min_digits--)
        digits[--first] = digit(number % base);
    add_bytes(line, digits + first, sizeof digits - first);
}

void swvi_line_decimal(struct swvi_line *line, uint64_t number)
{
    add_number(line, number, 10, 1);
}

void swvi_line_hex(struct swvi_line *line, uint64_t number, int min_digits)
{
    swvi_line_add(line, "0x");
    add_number(line, number, 16, min_digits);
}

void swvi_line_pad(struct swvi_line *line, size_t column)
{
    for (size_t count = column > line->length ? column - line->length : 1; count; count--)
        add_bytes(line, " ", 1);
}

void swvi_line_end(struct swvi_line *line)
{
    if (line->flush && line->length + RESERVED > line->size)
        line->flush(line);
    line->text[line->length++] = '\n';
    line->text[line->length] = '\0';
}
