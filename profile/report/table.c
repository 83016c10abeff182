/* The table of self and total time. */
#include "profile/report/report.h"

#include <stdlib.h>
#include <string.h>

/* self and total hold a weight for each activity, and last the sum of those weights. */
struct row {
    uint32_t key;
    bool approximate;
    uint64_t self[ACTIVITY_COUNT + 1], total[ACTIVITY_COUNT + 1];
};

/* In columns: what a row has beside its splits, and the room for names that splits must leave. */
enum {
    FIGURES_WIDTH = 25,
    AMPLE_ROOM = 60,
    SCANT_ROOM = 40
};

/* The activities by which self and total time are split: sets of bits. */
struct splits {
    unsigned self, total;
};

struct tally {
    struct view view;
    const struct report_options *options;
    struct splits splits;
    struct rows keys; /* of places */
    struct row *rows; /* by key, until they are sorted; row 0 has the totals of the profile */
};

static void count_activity(struct tally *tally, unsigned activity, const uint32_t *key_of,
                           const bool *outermost, uint64_t *weights)
{
    const struct tree *nodes = &tally->view.nodes;
    swvi_view_self(&tally->view, activity, weights);
    for (uint32_t i = 1; i < nodes->rows.count; i++)
        if (weights[i])
            tally->rows[key_of[node_at(nodes, i)->place]].self[activity] += weights[i];
    swvi_tree_accumulate(nodes, weights);
    tally->rows[0].total[activity] = weights[0];
    for (uint32_t i = 1; i < nodes->rows.count; i++)
        if (weights[i] && outermost[i])
            tally->rows[key_of[node_at(nodes, i)->place]].total[activity] += weights[i];

    for (struct row *row = tally->rows; row < tally->rows + tally->keys.count; row++) {
        row->key = (uint32_t)(row - tally->rows);
        row->self[ANY_ACTIVITY] += row->self[activity];
        row->total[ANY_ACTIVITY] += row->total[activity];
    }
}

static void count_rows(struct tally *tally)
{
    struct view *view = &tally->view;
    uint32_t *key_of = swvi_zeroed(view->places.count, sizeof *key_of, &view->error);
    for (uint32_t i = 1; i < view->places.count && !view->error; i++) {
        struct place key = swvi_place_key(view, i);
        key_of[i] = swvi_rows_intern(&tally->keys, &key);
    }
    tally->rows = swvi_zeroed(tally->keys.count, sizeof *tally->rows, &view->error);
    bool *doubtful = swvi_find_doubtful(view, key_of, tally->keys.count);
    for (uint32_t i = 1; i < tally->keys.count && !view->error; i++)
        tally->rows[i].approximate = doubtful[i];
    free(doubtful);
    bool *outermost = swvi_find_outermost(view, key_of, tally->keys.count);
    uint64_t *weights = swvi_zeroed(view->nodes.rows.count, sizeof *weights, &view->error);
    for (unsigned activity = 0; activity < ACTIVITY_COUNT && !view->error; activity++)
        count_activity(tally, activity, key_of, outermost, weights);
    free(key_of);
    free(outermost);
    free(weights);
}

static int compare_rows(const void *left, const void *right, void *by_total)
{
    const struct row *a = left, *b = right;
    uint64_t x[] = {a->self[ANY_ACTIVITY], a->total[ANY_ACTIVITY]};
    uint64_t y[] = {b->self[ANY_ACTIVITY], b->total[ANY_ACTIVITY]};
    int first = *(const bool *)by_total;
    if (x[first] != y[first])
        return x[first] > y[first] ? -1 : 1;
    if (x[!first] != y[!first])
        return x[!first] > y[!first] ? -1 : 1;
    return a->key < b->key ? -1 : 1;
}

/* In the order of their columns. */
static const uint8_t split_order[] = {SWV_ACTIVITY_INTERPRETER, SWV_ACTIVITY_JIT, SWV_ACTIVITY_GC,
                                      SWV_ACTIVITY_NATIVE,      ACTIVITY_WAITING, ACTIVITY_QUEUED,
                                      SWV_ACTIVITY_COMPILER};

static int column_width(unsigned activity)
{
    /* A heading of two words stands further from its neighbour. */
    const char *word = swvi_activity_name(activity);
    size_t length = strlen(word) + (strchr(word, ' ') != NULL);
    return (int)(length > strlen("100.0") ? length : strlen("100.0"));
}

static bool leaves_room(const struct report_options *options, struct splits splits, unsigned room)
{
    unsigned width = FIGURES_WIDTH + room;
    for (unsigned activity = 0; activity < ACTIVITY_COUNT; activity++)
        width += (unsigned)(column_width(activity) + 1) *
                 ((splits.self >> activity & 1) + (splits.total >> activity & 1));
    return width <= options->width;
}

