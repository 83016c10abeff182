/* The end of a row: a place's address, title, line, marks and module, in the room that is left. */
#include "profile/report/fit.h"
#include "profile/report/report.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* In columns. A row rather runs over than leaves less than this of its parts. */
enum {
    LEAST_ROOM = 32,
    LEAST_ROOM_IN_FILE = 72, /* where the figures do not give way */
    LEAST_TITLE = 20,
    LEAST_NAME = 12,
    LEAST_FILE = 12
};

static size_t left_of(size_t room, size_t used, size_t least)
{
    return room > used + least ? room - used : least;
}

/* What follows the name in a title tells functions apart, so the name is shortened first. */
static void fit_title(char *title, const char *name, size_t room)
{
    size_t length = strlen(name);
    if (swvi_columns(title) > room && strncmp(title, name, length) == 0 && title[length] == ' ') {
        const char *rest = title + length + 1;
        title[length] = '\0';
        swvi_fit_name(title, left_of(room, swvi_columns(rest) + 1, LEAST_NAME));
        char *end = title + strlen(title);
        *end++ = ' ';
        memmove(end, rest, strlen(rest) + 1);
    }
    swvi_fit_name(title, room);
}

static const char *module_of(const struct names *names, const struct routine *routine)
{
    bool is_said = routine->shows_module || strstr(name_at(names, routine->name), "+0x");
    return is_said ? "" : basename(name_at(names, routine->module));
}

static void print_title(const struct routine *routine, const char *title,
                        const struct report_options *options)
{
    const char *color = routine->is_marker ? "\033[33m" : routine->is_script ? "\033[32m" : "";
    bool colored = options->color && *color;
    fprintf(options->stream, "%s%s%s", colored ? color : "", title, colored ? "\033[m" : "");
}

/* `title` and `file` are copies, which are shortened. The line and the marks never are. */
static void print_fitted(const struct view *view, const struct place *place, char *title,
                         char *file, size_t room, const struct report_options *options)
{
    const struct routine *routine = routine_at(&view->names, place->routine);
    const char *marks = swvi_place_marks(place->flags), *at = place->line ? " at " : "";
    const char *doubt = place->flags & SWV_FRAME_APPROXIMATE ? " (approximate)" : "";
    const char *module = module_of(&view->names, routine);
    char lines[32] = "";
    if (place->line)
        snprintf(lines, sizeof lines, place->line_end ? ":%u-%u" : ":%u", place->line,
                 place->line_end);

    size_t used = strlen(marks) + strlen(at) + strlen(lines) + strlen(doubt);
    /* A script's title has its file already. */
    if (place->line && routine->is_script && strstr(title, file) &&
        used + swvi_columns(title) + swvi_columns(file) > room) {
        used -= strlen(at);
        at = place->line_end ? " at lines" : " at line";
        used += strlen(at);
        *lines = ' ';
        *file = '\0';
    }
    swvi_fit_name(file, left_of(room, used + LEAST_TITLE, LEAST_FILE));
    used += swvi_columns(file);
    size_t tag = *module ? swvi_columns(module) + strlen("  []") : 0;
    if (used + tag + swvi_columns(title) > room && room < used + tag + 2 * (size_t)LEAST_TITLE)
        tag = 0;
    fit_title(title, name_at(&view->names, routine->name), left_of(room, used + tag, LEAST_TITLE));

    print_title(routine, title, options);
    fprintf(options->stream, "%s%s%s%s%s", marks, at, file, lines, doubt);
    if (tag)
        fprintf(options->stream, options->color ? "  \033[2m[%s]\033[m" : "  [%s]", module);
}

void swvi_print_place(struct view *view, const struct place *place, int column,
                      const struct report_options *options)
{
    const struct names *names = &view->names;
    if (place->pc)
        column += fprintf(options->stream, "0x%" PRIx64 "%s ", place->pc,
                          place->kind == SWV_KIND_JIT ? " (JIT)" : "");
    char *title = strdup(name_at(names, routine_at(names, place->routine)->title));
    char *file = strdup(place->line ? swvi_names_short_source(names, place->source) : "");
    size_t least = options->keeps_columns ? LEAST_ROOM_IN_FILE : LEAST_ROOM;
    if (title && file)
        print_fitted(view, place, title, file, swvi_room_after(options, column, least), options);
    else
        view->error = -ENOMEM;
    fputc('\n', options->stream);
    free(title);
    free(file);
}
