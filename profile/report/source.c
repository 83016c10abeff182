/* A function's text, with each line's share. */
#include "profile/report/fit.h"
#include "profile/report/report.h"
#include "profile/report/source_text.h"
#include "profile/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_FUNCTIONS = 10, /* that are listed, unless there is no limit */
    CONTEXT = 3         /* lines that stay at each end of a stretch that is left out */
};

/* What was spent in a function, or on one of its lines. */
struct share {
    uint64_t self, total;
    uint32_t routine, source, line, line_end;
    bool is_approximate;
};

struct listing {
    struct view view;
    const struct report_options *options;
    struct share *functions, *lines; /* item 0 of each is for all that is not asked about */
    uint32_t function_count, line_count;
    uint64_t whole;
};

/* Returns, by place, the number in `places` of its function or its line if it matches, or else 0.
 */
static uint32_t *find_keys(struct view *view, const uint32_t *matches, bool by_line,
                           struct rows *places)
{
    uint32_t *keys = swvi_zeroed(view->places.count, sizeof *keys, &view->error);
    for (uint32_t i = 1; i < view->places.count && !view->error; i++) {
        struct place key = {.routine = place_at(view, i)->routine};
        if (by_line && place_at(view, i)->line) {
            key = swvi_place_key(view, i);
            key.flags = 0;
            key.source = swvi_names_script_source(&view->names, key.source) ?: key.source;
        }
        keys[i] = matches[i] ? swvi_rows_intern(places, &key) : 0;
    }
    return keys;
}

/* Returns the shares of the functions that match, or of their lines, and sets their number. */
static struct share *add_up(struct listing *listing, const uint32_t *matches, bool by_line,
                            uint32_t *count)
{
    struct view *view = &listing->view;
    struct rows places;
    swvi_rows_init(&places, sizeof(struct place), &view->error);
    uint32_t *keys = find_keys(view, matches, by_line, &places);
    *count = places.count;
    struct share *shares = swvi_zeroed(*count, sizeof *shares, &view->error);
    bool *outermost = swvi_find_outermost(view, keys, *count);
    bool *doubtful = swvi_find_doubtful(view, keys, *count);
    uint64_t *total = swvi_total_weights(view);
    for (uint32_t i = 1; i < *count && !view->error; i++) {
        const struct place *key = ROW_AT(&places, struct place, i);
        shares[i] =
            (struct share){0, 0, key->routine, key->source, key->line, key->line_end, doubtful[i]};
    }
    /* A node's self time is its total, less those of its children. */
    for (uint32_t i = 1; i < view->nodes.rows.count && !view->error; i++) {
        const struct node *node = node_at(&view->nodes, i);
        shares[keys[node->place]].total += outermost[i] ? total[i] : 0;
        shares[keys[node->place]].self += total[i];
        shares[keys[node_at(&view->nodes, node->parent)->place]].self -= total[i];
    }
    listing->whole = view->error ? 0 : total[0];
    swvi_rows_free(&places);
    free(keys);
    free(outermost);
    free(doubtful);
    free(total);
    return shares;
}

static int heaviest_first(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    if (a->total != b->total)
        return a->total > b->total ? -1 : 1;
    return (a->routine > b->routine) - (a->routine < b->routine);
}

static int by_position(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    const uint32_t x[] = {a->routine, a->source, a->line, a->line_end};
    const uint32_t y[] = {b->routine, b->source, b->line, b->line_end};
    for (size_t i = 0; i < sizeof x / sizeof *x; i++)
        if (x[i] != y[i])
            return x[i] < y[i] ? -1 : 1;
    return 0;
}

/* Prints a share's two percentages, or blanks for NULL. Returns the columns that this takes. */
static int print_figures(const struct listing *listing, const struct share *share)
{
    FILE *stream = listing->options->stream;
    if (!share)
        return fprintf(stream, "%14s", "");
    int column = share->self ? fprintf(stream, "%5.1f%%", swvi_percent(share->self, listing->whole))
                             : fprintf(stream, "%6s", "-");
    return column + fprintf(stream, "  %5.1f%%", swvi_percent(share->total, listing->whole));
}

