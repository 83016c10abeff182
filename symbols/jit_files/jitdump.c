#include "symbols/jit_files/jitdump.h"

#include <stdlib.h>
#include <string.h>

#include "base/printable.h"
#include "jitreg/jitdump.h"

/*
 * `perf inject` once took the address of a line to count from the start of the ELF file that it
 * makes, so some JITs add the size of an ELF header. One of them signs its header with this mark.
 */
#define LINE_BIAS 0x40
#define MARK_OF_BIAS 0xdeadbeef

enum {
    MAX_NAME = 1 << 16,
    MAX_LINES_RECORD = 1 << 24
};

/* What has been said of one address. */
struct slot {
    struct swvi_jit_code *code;  /* that begins there now */
    struct swvi_jit_line *lines; /* for the code that is about to be loaded there */
    size_t line_count;
};

struct reader {
    const struct swvi_dump_part *part;
    struct swvi_jit_names *names;
    bool has_times;
    uint64_t line_bias;
    struct table slots;
    VECTOR(char) record; /* as much of the present record as is needed */
};

static struct slot *slot_at(struct reader *reader, uint64_t address)
{
    struct slot *slot = swvi_table_get(&reader->slots, address, 0);
    if (!slot) {
        slot = swvi_pool_alloc(&reader->names->pool, sizeof *slot);
        swvi_table_put(&reader->names->pool, &reader->slots, address, 0, slot);
    }
    return slot;
}

static bool copy_fixed_part(const struct reader *reader, void *fixed, size_t size)
{
    return reader->record.count >= size && memcpy(fixed, reader->record.items, size);
}

static bool has_time(const struct reader *reader, const struct dump_record *record)
{
    return reader->has_times && record->time && record->time <= reader->part->now_ns;
}

/* A forked child may go on writing to its parent's file. */
static bool counts(const struct reader *reader, const struct dump_record *record, uint32_t pid)
{
    const struct swvi_dump_part *part = reader->part;
    if (pid && pid != part->pid)
        return false;
    return has_time(reader, record) ? part->from_ns <= record->time && record->time < part->until_ns
                                    : part->written_ns != 0;
}

static void add(struct reader *reader, const struct dump_record *record, struct swvi_jit_code *code,
                uint64_t start, uint64_t size)
{
    if (has_time(reader, record))
        swvi_jit_names_add_timed(reader->names, code, start, size, record->time);
    else
        swvi_jit_names_add_untimed(reader->names, code, start, size,
                                   (struct swvi_arrival){0, reader->part->written_ns});
}

static void read_code(struct reader *reader)
{
    struct dump_code load;
    struct slot *slot =
        copy_fixed_part(reader, &load, sizeof load) ? slot_at(reader, load.address) : NULL;
    if (!slot)
        return;
    const char *name = reader->record.items + sizeof load;
    size_t room = reader->record.count - sizeof load, length = strnlen(name, room);
    struct swvi_jit_code *code = NULL;
    if (length < room && counts(reader, &load.record, load.pid))
        code = swvi_jit_code_new(reader->names, name, length);
    if (code) {
        code->lines = slot->lines;
        code->line_count = slot->line_count;
        slot->code = code;
        add(reader, &load.record, code, load.address, load.length);
    }
    *slot = (struct slot){.code = slot->code};
}

static void read_move(struct reader *reader)
{
    struct dump_move move;
    if (!copy_fixed_part(reader, &move, sizeof move) || !counts(reader, &move.record, move.pid))
        return;
    struct slot *from = slot_at(reader, move.old_address), *to = slot_at(reader, move.address);
    if (!from || !to || !from->code)
        return;
    struct swvi_jit_code *code = from->code;
    from->code = NULL;
    to->code = code;
    if (has_time(reader, &move.record))
        swvi_generated_end(&reader->names->timed, move.old_address, move.record.time);
    add(reader, &move.record, code, move.address, move.length);
}

/* Of entries for one address the last holds, and sorting would lose their order. */
static size_t put_in_order(struct swvi_jit_line *lines, size_t count)
{
    size_t kept = 0;
    bool is_sorted = true;
    for (size_t i = 0; i < count; i++) {
        is_sorted &= !kept || lines[kept - 1].offset <= lines[i].offset;
        kept -= kept && lines[kept - 1].offset == lines[i].offset;
        lines[kept++] = lines[i];
    }
    if (!is_sorted)
        swvi_sort_by_key(lines, kept, sizeof *lines);
    return kept;
}

