/* The reports that are trees: from the root down, and from a function up. */
#include "profile/report/report.h"
#include "profile/text.h"

#include <errno.h>
#include <float.h>
#include <stdlib.h>
#include <string.h>

enum {
    MIN_INDENT = 8, /* in levels, of two columns each */
    MAX_INDENT = 32,
    ROOM_BESIDE_INDENT = 56 /* in columns, for the figures and a name */
};

struct printer {
    struct view *view;
    const struct report_options *options;
    const struct tree *nodes;
    const uint64_t *total, *self; /* by node; self may be NULL */
    uint64_t whole;
};

struct branch {
    uint32_t node, depth;
};

/* The least weight that a branch needs to be shown, in a tree whose weight is `whole`. */
static uint64_t threshold(const struct report_options *options, uint64_t whole)
{
    /* The bound is lowered a little, since a percentage such as 1.1 is rounded up as a double. */
    double exact = (double)whole * options->min_percent / 100 * (1 - 4 * DBL_EPSILON);
    uint64_t least = (uint64_t)exact;
    return least + ((double)least < exact || !least);
}

static int lightest_first(const void *left, const void *right, void *weights)
{
    uint32_t a = ((const struct branch *)left)->node, b = ((const struct branch *)right)->node;
    uint64_t x = ((const uint64_t *)weights)[a], y = ((const uint64_t *)weights)[b];
    return x != y ? (x > y) - (x < y) : (a < b) - (a > b);
}

static void print_branch(const struct printer *printer, struct branch branch)
{
    FILE *stream = printer->options->stream;
    int column =
        fprintf(stream, "%5.1f%% ", swvi_percent(printer->total[branch.node], printer->whole));
    if (printer->self && printer->self[branch.node])
        column +=
            fprintf(stream, "%5.1f%% ", swvi_percent(printer->self[branch.node], printer->whole));
    else if (printer->self)
        column += fprintf(stream, "%6s ", "-");
    /* A deep tree starts again from the margin, and says how many levels that leaves out. */
    unsigned width = printer->options->width, levels = MAX_INDENT;
    while (width && levels > MIN_INDENT && 2 * levels + ROOM_BESIDE_INDENT > width)
        levels /= 2;
    if (branch.depth >= levels)
        column += fprintf(stream, " +%u", branch.depth - branch.depth % levels);
    column += fprintf(stream, " %*s", (int)(2 * (branch.depth % levels)), "");
    struct place place = *place_at(printer->view, node_at(printer->nodes, branch.node)->place);
    swvi_print_place(printer->view, &place, column, printer->options);
}

static void print_tree(const struct printer *printer)
{
    int *error = &printer->view->error;
    struct links *links = swvi_tree_link(printer->nodes, error);
    struct branch *pending = swvi_zeroed(printer->nodes->rows.count, sizeof *pending, error);
    uint64_t least = threshold(printer->options, printer->total[0]);
    bool pruned = false;
    for (size_t count = !*error; count;) {
        struct branch branch = pending[--count];
        if (branch.node)
            print_branch(printer, branch);
        size_t first = count;
        for (uint32_t node = links[branch.node].child; node; node = links[node].sibling) {
            if (printer->total[node] >= least)
                pending[count++] = (struct branch){node, branch.depth + (branch.node != 0)};
            else
                pruned = true;
        }
        qsort_r(pending + first, count - first, sizeof *pending, lightest_first,
                (void *)printer->total);
    }
    if (pruned)
        fprintf(printer->options->stream,
                "Branches under %g%% of the tree are left out; --min-percent 0 shows all.\n",
                printer->options->min_percent);
    free(links);
    free(pending);
}

/*
 * Merges the view's places that a report does not tell apart. Returns the new number of each old
 * place, in an array that the caller frees.
 */