/* On a narrow terminal the idle columns go first, then the split of the total, then all. */
static struct splits choose_splits(const struct tally *tally)
{
    const struct report_options *options = tally->options;
    const uint64_t *sums = tally->rows[0].total;
    unsigned busy = 0;
    for (size_t i = 0; i < sizeof split_order; i++)
        if (swvi_percent(sums[split_order[i]], sums[ANY_ACTIVITY]) >= 0.5)
            busy |= 1U << split_order[i];
    unsigned all = busy | 1U << SWV_ACTIVITY_INTERPRETER | 1U << SWV_ACTIVITY_JIT |
                   1U << SWV_ACTIVITY_GC | 1U << SWV_ACTIVITY_NATIVE;
    if (tells_states(tally->view.profile))
        all |= 1U << ACTIVITY_WAITING | 1U << ACTIVITY_QUEUED;

    const struct splits none = {0}, whole = {all, all}, both = {busy, busy}, self = {busy, 0};
    if (options->short_form)
        return none;
    if (!options->width || options->keeps_columns || leaves_room(options, whole, AMPLE_ROOM))
        return whole;
    if (__builtin_popcount(busy) < 2)
        return none;
    return leaves_room(options, both, AMPLE_ROOM)   ? both
           : leaves_room(options, self, SCANT_ROOM) ? self
                                                    : none;
}

/* Returns the number of columns that it has printed. */
static int print_split(const struct tally *tally, unsigned split, const uint64_t *weights)
{
    FILE *stream = tally->options->stream;
    int column = 0;
    for (size_t i = 0; i < sizeof split_order; i++) {
        unsigned activity = split_order[i];
        double percent = swvi_percent(weights[activity], tally->rows[0].total[ANY_ACTIVITY]);
        if (split >> activity & 1)
            column += weights[activity] ? fprintf(stream, " %*.1f", column_width(activity), percent)
                                        : fprintf(stream, " %*s", column_width(activity), "-");
    }
    return column;
}

static void print_row(struct tally *tally, const struct row *row)
{
    FILE *stream = tally->options->stream;
    uint64_t whole = tally->rows[0].total[ANY_ACTIVITY], self = row->self[ANY_ACTIVITY];
    int column = fprintf(stream, "%5.1f%% %8s", swvi_percent(self, whole),
                         swvi_weight_text(tally->view.profile, self).text);
    column += print_split(tally, tally->splits.self, row->self);
    column += fprintf(stream, "  %5.1f%%", swvi_percent(row->total[ANY_ACTIVITY], whole));
    column += print_split(tally, tally->splits.total, row->total);
    column += fprintf(stream, "  ");
    struct place place = *ROW_AT(&tally->keys, struct place, row->key);
    place.flags |= row->approximate ? SWV_FRAME_APPROXIMATE : 0;
    swvi_print_place(&tally->view, &place, column, tally->options);
}

/* Returns the end of the text. */
static char *add_split_heading(char *end, unsigned split)
{
    for (size_t i = 0; i < sizeof split_order; i++)
        if (split >> split_order[i] & 1)
            end += sprintf(end, " %*s", column_width(split_order[i]),
                           swvi_activity_name(split_order[i]));
    return end;
}

static void print_heading(const struct tally *tally)
{
    static const char *const subjects[] = {"Function", "Function", "Function and line",
                                           "Address, function and line"};
    const struct report_options *options = tally->options;
    const struct run_facts *run = &tally->view.profile->run;
    char heading[256];
    char *end = stpcpy(heading, !run->interval   ? "  Self     time"
                                : run->live_only ? "Self live bytes"
                                                 : "Self  allocated");
    end = stpcpy(add_split_heading(end, tally->splits.self), "   Total");
    sprintf(add_split_heading(end, tally->splits.total), "  %s",
            options->detail == BY_LINE && options->show & SWV_SHOW_SCRIPTS_ONLY
                ? "Script line, with the native code that it calls"
                : subjects[options->detail]);
    swvi_print_heading(options, heading);
}

static void print_rows(struct tally *tally)
{
    const struct report_options *options = tally->options;
    uint32_t count = tally->keys.count - 1;
    bool by_total = options->by_total;
    qsort_r(tally->rows + 1, count, sizeof *tally->rows, compare_rows, &by_total);

    tally->splits = choose_splits(tally);
    print_heading(tally);
    uint32_t shown = options->limit && options->limit < count ? options->limit : count;
    for (uint32_t i = 1; i <= shown && (!options->short_form || tally->rows[i].self[ANY_ACTIVITY]);
         i++)
        print_row(tally, &tally->rows[i]);
    if (shown < count && !options->short_form)
        fprintf(options->stream, "... and %s more; --limit 0 shows all.\n",
                swvi_count_text(count - shown).text);
}

int swvi_report_table(const swv_profile *profile, const struct report_options *options)
{
    struct tally tally = {.options = options};
    swvi_view_init(&tally.view, profile, options->detail, options->show);
    swvi_rows_init(&tally.keys, sizeof(struct place), &tally.view.error);
    if (!tally.view.error)
        count_rows(&tally);
    if (!tally.view.error)
        print_rows(&tally);
    swvi_rows_free(&tally.keys);
    free(tally.rows);
    return swvi_view_free(&tally.view);
}
