/* The table of self and total time. */
#include "profile/report/report.h"

#include <stdlib.h>

/* self and total hold a weight for each activity, and last the sum of those weights. */
struct row {
    uint32_t key;
    bool approximate;
    uint64_t self[ACTIVITY_COUNT + 1], total[ACTIVITY_COUNT + 1];
};

struct tally {
    struct view view;
    const struct report_options *options;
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

static void print_split(const struct tally *tally, const uint64_t *weights, uint64_t whole)
{
    FILE *stream = tally->options->stream;
    uint64_t parts[] = {weights[SWV_ACTIVITY_INTERPRETER],
                        weights[SWV_ACTIVITY_JIT],
                        weights[SWV_ACTIVITY_GC],
                        weights[SWV_ACTIVITY_NATIVE] + weights[SWV_ACTIVITY_COMPILER],
                        weights[ACTIVITY_WAITING],
                        weights[ACTIVITY_QUEUED]};
    size_t count = sizeof parts / sizeof *parts - (tells_states(tally->view.profile) ? 0 : 2);
    for (size_t i = 0; i < count; i++) {
        if (parts[i])
            fprintf(stream, " %*.1f", i ? 5 : 6, swvi_percent(parts[i], whole));
        else
            fprintf(stream, " %*s", i ? 5 : 6, "-");
    }
}

static void print_row(const struct tally *tally, const struct row *row)
{
    FILE *stream = tally->options->stream;
    uint64_t whole = tally->rows[0].total[ANY_ACTIVITY], self = row->self[ANY_ACTIVITY];
    fprintf(stream, "%5.1f%% %8s", swvi_percent(self, whole),
            swvi_weight_text(tally->view.profile, self).text);
    if (!tally->options->short_form)
        print_split(tally, row->self, whole);
    fprintf(stream, "  %5.1f%%", swvi_percent(row->total[ANY_ACTIVITY], whole));
    if (!tally->options->short_form)
        print_split(tally, row->total, whole);
    fputs("  ", stream);
    struct place place = *ROW_AT(&tally->keys, struct place, row->key);
    place.flags |= row->approximate ? SWV_FRAME_APPROXIMATE : 0;
    swvi_print_place(&tally->view, &place, tally->options);
}

static void print_rows(struct tally *tally)
{
    const struct report_options *options = tally->options;
    uint32_t count = tally->keys.count - 1;
    bool by_total = options->by_total;
    qsort_r(tally->rows + 1, count, sizeof *tally->rows, compare_rows, &by_total);

    const char *split = options->short_form ? ""
                        : tells_states(tally->view.profile)
                            ? " interp   JIT    GC     C  wait queue"
                            : " interp   JIT    GC     C";
    static const char *const subjects[] = {"Function", "Function", "Function and line",
                                           "Address, function and line"};
    const struct run_facts *run = &tally->view.profile->run;
    const char *unit = !run->interval   ? "  Self     time"
                       : run->live_only ? "Self live bytes"
                                        : "Self  allocated";
    char heading[160];
    snprintf(heading, sizeof heading, "%s%s   Total%s  %s", unit, split, split,
             options->detail == BY_LINE && options->show & SWV_SHOW_SCRIPTS_ONLY
                 ? "Script line, with the native code that it calls"
                 : subjects[options->detail]);
    swvi_print_heading(options, heading);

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

int swvi_report_script_lines(const swv_profile *profile, const struct report_options *options,
                             uint32_t limit)
{
    bool has_lines = false;
    for (uint32_t i = 1; i < count_of(profile, FRAMES) && !has_lines; i++)
        has_lines = frame_at(profile, i)->kind != SWV_KIND_NATIVE && frame_at(profile, i)->line;
    if (!has_lines)
        return 0;
    fputc('\n', options->stream);
    struct report_options lines = {.stream = options->stream,
                                   .color = options->color,
                                   .show = options->show | SWV_SHOW_SCRIPTS_ONLY,
                                   .detail = BY_LINE,
                                   .limit = limit,
                                   .short_form = true};
    return swvi_report_table(profile, &lines);
}