static uint32_t *merge_places(struct view *view)
{
    struct rows merged;
    swvi_rows_init(&merged, sizeof(struct place), &view->error);
    uint32_t *keys = swvi_zeroed(view->places.count, sizeof *keys, &view->error);
    for (uint32_t i = 1; i < view->places.count && !view->error; i++) {
        struct place key = swvi_place_key(view, i);
        key.flags |= place_at(view, i)->flags & SWV_FRAME_RESTORED;
        keys[i] = swvi_rows_intern(&merged, &key);
    }
    swvi_rows_seal(&merged);
    bool *doubtful = swvi_find_doubtful(view, keys, merged.count);
    for (uint32_t i = 1; i < merged.count && !view->error; i++)
        ROW_AT(&merged, struct place, i)->flags |= doubtful[i] ? SWV_FRAME_APPROXIMATE : 0;
    free(doubtful);
    swvi_rows_free(&view->places);
    view->places = merged;
    return keys;
}

/* Interpreted and compiled calls of one line are one branch. */
static void merge_modes(struct view *view, struct tree *merged)
{
    uint32_t *keys = merge_places(view);
    uint32_t *moved = swvi_zeroed(view->nodes.rows.count, sizeof *moved, &view->error);
    for (uint32_t i = 1; i < view->nodes.rows.count && !view->error; i++) {
        const struct node *node = node_at(&view->nodes, i);
        moved[i] = swvi_tree_child(merged, moved[node->parent], keys[node->place]);
    }
    for (uint32_t i = 1; i < count_of(view->profile, STACKS) && !view->error; i++)
        view->node_of[i] = moved[view->node_of[i]];
    free(keys);
    free(moved);
}

static int open_view(struct view *view, const swv_profile *profile, enum detail detail,
                     uint32_t show)
{
    if (swvi_view_init(view, profile, detail, show) < 0 ||
        (detail == BY_FUNCTION && !swvi_has_doubts(view)))
        return view->error;
    struct tree merged;
    swvi_tree_init(&merged, &view->error);
    merge_modes(view, &merged);
    swvi_tree_seal(&merged);
    swvi_tree_free(&view->nodes);
    view->nodes = merged;
    return view->error;
}

int swvi_report_tree(const swv_profile *profile, const struct report_options *options)
{
    struct view view;
    open_view(&view, profile, options->detail, options->show);
    uint64_t *total = swvi_total_weights(&view);
    uint64_t *self = swvi_zeroed(view.nodes.rows.count, sizeof *self, &view.error);
    if (!view.error) {
        swvi_view_self(&view, ANY_ACTIVITY, self);
        swvi_print_heading(options, " Total   Self  Call tree");
        print_tree(&(struct printer){&view, options, &view.nodes, total, self, total[0]});
    }
    free(total);
    free(self);
    return swvi_view_free(&view);
}

/* A walk from one call of the function towards the root. */
struct climber {
    uint32_t node;     /* of the view */
    uint32_t inverted; /* where it has got to in the tree of callers */
    uint64_t weight;
};

struct callers {
    struct view view;
    struct climber *climbers;
    size_t count;
    uint64_t whole;
    struct tree nodes;   /* of callers */
    struct rows weights; /* by node */
};

static int find_calls(struct callers *callers, const swv_profile *profile, const char *name,
                      enum detail detail, uint32_t show, bool each_apart)
{
    *callers = (struct callers){0};
    struct view *view = &callers->view;
    if (open_view(view, profile, detail, show) < 0)
        return view->error;
    swvi_tree_init(&callers->nodes, &view->error);
    swvi_rows_init(&callers->weights, sizeof(uint64_t), &view->error);
    uint32_t *matches = swvi_match_places(view, name, each_apart);
    bool *outermost = swvi_find_outermost(view, matches, view->names.routines.count);
    uint64_t *total = swvi_total_weights(view);
    callers->climbers = swvi_zeroed(view->nodes.rows.count, sizeof(struct climber), &view->error);
    for (uint32_t i = 1; i < view->nodes.rows.count && !view->error; i++)
        if (outermost[i] && matches[node_at(&view->nodes, i)->place])
            callers->climbers[callers->count++] = (struct climber){.node = i, .weight = total[i]};
    callers->whole = view->error ? 0 : total[0];
    free(matches);
    free(outermost);
    free(total);
    return view->error;
}

