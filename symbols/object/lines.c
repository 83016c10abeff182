#include "symbols/object/lines.h"

#include <stdlib.h>

void swvi_object_lines_open(struct object_lines *reader, struct file *file)
{
    *reader = (struct object_lines){.file = file};
    swvi_debug_info_changes(&file->debug_info, &reader->changes);
    swvi_sort_by_key(reader->changes.items, reader->changes.count, sizeof(uint64_t));
}

void swvi_object_lines_close(struct object_lines *reader)
{
    free(reader->changes.items);
    free(reader->lines.items);
    free(reader->inlined.items);
    swvi_table_free(&reader->calls);
}

static const char *source_of(const struct level *level)
{
    return level->defined_in ? level->defined_in : level->source;
}

/* A registered function has one source, so a line of another file would be taken for one of it. */
static int32_t line_in(const struct level *level, const char *source)
{
    return level->source == source ? level->line : 0;
}

/* Returns the call's number, as in swv_code_line; or 0 if memory ran out. */
static uint32_t number_call(struct object_lines *reader, const swv_code_inline *call)
{
    struct pool *pool = &reader->file->resolver->pool;
    uint64_t callee = swvi_hash(call->definition, (uintptr_t)call->name);
    uint64_t site = (uint64_t)call->caller << 32 | (uint32_t)call->call_line;
    uintptr_t number = (uintptr_t)swvi_table_get(&reader->calls, callee, site);
    if (!number && PUSH(pool, reader->inlined, *call)) {
        number = reader->inlined.count;
        swvi_table_put(pool, &reader->calls, callee, site, (void *)number);
    }
    return (uint32_t)number;
}

static void add_line(struct object_lines *reader, const swv_code_desc *desc, uint64_t address)
{
    const struct location *location = swvi_file_lookup(reader->file, address);
    if (!location)
        return;
    const struct level *level = &location->levels[location->level_count - 1];
    swv_code_line line = {.code_offset = (uint32_t)(address - (uintptr_t)desc->start),
                          .line = line_in(level, desc->source)};
    while (level != location->levels) {
        const char *source = source_of(--level);
        swv_code_inline call = {.name = level->name,
                                .source = source == desc->source ? NULL
                                          : source               ? source
                                                                 : "",
                                .first_line = level->first_line,
                                .call_line = line.line,
                                .caller = line.inlined,
                                .definition = level->definition};
        line.inlined = number_call(reader, &call);
        line.line = line_in(level, source);
    }
    size_t count = reader->lines.count;
    swv_code_line before = count ? reader->lines.items[count - 1] : (swv_code_line){0};
    if (line.line != before.line || line.inlined != before.inlined)
        (void)PUSH(&reader->file->resolver->pool, reader->lines, line);
}

void swvi_object_describe(struct object_lines *reader, swv_code_desc *desc)
{
    uint64_t start = (uintptr_t)desc->start;
    const struct location *entry = swvi_file_lookup(reader->file, start);
    if (!entry)
        return;
    const struct level *function = &entry->levels[entry->level_count - 1];
    desc->name = function->name;
    desc->source = source_of(function);
    desc->first_line = function->first_line;
    desc->definition = function->definition;

    reader->lines.count = reader->inlined.count = 0;
    swvi_table_free(&reader->calls);
    const address_list *changes = &reader->changes;
    for (uint64_t at = start; at - start < desc->length;) {
        add_line(reader, desc, at);
        size_t next = swvi_count_below(changes->items, changes->count, sizeof at, at + 1);
        at = next < changes->count ? changes->items[next] : start + desc->length;
    }
    desc->lines = reader->lines.items;
    desc->line_count = reader->lines.count;
    desc->inlined = reader->inlined.items;
    desc->inlined_count = reader->inlined.count;
}
