#include "hosts/python/lines.h"

#define LONGEST_TABLE (16 << 20)

/* From 3.11, an entry's first byte has its top bit set, then one of these forms, then a length. */
enum {
    FORM_SAME_LINE = 10, /* as are all below it; the next two move on by one and two lines */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    FORM_NO_LINE = 15
};

void swvi_python_lines_begin(const struct reader *reader, uintptr_t bytes_object,
                             int32_t first_line, struct line_table *table)
{
    uintptr_t fields = bytes_object + reader->layout->header;
    size_t size = 0;
    *table = (struct line_table){.reader = reader, .next = fields + 16, .line = first_line};
    table->failed =
        !swv_walk_read_wild(reader->walk, &size, fields, sizeof size) || size > LONGEST_TABLE;
    table->end = table->next + (table->failed ? 0 : size);
}

static NOINLINE bool refill(struct line_table *table)
{
    size_t size = sizeof table->piece - table->next % sizeof table->piece;
    size = size < table->end - table->next ? size : table->end - table->next;
    if (!size || table->failed)
        return false;
    table->failed = !swv_walk_read_wild(table->reader->walk, table->piece, table->next, size);
    table->next += size;
    table->at = 0;
    table->size = table->failed ? 0 : (uint8_t)size;
    return !table->failed;
}

/* -1 at the end. */
static int take_byte(struct line_table *table)
{
    return table->at < table->size || refill(table) ? table->piece[table->at++] : -1;
}

/* Six bits a byte, lowest first; the seventh says that more follow. */
static uint32_t take_number(struct line_table *table)
{
    uint32_t number = 0;
    for (unsigned shift = 0; shift < 32; shift += 6) {
        int byte = take_byte(table);
        number |= (uint32_t)(byte & 63) << shift;
        if (byte < 0 || !(byte & 64))
            break;
    }
    return number;
}

static void move_line(struct line_table *table, uint32_t step)
{
    table->line = (int32_t)((uint32_t)table->line + step);
}

static bool next_location(struct line_table *table, struct line_entry *entry)
{
    int first;
    while ((first = take_byte(table)) >= 0 && !(first & 128))
        continue; /* the columns of the last entry */
    if (first < 0)
        return false;
    unsigned form = (unsigned)first >> 3 & 15;
    if (form == FORM_NO_COLUMNS || form == FORM_LONG) {
        uint32_t number = take_number(table);
        move_line(table, number & 1 ? -(number >> 1) : number >> 1);
    } else if (form > FORM_SAME_LINE && form != FORM_NO_LINE) {
        move_line(table, form - FORM_SAME_LINE);
    }
    *entry = (struct line_entry){2 * ((first & 7) + 1), form == FORM_NO_LINE ? 0 : table->line,
                                 form < FORM_NO_COLUMNS};
    return true;
}

/* 3.10 has pairs of a size and a signed step. The lowest step stands for no line. */
static bool next_pair(struct line_table *table, struct line_entry *entry)
{
    int size = take_byte(table), step = take_byte(table);
    if (step < 0)
        return false;
    if (step != 128)
        move_line(table, (uint32_t)(step < 128 ? step : step - 256));
    *entry = (struct line_entry){(uint32_t)size, step == 128 ? 0 : table->line, false};
    return true;
}

bool swvi_python_lines_next(struct line_table *table, struct line_entry *entry)
{
    return table->reader->build->minor == 10 ? next_pair(table, entry)
                                             : next_location(table, entry);
}

int32_t swvi_python_line_at(const struct reader *reader, uintptr_t bytes_object, int32_t first_line,
                            int32_t offset)
{
    if (offset < 0)
        return first_line;
    struct line_table table;
    struct line_entry entry;
    swvi_python_lines_begin(reader, bytes_object, first_line, &table);
    while (swvi_python_lines_next(&table, &entry) && !table.failed)
        if ((offset -= (int32_t)entry.size) < 0)
            return entry.line > 0 ? entry.line : 0;
    return table.failed ? -1 : 0;
}
