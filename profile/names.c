#include "profile/names.h"

#include "profile/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* Interns text and frees it. text is NULL if there was no memory to make it. */
static uint32_t keep(struct names *names, char *text)
{
    if (!text) {
        *names->error = -ENOMEM;
        return 0;
    }
    uint32_t number = swvi_texts_intern(&names->texts, text, strlen(text));
    free(text);
    return number;
}

uint32_t swvi_names_text(struct names *names, uint32_t string)
{
    if (string && !names->text_of[string])
        names->text_of[string] = keep(names, swvi_printable(string_at(names->profile, string)));
    return names->text_of[string];
}

uint32_t swvi_names_format(struct names *names, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return keep(names, length < 0 ? NULL : text);
}

const char *swvi_names_short_source(const struct names *names, uint32_t source)
{
    if (source < names->short_count && names->short_of[source])
        return name_at(names, names->short_of[source]);
    return basename(name_at(names, source));
}

uint32_t swvi_names_thread(struct names *names, uint32_t thread)
{
    const struct thread *item = thread_at(names->profile, thread);
    const char *process = name_at(names, swvi_names_text(names, item->process_name));
    const char *name = name_at(names, swvi_names_text(names, item->name));
    if (*process && *name && strcmp(process, name) != 0)
        return swvi_names_format(names, "%s: %s (%u)", process, name, item->tid);
    return swvi_names_format(names, "%s (%u)",
                             *name      ? name
                             : *process ? process
                                        : "thread",
                             item->tid);
}

const char *swvi_names_command(struct names *names)
{
    uint32_t command = swvi_names_text(names, names->profile->run.command);
    return command ? name_at(names, command) : "Profile";
}

uint32_t swvi_names_marker(struct names *names, uint32_t title, bool hides_scripts)
{
    struct routine marker = {
        .title = title, .name = title, .is_marker = true, .hides_scripts = hides_scripts};
    return swvi_rows_append(&names->routines, &marker);
}

const char *swvi_activity_name(unsigned activity)
{
    static const char *const words[ACTIVITY_COUNT] = {"native", "interpreter",  "JIT",
                                                      "GC",     "JIT compiler", "unknown"};
    return words[activity];
}

/*
 * Finds the functions that are written in a script, and so are identified by where they are
 * defined.
 */
static void find_scripts(const swv_profile *profile, bool *is_script)
{
    for (uint32_t i = 1; i < count_of(profile, FRAMES); i++) {
        const struct frame *frame = frame_at(profile, i);
        const struct function *function = function_at(profile, frame->function);
        bool defined_there = function->flags & SWV_FRAME_NAME_HINT || function->first_line ||
                             frame->kind == SWV_KIND_INTERPRETED;
        if (frame->kind != SWV_KIND_NATIVE && function->source && defined_there)
            is_script[frame->function] = true;
    }
}