/* Returns a printable copy, to be freed, with spaces for tabs. */
static char *spell_out(const char *line)
{
    char *spaced = malloc(TAB_COLUMNS * strlen(line) + 1), *end = spaced;
    if (!spaced)
        return NULL;
    for (; *line; line++) {
        if (*line != '\t')
            *end++ = *line;
        else
            do
                *end++ = ' ';
            while ((end - spaced) % TAB_COLUMNS);
    }
    *end = '\0';
    char *text = swvi_printable(spaced);
    free(spaced);
    return text;
}

static void print_line(struct listing *listing, const struct source_text *text, uint32_t number,
                       const struct share *share)
{
    FILE *stream = listing->options->stream;
    int column = print_figures(listing, share);
    column += fprintf(stream, " %6u", number);
    const char *doubt = share && share->is_approximate ? "  (approximate)" : "";
    char *line = spell_out(number <= text->line_count ? text->lines[number] : "");
    if (!line) {
        listing->view.error = -ENOMEM;
        return;
    }
    size_t room = swvi_room_after(listing->options, column + 2 + (int)strlen(doubt), 16);
    bool is_cut = swvi_columns(line) > room, is_bold = share && listing->options->color;
    fprintf(stream, "%s%s%.*s%s%s%s\n", *line ? "  " : "", is_bold ? "\033[1m" : "",
            (int)swvi_fitting_length(line, is_cut ? room - strlen("...") : room), line,
            is_cut ? "..." : "", is_bold ? "\033[m" : "", doubt);
    free(line);
}

/* Prints the lines from `first` up to but not including `end`, which have no samples. */
static void print_stretch(struct listing *listing, const struct source_text *text, uint64_t first,
                          uint64_t end)
{
    uint32_t limit = listing->options->limit;
    end = end <= text->line_count ? end : (uint64_t)text->line_count + 1;
    for (uint64_t number = first; number < end; number++) {
        if (limit && number == first + CONTEXT && end - first > 2 * (uint64_t)CONTEXT + limit) {
            fprintf(listing->options->stream,
                    "%21s  %s lines with no samples; --limit 0 shows all.\n", "...",
                    swvi_count_text(end - CONTEXT - number).text);
            number = end - CONTEXT;
        }
        print_line(listing, text, (uint32_t)number, NULL);
    }
}

static void print_state(const struct listing *listing, const struct source_text *text,
                        bool is_script)
{
    FILE *stream = listing->options->stream;
    const char *no_text = ", so only the numbers of its lines are shown.";
    const char *may_differ = ", so its lines may not be the ones that ran.";
    fprintf(stream, "File:     %s", name_at(&listing->view.names, text->path));
    if (text->state == TEXT_NEWER)
        fprintf(stream, " was changed after the program %s%s", is_script ? "started" : "was built",
                may_differ);
    else if (text->state == TEXT_UNCHECKED)
        fputs(" (the recording has no checksum to hold it against)", stream);
    else if (text->state == TEXT_MODIFIED)
        fprintf(stream, " was changed after the recording began%s", may_differ);
    else if (text->state == TEXT_CHANGED)
        fprintf(stream, " has changed since it was recorded%s", no_text);
    else if (text->state == TEXT_UNREADABLE && (text->cause == ENOENT || text->cause == ENOTDIR))
        fprintf(stream, " is gone, or is not found from here%s", no_text);
    else if (text->state == TEXT_UNREADABLE && text->cause == ESPIPE)
        fprintf(stream, " is not a regular file%s", no_text);
    else if (text->state == TEXT_UNREADABLE)
        fprintf(stream, " cannot be read (%s)%s", strerror(text->cause), no_text);
    else if (text->state == TEXT_NO_FILE)
        fprintf(stream, " is not a file%s", no_text);
    fputc('\n', stream);
}

