#include "symbols/digest.h"

#include <string.h>

#include "symbols/namesakes.h"

static uint64_t hash_binary(const struct file *file)
{
    if (file->build_id.size)
        return swvi_hash_bytes(0, file->build_id.bytes, file->build_id.size);
    return swvi_hash_bytes(0, file->path, strlen(file->path));
}

/* Units reach one header by different ways, such as "a/../x.h" and "b/.././x.h". */
static uint64_t hash_path(uint64_t hash, const char *path)
{
    size_t skipped = 0;
    for (size_t end = strlen(path); end;) {
        const char *slash = memrchr(path, '/', end), *part = slash ? slash + 1 : path;
        size_t length = (size_t)(path + end - part);
        bool is_dots = length <= 2 && strncmp(part, "..", length) == 0;
        if (is_dots)
            skipped += length == 2;
        else if (skipped)
            skipped--;
        else
            hash = swvi_hash_bytes(hash, part, length);
        end = slash ? (size_t)(slash - path) : 0;
    }
    return hash;
}

static bool is_header(const char *path)
{
    const char *ending = strrchr(basename(path), '.');
    return !ending || ending[1] == 'h' || strcmp(ending, ".tcc") == 0 ||
           strcmp(ending, ".inl") == 0;
}

/*
 * A header's function is the same in every binary. Other files are often compiled into several
 * with different options, or are at the same relative path in unrelated projects.
 */
static uint64_t digest_position(const struct file *file, const char *path,
                                const struct level *level, const char *name)
{
    uint64_t hash = hash_path(is_header(path) ? 0 : hash_binary(file), path);
    hash = swvi_hash(swvi_hash(hash, (uint64_t)level->first_line), (uint64_t)level->first_column);
    return name ? swvi_hash_bytes(hash, name, strlen(name)) : hash;
}

/*
 * The name that the inlined copies of a compiled function have, which may not be its symbol's. But
 * "f.part.0" is shown apart from f, as is a function that was merged with others.
 */
static const char *name_when_inlined(struct file *file, const struct location *location,
                                     struct symbol *symbol)
{
    const char *shown = location->levels[location->level_count - 1].name;
    if (!shown || !symbol || !location->function ||
        shown != swvi_symbol_name(&file->resolver->pool, symbol))
        return shown;
    const char *dot = strchr(shown, '.');
    const char *name =
        dot && dot[1] != '.' ? NULL : swvi_scope_name(&file->debug_info, location->function);
    return name ? name : shown;
}

/* The file in which the function begins. With line tables alone, its other lines may be a header's.
 */
static const char *source_at_entry(struct file *file, uint64_t entry)
{
    level_list *levels = &file->scratch;
    levels->count = 0;
    swvi_debug_info_levels(&file->debug_info, entry, levels);
    return levels->count ? levels->items[levels->count - 1].source : NULL;
}

static uint64_t digest_symbol(struct file *file, const struct symbol *symbol, struct level *level)
{
    struct kinship kinship = {0};
    if (symbol)
        kinship = swvi_symbol_kinship(&file->resolver->pool, &file->symtab, symbol);
    if (!level->source)
        level->source = kinship.source;
    return swvi_hash(hash_binary(file), kinship.key);
}

void swvi_digest_levels(struct file *file, struct location *location, struct symbol *symbol)
{
    struct level *last = &location->levels[location->level_count - 1];
    for (struct level *level = location->levels; level <= last; level++) {
        const char *path = level->defined_in;
        if (!path && level < last)
            path = level->source;
        else if (!path && location->entry)
            path = source_at_entry(file, location->entry);
        if (path)
            level->definition = digest_position(
                file, path, level,
                level < last ? level->name : name_when_inlined(file, location, symbol));
        else if (level == last)
            level->definition = digest_symbol(file, symbol, level);
    }
    /* All programs get this from the C library, and their stacks should keep one root. */
    if (last->name && strcmp(last->name, "_start") == 0)
        last->definition = 1;
}
