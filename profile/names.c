#include "profile/names.h"

#include "profile/routines.h"
#include "profile/sources.h"
#include "profile/text.h"
#include "profile/titles.h"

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

uint32_t swvi_names_script_source(const struct names *names, uint32_t source)
{
    return source < names->source_count ? names->file_of[source] : 0;
}

const char *swvi_names_short_source(const struct names *names, uint32_t source)
{
    uint32_t file = swvi_names_script_source(names, source);
    return file ? name_at(names, names->short_of[file]) : basename(name_at(names, source));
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
    static const char *const words[ACTIVITY_COUNT] = {
        "native", "interpreter", "JIT", "GC", "JIT compiler", "unknown", "waiting", "queued"};
    return words[activity];
}

const char *swvi_state_name(enum thread_state state)
{
    static const char *const words[STATE_COUNT] = {"running", "waiting", "queued"};
    return words[state];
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

void swvi_names_init(struct names *names, const swv_profile *profile, int *error)
{
    *names = (struct names){.profile = profile, .error = error};
    size_t count = count_of(profile, FUNCTIONS);
    swvi_texts_init(&names->texts, error);
    swvi_rows_init(&names->routines, sizeof(struct routine), error);
    names->routine_of = swvi_zeroed(count, sizeof(uint32_t), error);
    names->text_of = swvi_zeroed(count_of(profile, STRINGS), sizeof(uint32_t), error);
    bool *is_script = swvi_zeroed(count, sizeof *is_script, error);
    if (!*error) {
        find_scripts(profile, is_script);
        swvi_find_sources(names, is_script);
        swvi_find_routines(names, is_script);
        swvi_give_titles(names);
    }
    free(is_script);
}

void swvi_names_free(struct names *names)
{
    swvi_rows_free(&names->texts);
    swvi_rows_free(&names->routines);
    free(names->routine_of);
    free(names->text_of);
    free(names->file_of);
    free(names->short_of);
}