static bool is_text(const char *text)
{
    for (size_t length; *text; text += length)
        if (!(length = swvi_printable_length((const unsigned char *)text)))
            return false;
    return true;
}

/*
 * A damaged table is dropped whole, since the line before a gap would seem to cover the gap. Such
 * tables are common: Node.js 20 and 22 write freed memory in the place of the source's name.
 */
static void read_lines(struct reader *reader)
{
    struct pool *pool = &reader->names->pool;
    struct dump_lines table;
    if (!copy_fixed_part(reader, &table, sizeof table) ||
        table.count > reader->record.count / sizeof(struct dump_line))
        return;
    struct swvi_jit_line *lines = swvi_pool_alloc(pool, table.count * sizeof *lines);
    struct slot *slot = slot_at(reader, table.address);
    const char *at = reader->record.items + sizeof table, *source = NULL;
    const char *end = reader->record.items + reader->record.count;
    for (size_t i = 0; lines && i < table.count; i++) {
        struct dump_line entry;
        const char *text = at + sizeof entry;
        if ((size_t)(end - at) <= sizeof entry || !memchr(text, '\0', (size_t)(end - text)))
            return;
        memcpy(&entry, at, sizeof entry);
        uint64_t offset = entry.address - reader->line_bias - table.address;
        bool has_same_source = strcmp(text, "\xff") == 0;
        if (offset > MAX_CODE_SIZE || !(has_same_source || is_text(text)))
            return;
        if (!has_same_source)
            source = *text ? swvi_intern(pool, text) : NULL;
        lines[i] = (struct swvi_jit_line){offset, source, entry.line};
        at = text + strlen(text) + 1;
    }
    if (lines && slot)
        *slot = (struct slot){slot->code, lines, put_in_order(lines, table.count)};
}

static size_t bytes_needed(const struct dump_record *record)
{
    size_t most = record->type == DUMP_CODE    ? sizeof(struct dump_code) + MAX_NAME
                  : record->type == DUMP_MOVE  ? sizeof(struct dump_move)
                  : record->type == DUMP_LINES ? MAX_LINES_RECORD
                                               : sizeof *record;
    return record->size < most ? record->size : most;
}

/* A load whose code has not all been written yet is still of use, if its name is whole. */
static bool read_record(struct reader *reader, FILE *file)
{
    struct dump_record record;
    if (fread(&record, sizeof record, 1, file) != 1 || record.size < sizeof record)
        return false;
    size_t needed = bytes_needed(&record);
    if (!swvi_reserve(&reader->names->pool, &reader->record.items, &reader->record.capacity, needed,
                      1))
        return false;
    char *body = mempcpy(reader->record.items, &record, sizeof record);
    reader->record.count = sizeof record + fread(body, 1, needed - sizeof record, file);
    if (record.type == DUMP_CODE)
        read_code(reader);
    else if (record.type == DUMP_MOVE)
        read_move(reader);
    else if (record.type == DUMP_LINES)
        read_lines(reader);
    return reader->record.count == needed &&
           (needed == record.size || fseeko(file, (off_t)(record.size - needed), SEEK_CUR) == 0);
}

void swvi_jitdump_read(FILE *file, const struct swvi_dump_part *part, struct swvi_jit_names *names)
{
    struct dump_header header;
    rewind(file);
    if (fread(&header, sizeof header, 1, file) != 1 || header.magic != JITDUMP_MAGIC ||
        header.size < sizeof header || fseeko(file, header.size, SEEK_SET) < 0)
        return;
    bool is_shifted = part->has_shifted_lines || header.padding == MARK_OF_BIAS;
    struct reader reader = {.part = part,
                            .names = names,
                            .has_times = !(header.flags & DUMP_TIMES_ARE_CYCLES),
                            .line_bias = is_shifted ? LINE_BIAS : 0};
    while (!feof(file) && !ferror(file) && read_record(&reader, file))
        continue;
    swvi_table_free(&reader.slots);
    free(reader.record.items);
}