/* The shares from `first` up to `end` are of one function and one file, in the order of lines. */
static void print_file(struct listing *listing, const struct share *first, const struct share *end)
{
    struct view *view = &listing->view;
    const struct routine *routine = routine_at(&view->names, first->routine);
    struct source_text text = swvi_source_text_read(&view->names, first->routine, first->source);
    print_state(listing, &text, routine->is_script);
    swvi_print_heading(listing->options, "  Self   Total   Line");

    /* Lines of a native function may come from a file that it includes, where it has no start. */
    bool is_defined_here = routine->source == first->source && routine->first_line <= first->line &&
                           (routine->first_line || routine->is_script);
    uint32_t start = is_defined_here ? routine->first_line ?: 1 : first->line, known = start;
    uint64_t next = start;
    for (const struct share *share = first; share < end && !view->error; share++) {
        print_stretch(listing, &text, next, share->line);
        next = share->line_end ? (next > share->line ? next : share->line) : share->line + 1ULL;
        known = share->line_end > known ? share->line_end
                : share->line > known   ? share->line
                                        : known;
        if (share->line_end) {
            print_figures(listing, share);
            fprintf(listing->options->stream, " %6s  on one of lines %u-%u%s\n", "", share->line,
                    share->line_end, share->is_approximate ? "  (approximate)" : "");
        } else {
            print_line(listing, &text, share->line, share);
        }
    }
    if (is_defined_here && !view->error)
        known = routine->first_line ? swvi_source_text_find_end(&text, start, known) : UINT32_MAX;
    print_stretch(listing, &text, next, known + 1ULL);
    swvi_source_text_free(&text);
}

static void print_function(struct listing *listing, const struct share *function)
{
    FILE *stream = listing->options->stream;
    int column = fprintf(stream, "\nFunction: ") - 1;
    swvi_print_place(&listing->view, &(struct place){.routine = function->routine}, column,
                     listing->options);
    fprintf(stream, "Share:    %.1f%% self, %.1f%% total (%s)\n",
            swvi_percent(function->self, listing->whole),
            swvi_percent(function->total, listing->whole),
            swvi_weight_text(listing->view.profile, function->total).text);

    if (routine_at(&listing->view.names, function->routine)->is_marker) {
        fputs("It is no function, and has no source; --callers shows what leads to it.\n", stream);
        return;
    }
    const struct share *at = listing->lines + 1, *end = listing->lines + listing->line_count;
    while (at->routine != function->routine)
        at++;
    const struct share *lineless = at->line ? NULL : at++;
    if (at == end || at->routine != function->routine) {
        fputs("The recording has no lines for it. Native code needs debug information (-g), and "
              "scripts must not be stripped.\n",
              stream);
        return;
    }
    while (at < end && at->routine == function->routine && !listing->view.error) {
        const struct share *first = at;
        while (at < end && at->routine == first->routine && at->source == first->source)
            at++;
        print_file(listing, first, at);
    }
    if (lineless) {
        print_figures(listing, lineless);
        fprintf(stream, " %6s  on no known line\n", "");
    }
}

static void print_functions(struct listing *listing)
{
    uint32_t count = listing->function_count - 1;
    uint32_t shown = listing->options->limit && count > MAX_FUNCTIONS ? MAX_FUNCTIONS : count;
    qsort(listing->functions + 1, count, sizeof(struct share), heaviest_first);
    qsort(listing->lines + 1, listing->line_count - 1, sizeof(struct share), by_position);
    for (uint32_t i = 1; i <= shown && !listing->view.error; i++)
        print_function(listing, &listing->functions[i]);
    if (shown < count)
        fprintf(listing->options->stream, "\n... and %s more; --limit 0 shows all.\n",
                swvi_count_text(count - shown).text);
}

static void list_matches(struct listing *listing, const char *name)
{
    struct view *view = &listing->view;
    uint32_t *matches = swvi_match_places(view, name, false);
    listing->functions = add_up(listing, matches, false, &listing->function_count);
    listing->lines = add_up(listing, matches, true, &listing->line_count);
    if (!view->error)
        print_functions(listing);
    free(matches);
    free(listing->functions);
    free(listing->lines);
}

int swvi_report_source(const swv_profile *profile, const char *name,
                       const struct report_options *options)
{
    struct listing listing = {.options = options};
    char *text = swvi_printable(name);
    if (!text)
        return -ENOMEM;
    if (swvi_view_init(&listing.view, profile, BY_LINE, swvi_show_for(name, options)) == 0)
        list_matches(&listing, text);
    free(text);
    return swvi_view_free(&listing.view);
}
