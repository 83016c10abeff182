#include "profile/sources.h"

#include <stdlib.h>
#include <string.h>

/*
 * A recording does not say where a relative path led. It is taken for the file of another path if
 * it spells that path's end, and the two have a function in common. An "ending" is such a spelling
 * together with that function's digest.
 */
struct endings {
    struct rows keys;
    struct rows files; /* by key: the first source that has it */
};

static bool is_path(const swv_profile *profile, const struct function *function)
{
    const char *source = string_at(profile, function->source);
    return function->flags & SWV_FRAME_SOURCE_FILE || source[0] == '/' ||
           strncmp(source, "./", 2) == 0 || strncmp(source, "../", 3) == 0;
}

static const char *skip_dots(const char *path)
{
    while (path[0] == '.' && path[1] == '/')
        path += 1 + strspn(path + 1, "/");
    return path;
}

/* Returns the first file that was given with this ending. */
static uint32_t add_ending(struct endings *endings, uint64_t definition, const char *end,
                           uint32_t file)
{
    end = skip_dots(end);
    uint64_t key = swvi_hash_bytes(definition, end, strlen(end));
    uint32_t number = swvi_rows_intern(&endings->keys, &key);
    if (number == endings->files.count)
        swvi_rows_append(&endings->files, &file);
    return *endings->keys.error ? file : *ROW_AT(&endings->files, uint32_t, number);
}

/* "./m.lua" may have joined "m.lua" before that joined "/srv/m.lua". */
static uint32_t last_joined(const struct names *names, uint32_t source)
{
    while (source != names->file_of[source])
        source = names->file_of[source];
    return source;
}

/* Absolute paths go first, and each stays a file of its own. */
static void join_spellings(struct names *names, const bool *is_script)
{
    struct endings endings;
    swvi_rows_init(&endings.keys, sizeof(uint64_t), names->error);
    swvi_rows_init(&endings.files, sizeof(uint32_t), names->error);
    for (int absolute = 1; absolute >= 0; absolute--) {
        for (uint32_t i = 1; i < count_of(names->profile, FUNCTIONS) && !*names->error; i++) {
            const struct function *function = function_at(names->profile, i);
            uint32_t source = names->text_of[function->source];
            const char *path = name_at(names, source);
            if (!is_script[i] || !function->definition || !is_path(names->profile, function) ||
                (*path == '/') != absolute)
                continue;
            for (const char *at = path; absolute && (at = strchr(at, '/'));)
                add_ending(&endings, function->definition, ++at, source);
            uint32_t file = last_joined(names, source);
            if (*name_at(names, file) != '/')
                names->file_of[file] =
                    last_joined(names, add_ending(&endings, function->definition, path, file));
        }
    }
    swvi_rows_free(&endings.keys);
    swvi_rows_free(&endings.files);
    for (uint32_t source = 1; source < names->source_count; source++)
        names->file_of[source] = last_joined(names, source);
}

/* How many bytes the two have in common at their ends. */
static size_t shared_end(const char *a, const char *b)
{
    size_t i = strlen(a), j = strlen(b), shared = 0;
    while (shared < i && shared < j && a[i - shared - 1] == b[j - shared - 1])
        shared++;
    return shared;
}

static int compare_backwards(const void *left, const void *right, void *names)
{
    const char *a = name_at(names, *(const uint32_t *)left);
    const char *b = name_at(names, *(const uint32_t *)right);
    size_t shared = shared_end(a, b), i = strlen(a) - shared, j = strlen(b) - shared;
    return (i ? (unsigned char)a[i - 1] : 0) - (j ? (unsigned char)b[j - 1] : 0);
}

/* Once the paths are sorted by their ends, those that end most like a path are its neighbours. */
static void shorten_paths(struct names *names, uint32_t *paths, size_t count)
{
    qsort_r(paths, count, sizeof *paths, compare_backwards, names);
    for (size_t i = 0; i < count; i++) {
        const char *path = name_at(names, paths[i]);
        size_t before = i ? shared_end(path, name_at(names, paths[i - 1])) : 0;
        size_t after = i + 1 < count ? shared_end(path, name_at(names, paths[i + 1])) : 0;
        const char *slash = memrchr(path, '/', strlen(path) - (before > after ? before : after));
        if (slash && slash[1])
            names->short_of[paths[i]] = swvi_names_format(names, "%s", slash + 1);
    }
}

static void shorten_files(struct names *names, const bool *is_script)
{
    uint32_t *paths = swvi_zeroed(names->source_count, sizeof *paths, names->error);
    size_t count = 0;
    for (uint32_t i = 1; i < count_of(names->profile, FUNCTIONS) && paths; i++) {
        const struct function *function = function_at(names->profile, i);
        uint32_t file = names->file_of[names->text_of[function->source]];
        if (!is_script[i] || names->short_of[file])
            continue;
        names->short_of[file] = file;
        if (is_path(names->profile, function))
            paths[count++] = file;
    }
    if (paths)
        shorten_paths(names, paths, count);
    free(paths);
}

void swvi_find_sources(struct names *names, const bool *is_script)
{
    const swv_profile *profile = names->profile;
    for (uint32_t i = 1; i < count_of(profile, FUNCTIONS); i++)
        swvi_names_text(names, function_at(profile, i)->source);
    names->file_of = swvi_zeroed(names->texts.count, sizeof(uint32_t), names->error);
    names->short_of = swvi_zeroed(names->texts.count, sizeof(uint32_t), names->error);
    if (*names->error)
        return;
    names->source_count = names->texts.count;
    for (uint32_t i = 1; i < count_of(profile, FUNCTIONS); i++) {
        uint32_t source = names->text_of[function_at(profile, i)->source];
        if (is_script[i])
            names->file_of[source] = source;
    }
    join_spellings(names, is_script);
    shorten_files(names, is_script);
}