static int free_callers(struct callers *callers)
{
    free(callers->climbers);
    swvi_tree_free(&callers->nodes);
    swvi_rows_free(&callers->weights);
    return swvi_view_free(&callers->view);
}

/* Adds the climber's frame to the tree of callers, and moves it on to its caller. */
static void climb(struct callers *callers, struct climber *climber)
{
    const struct node *node = node_at(&callers->view.nodes, climber->node);
    uint32_t inverted = swvi_tree_child(&callers->nodes, climber->inverted, node->place);
    swvi_rows_add(&callers->weights, inverted, climber->weight);
    if (!climber->inverted)
        swvi_rows_add(&callers->weights, 0, climber->weight);
    *climber = (struct climber){node->parent, inverted, climber->weight};
}

static void print_callers(struct callers *callers, const struct report_options *options,
                          const char *heading)
{
    if (callers->view.error)
        return;
    swvi_print_heading(options, heading);
    print_tree(&(struct printer){&callers->view, options, &callers->nodes, callers->weights.items,
                                 NULL, callers->whole});
}

/* Builds the tree of callers a level at a time, to skip branches too light to be shown. */
static void invert(struct callers *callers, const struct report_options *options)
{
    while (callers->count && !callers->view.error) {
        for (size_t i = 0; i < callers->count; i++)
            climb(callers, &callers->climbers[i]);
        const uint64_t *weights = callers->weights.items;
        uint64_t least = threshold(options, weights[0]);
        size_t kept = 0;
        for (size_t i = 0; i < callers->count; i++)
            if (callers->climbers[i].node && weights[callers->climbers[i].inverted] >= least)
                callers->climbers[kept++] = callers->climbers[i];
        callers->count = kept;
    }
}

/*
 * The nearest script frame above a node, or 0. A marker that says that script frames are missing
 * counts as a script frame.
 */
static uint32_t nearest_script(const struct view *view, uint32_t node)
{
    uint32_t nearest = 0;
    bool to_the_root = view->vm_lost || view->vm_unread;
    while ((!nearest || to_the_root) && (node = node_at(&view->nodes, node)->parent)) {
        uint32_t place = node_at(&view->nodes, node)->place;
        /* These markers are at the root, but the frames that they stand for may be the innermost.
         */
        uint32_t number = place_at(view, place)->routine;
        if (number == view->vm_lost || number == view->vm_unread)
            return node;
        const struct routine *routine = routine_of(view, place);
        if (!nearest && (routine->is_script || routine->hides_scripts))
            nearest = node;
    }
    return nearest;
}

static int report_nearest_lines(const swv_profile *profile, const char *name,
                                const struct report_options *options)
{
    struct callers callers;
    find_calls(&callers, profile, name, BY_LINE, options->show, false);
    for (size_t i = 0; i < callers.count && !callers.view.error; i++) {
        struct climber *climber = &callers.climbers[i];
        climber->node = nearest_script(&callers.view, climber->node);
        if (climber->node)
            climb(&callers, climber);
    }
    if (callers.nodes.rows.count > 1) {
        print_callers(&callers, options, " Total  Nearest script line that leads to it");
        fputc('\n', options->stream);
    }
    return free_callers(&callers);
}

static int report_callers(const swv_profile *profile, const char *name,
                          const struct report_options *options)
{
    int result = report_nearest_lines(profile, name, options);
    if (result < 0)
        return result;
    struct callers callers;
    find_calls(&callers, profile, name, options->detail, options->show, true);
    invert(&callers, options);
    print_callers(&callers, options, " Total  Function, then its callers");
    return free_callers(&callers);
}

int swvi_report_callers(const swv_profile *profile, const char *name,
                        const struct report_options *options)
{
    struct report_options chosen = *options;
    chosen.show = swvi_show_for(name, options);
    char *text = swvi_printable(name);
    int result = text ? report_callers(profile, text, &chosen) : -ENOMEM;
    free(text);
    return result;
}