static bool is_path(const swv_profile *profile, const struct function *function)
{
    const char *source = string_at(profile, function->source);
    return function->flags & SWV_FRAME_SOURCE_FILE || source[0] == '/' ||
           strncmp(source, "./", 2) == 0 || strncmp(source, "../", 3) == 0;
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

static void shorten_sources(struct names *names, const bool *is_script)
{
    const swv_profile *profile = names->profile;
    for (uint32_t i = 1; i < count_of(profile, FUNCTIONS); i++)
        swvi_names_text(names, function_at(profile, i)->source);
    names->short_of = swvi_zeroed(names->texts.count, sizeof(uint32_t), names->error);
    uint32_t *paths = swvi_zeroed(names->texts.count, sizeof *paths, names->error);
    if (!*names->error) {
        names->short_count = names->texts.count;
        size_t count = 0;
        for (uint32_t i = 1; i < count_of(profile, FUNCTIONS); i++) {
            uint32_t source = names->text_of[function_at(profile, i)->source];
            if (!is_script[i] || names->short_of[source])
                continue;
            names->short_of[source] = source;
            if (is_path(profile, function_at(profile, i)))
                paths[count++] = source;
        }
        shorten_paths(names, paths, count);
    }
    free(paths);
}

static struct routine describe(struct names *names, const struct function *function, bool is_script)
{
    struct routine routine = {.first_line = function->first_line, .is_script = is_script};
    routine.name = swvi_names_text(names, function->name);
    routine.vm_name = swvi_names_text(names, function->vm_name);
    routine.source = swvi_names_text(names, function->source);
    if (!is_script)
        routine.module = swvi_names_text(names, module_at(names->profile, function->module)->path);
    if (routine.vm_name && (!routine.name || function->flags & SWV_FRAME_NO_SYMBOL))
        routine.name = routine.vm_name;
    if (function->flags & SWV_FRAME_TAIL_GAP)
        routine =
            (struct routine){.name = swvi_names_format(names, "[tail calls]"), .is_marker = true};
    return routine;
}

/*
 * A hinted name is what one caller calls a function, and varies with the caller, so such a function
 * is identified by its source position. A name that was read from the function's definition stays
 * part of its identity, because the script at one position may change during a run.
 */
static bool goes_by_position(const struct function *function)
{
    return (function->flags & (SWV_FRAME_NAME_HINT | SWV_FRAME_NAME_DEFINED)) ==
           SWV_FRAME_NAME_HINT;
}

static void merge_functions(struct names *names, const bool *is_script, struct rows *identities)
{
    for (uint32_t i = 0; i < count_of(names->profile, FUNCTIONS) && !*names->error; i++) {
        const struct function *function = function_at(names->profile, i);
        struct routine routine = describe(names, function, is_script[i]);
        bool by_position = routine.is_script && goes_by_position(function);
        /*
         * Static functions may share a name, so the first line is part of the identity. A native
         * function's source is not: it varies from line to line, as in macros.
         */
        uint32_t identity[] = {by_position ? 0 : routine.name, routine.vm_name,
                               routine.is_script ? routine.source : 0, routine.first_line,
                               routine.module};
        uint32_t number = swvi_rows_intern(identities, identity);
        if (number == names->routines.count)
            swvi_rows_append(&names->routines, &routine);
        else if (routine.name && !routine_at(names, number)->name)
            *ROW_AT(&names->routines, struct routine, number) = routine;
        names->routine_of[i] = number;
    }
}

static void give_title(struct names *names, struct routine *routine)
{
    if (!routine->name)
        routine->name = swvi_names_format(names, routine->is_script ? "?" : "[unknown]");
    const char *name = name_at(names, routine->name);
    if (routine->is_script)
        routine->title =
            swvi_names_format(names, "%s (%s:%u)", name,
                              swvi_names_short_source(names, routine->source), routine->first_line);
    else if (routine->vm_name && routine->vm_name != routine->name)
        routine->title =
            swvi_names_format(names, "%s (%s)", name, name_at(names, routine->vm_name));
    else
        routine->title = routine->name;
}

void swvi_names_init(struct names *names, const swv_profile *profile, int *error)
{
    *names = (struct names){.profile = profile, .error = error};
    size_t count = count_of(profile, FUNCTIONS);
    struct rows identities;
    swvi_texts_init(&names->texts, error);
    swvi_rows_init(&names->routines, sizeof(struct routine), error);
    swvi_rows_init(&identities, 5 * sizeof(uint32_t), error);
    names->routine_of = swvi_zeroed(count, sizeof(uint32_t), error);
    names->text_of = swvi_zeroed(count_of(profile, STRINGS), sizeof(uint32_t), error);
    bool *is_script = swvi_zeroed(count, sizeof *is_script, error);
    if (!*error) {
        find_scripts(profile, is_script);
        shorten_sources(names, is_script);
        merge_functions(names, is_script, &identities);
    }
    for (uint32_t i = 1; i < names->routines.count && !*error; i++)
        give_title(names, ROW_AT(&names->routines, struct routine, i));
    swvi_rows_free(&identities);
    free(is_script);
}

void swvi_names_free(struct names *names)
{
    swvi_rows_free(&names->texts);
    swvi_rows_free(&names->routines);
    free(names->routine_of);
    free(names->text_of);
    free(names->short_of);
}
