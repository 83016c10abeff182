#include "profile/diff/comparison.h"

#include "profile/diff/matching.h"
#include "profile/report/report.h"

#include <stdlib.h>
#include <string.h>

struct joiner {
    struct comparison *comparison;
    struct view *views[SIDE_COUNT];
    struct matching matching;
    uint32_t *joint[SIDE_COUNT];   /* by routine: the one that stands for it in the comparison */
    uint32_t *node_of[SIDE_COUNT]; /* by node: the comparison's */
    struct rows titles, markers;   /* in step: a text, and the marker that has it as its title */
    struct rows places;
    struct tree nodes;
    int *error;
};

static struct names *joint_names(const struct joiner *joiner)
{
    return &joiner->views[NEW]->names;
}

static struct routine *joint_routine(const struct joiner *joiner, uint32_t number)
{
    return ROW_AT(&joint_names(joiner)->routines, struct routine, number);
}

/* The routine with its texts among those of the comparison. */
static struct routine import(struct joiner *joiner, enum side side, uint32_t number)
{
    const struct names *from = &joiner->views[side]->names;
    struct routine routine = *routine_at(from, number);
    uint32_t *texts[] = {&routine.title,   &routine.suffix, &routine.name,
                         &routine.vm_name, &routine.source, &routine.module};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        *texts[i] = swvi_names_format(joint_names(joiner), "%s", name_at(from, *texts[i]));
    return routine;
}

/* A marker is no function, so its title is all that there is to match. */
static uint32_t join_marker(struct joiner *joiner, struct routine marker)
{
    uint32_t number = swvi_rows_intern(&joiner->titles, &marker.title);
    if (number == joiner->markers.count)
        swvi_rows_append(&joiner->markers,
                         &(uint32_t){swvi_rows_append(&joint_names(joiner)->routines, &marker)});
    return *joiner->error ? 0 : *ROW_AT(&joiner->markers, uint32_t, number);
}

/* Code whose addresses cannot be compared is taken together, for each module. */
static uint32_t join_adrift(struct joiner *joiner, enum side side, const struct entry *entry)
{
    const struct matching *matching = &joiner->matching;
    uint32_t module = side == NEW ? entry->module : matching->units.partner[OLD][entry->module];
    struct names *names = joint_names(joiner);
    uint32_t title = module
                         ? swvi_names_format(names, "[unnamed code in %s]",
                                             basename(unit_at(&matching->sides[NEW], module)->path))
                         : swvi_names_format(names, "[generated code]");
    return join_marker(joiner, (struct routine){.title = title, .name = title, .is_marker = true});
}

static uint32_t join_routine(struct joiner *joiner, enum side side, uint32_t number)
{
    const struct matching *matching = &joiner->matching;
    const struct names *names = &joiner->views[side]->names;
    const struct routine *routine = routine_at(names, number);
    uint32_t entry = matching->sides[side].entry_of[number];
    if (routine->is_marker || strcmp(name_at(names, routine->title), UNKNOWN_NAME) == 0)
        return join_marker(joiner, import(joiner, side, number));
    if (swvi_is_adrift(matching, side, &matching->sides[side].all[entry]))
        return join_adrift(joiner, side, &matching->sides[side].all[entry]);
    if (side == NEW)
        return number;
    uint32_t partner = matching->entries.partner[OLD][entry];
    if (partner)
        return matching->sides[NEW].all[partner].routine;
    struct routine gone = import(joiner, side, number);
    return swvi_rows_append(&joint_names(joiner)->routines, &gone);
}

static void add_to_title(struct joiner *joiner, uint32_t number, const char *addition)
{
    struct names *names = joint_names(joiner);
    struct routine *routine = joint_routine(joiner, number);
    routine->title = swvi_names_format(names, "%s [%s]", name_at(names, routine->title), addition);
}

/* A function that is gone may have the title of another one that has come. */
static void tell_titles_apart(struct joiner *joiner)
{
    struct names *names = joint_names(joiner);
    uint32_t new_count = joiner->matching.sides[NEW].count;
    uint32_t *holder = swvi_zeroed(names->texts.count, sizeof *holder, joiner->error); /* by text */
    for (uint32_t i = 1; i < names->routines.count && !*joiner->error; i++) {
        const struct routine *routine = routine_at(names, i);
        uint32_t rival = holder[routine->title];
        if (i < new_count)
            holder[routine->title] = i;
        if (i < new_count || !rival || routine->is_marker ||
            strcmp(name_at(names, routine->title), UNKNOWN_NAME) == 0)
            continue;
        const char *source = basename(name_at(names, routine->source));
        const char *other = basename(name_at(names, routine_at(names, rival)->source));
        bool by_source = *source && *other && strcmp(source, other) != 0;
        add_to_title(joiner, i, by_source ? source : "old");
        if (by_source)
            add_to_title(joiner, rival, other);
    }
    free(holder);
}

/* A function is in doubt if either recording knows it only roughly. */
static void find_doubts(struct joiner *joiner, enum side side, bool *doubts)
{
    struct view *view = joiner->views[side];
    uint32_t count = joint_names(joiner)->routines.count;
    uint32_t *keys = swvi_zeroed(view->places.count, sizeof *keys, joiner->error);
    for (uint32_t i = 1; i < view->places.count && keys; i++)
        keys[i] = joiner->joint[side][place_at(view, i)->routine];
    bool *doubtful = keys ? swvi_find_doubtful(view, keys, count) : NULL;
    for (uint32_t i = 0; i < count && doubtful && !view->error; i++)
        doubts[i] |= doubtful[i];
    if (view->error)
        *joiner->error = view->error;
    free(keys);
    free(doubtful);
}

/* The wall clock of release 1.0 has no roots for states, so its stacks would match none with one.
 */
static bool is_lone_state(const struct joiner *joiner, enum side side, const struct node *node)
{
    const struct routine *routine = routine_of(joiner->views[side], node->place);
    const char *title = name_at(&joiner->views[side]->names, routine->title);
    return !node->parent && routine->is_marker && !tells_states(joiner->views[!side]->profile) &&
           (strcmp(title, WAITING_TITLE) == 0 || strcmp(title, QUEUED_TITLE) == 0);
}

/* Whether a call was inlined or a tail call is the compiler's choice, and no part of a place here.
 */
static void join_nodes(struct joiner *joiner, enum side side, const bool *doubts)
{
    const struct view *view = joiner->views[side];
    const struct entries *entries = &joiner->matching.sides[side];
    uint32_t *node_of = joiner->node_of[side];
    for (uint32_t i = 1; i < view->nodes.rows.count && !*joiner->error; i++) {
        const struct node *node = node_at(&view->nodes, i);
        const struct place *own = place_at(view, node->place);
        struct place place = {.routine = joiner->joint[side][own->routine],
                              .flags = own->flags & SWV_FRAME_SCANNED};
        place.source = joint_routine(joiner, place.routine)->source;
        place.flags |= doubts[place.routine] ? SWV_FRAME_NAMED_LATER : 0;
        uint32_t number = swvi_rows_intern(&joiner->places, &place), parent = node_of[node->parent];
        bool goes_on =
            node_at(&joiner->nodes, parent)->place == number &&
            swvi_is_adrift(&joiner->matching, side, &entries->all[entries->entry_of[own->routine]]);
        node_of[i] = goes_on || is_lone_state(joiner, side, node)
                         ? parent
                         : swvi_tree_child(&joiner->nodes, parent, number);
    }
}

static void join_trees(struct joiner *joiner)
{
    int *error = joiner->error;
    for (enum side side = OLD; side <= NEW; side++) {
        uint32_t count = joiner->matching.sides[side].count;
        joiner->joint[side] = swvi_zeroed(count, sizeof(uint32_t), error);
        joiner->node_of[side] =
            swvi_zeroed(joiner->views[side]->nodes.rows.count, sizeof(uint32_t), error);
        for (uint32_t i = 1; i < count && !*error; i++)
            joiner->joint[side][i] = join_routine(joiner, side, i);
    }
    tell_titles_apart(joiner);
    bool *doubts = swvi_zeroed(joint_names(joiner)->routines.count, sizeof *doubts, error);
    for (enum side side = OLD; side <= NEW && !*error; side++)
        find_doubts(joiner, side, doubts);
    for (enum side side = OLD; side <= NEW && !*error; side++)
        join_nodes(joiner, side, doubts);
    free(doubts);
}

static void count_samples(struct joiner *joiner, enum side side)
{
    struct comparison *comparison = joiner->comparison;
    const struct view *view = joiner->views[side];
    const swv_profile *profile = view->profile;
    struct spell *spells = swvi_zeroed(count_of(profile, THREADS), sizeof *spells, joiner->error);
    for (uint32_t i = 1; i < count_of(profile, SAMPLES) && !*joiner->error; i++) {
        const struct sample *sample = sample_at(profile, i);
        uint32_t node = joiner->node_of[side][view->node_of[sample->stack]];
        struct costs costs = {0};
        costs.of[side] = swvi_amount_of(profile, sample, &spells[sample->thread]);
        add_costs(&comparison->node_self[node], &costs);
        add_costs(&comparison->whole, &costs);
    }
    free(spells);
}

/* Gives the new view the places and nodes of both. */
static void join(struct comparison *comparison, struct view *old_view)
{
    struct view *view = &comparison->view;
    struct joiner joiner = {comparison, {old_view, view}, .error = &view->error};
    swvi_matching_init(&joiner.matching, joiner.views);
    swvi_rows_init(&joiner.titles, sizeof(uint32_t), &view->error);
    swvi_rows_init(&joiner.markers, sizeof(uint32_t), &view->error);
    swvi_rows_init(&joiner.places, sizeof(struct place), &view->error);
    swvi_tree_init(&joiner.nodes, &view->error);
    if (!view->error)
        join_trees(&joiner);
    comparison->node_self =
        swvi_zeroed(joiner.nodes.rows.count, sizeof(struct costs), &view->error);
    count_samples(&joiner, OLD);
    count_samples(&joiner, NEW);
    swvi_tree_seal(&joiner.nodes);

    swvi_rows_free(&view->places);
    swvi_tree_free(&view->nodes);
    free(view->node_of);
    view->places = joiner.places;
    view->nodes = joiner.nodes;
    view->node_of = NULL;
    swvi_matching_free(&joiner.matching);
    swvi_rows_free(&joiner.titles);
    swvi_rows_free(&joiner.markers);
    for (enum side side = OLD; side <= NEW; side++) {
        free(joiner.joint[side]);
        free(joiner.node_of[side]);
    }
}

static void sum_nodes(struct comparison *comparison)
{
    const struct tree *nodes = &comparison->view.nodes;
    const struct amount *whole = comparison->whole.of;
    if (comparison->options.normalize && whole[OLD].sum > 0 && whole[NEW].sum > 0)
        comparison->scale = whole[NEW].sum / whole[OLD].sum;
    for (uint32_t i = nodes->rows.count - 1; i > 0; i--) {
        comparison->node_self[i].of[OLD].sum *= comparison->scale;
        comparison->node_self[i].of[OLD].variance *= comparison->scale * comparison->scale;
        add_costs(&comparison->node_total[i], &comparison->node_self[i]);
        add_costs(&comparison->node_total[node_at(nodes, i)->parent], &comparison->node_total[i]);
    }
}

static void sum_places(struct comparison *comparison)
{
    struct view *view = &comparison->view;
    uint32_t *keys = swvi_zeroed(view->places.count, sizeof *keys, &view->error);
    for (uint32_t i = 0; i < view->places.count && keys; i++)
        keys[i] = i;
    bool *outermost = keys ? swvi_find_outermost(view, keys, view->places.count) : NULL;
    for (uint32_t i = 1; i < view->nodes.rows.count && outermost && !view->error; i++) {
        uint32_t place = node_at(&view->nodes, i)->place;
        add_costs(&comparison->self[place], &comparison->node_self[i]);
        if (outermost[i])
            add_costs(&comparison->total[place], &comparison->node_total[i]);
    }
    free(keys);
    free(outermost);
}

static void weigh(struct comparison *comparison)
{
    struct view *view = &comparison->view;
    size_t count = view->places.count;
    comparison->node_total =
        swvi_zeroed(view->nodes.rows.count, sizeof(struct costs), &view->error);
    comparison->self = swvi_zeroed(count, sizeof(struct costs), &view->error);
    comparison->total = swvi_zeroed(count, sizeof(struct costs), &view->error);
    double *ratios = swvi_zeroed(count, sizeof *ratios, &view->error);
    if (!view->error) {
        sum_nodes(comparison);
        sum_places(comparison);
        /* Scaling has taken out whatever is common. */
        if (!comparison->options.normalize)
            comparison->common_factor = swvi_common_factor(comparison->self, count, ratios);
        comparison->yardstick = swvi_yardstick(comparison->node_total[0], comparison->common_factor,
                                               !view->profile->run.interval);
    }
    free(ratios);
}

int swvi_comparison_init(struct comparison *comparison, const swv_profile *old_profile,
                         const swv_profile *new_profile, const struct diff_options *options)
{
    *comparison = (struct comparison){.profiles = {old_profile, new_profile},
                                      .options = *options,
                                      .scale = 1,
                                      .common_factor = 1};
    struct view old_view, *view = &comparison->view;
    int result = swvi_view_init(&old_view, old_profile, BY_FUNCTION, options->show);
    if (swvi_view_init(view, new_profile, BY_FUNCTION, options->show) == 0 && result == 0)
        join(comparison, &old_view);
    result = swvi_view_free(&old_view);
    if (result == 0 && !view->error)
        weigh(comparison);
    return result < 0 ? result : view->error;
}

void swvi_comparison_free(struct comparison *comparison)
{
    swvi_view_free(&comparison->view);
    free(comparison->node_self);
    free(comparison->node_total);
    free(comparison->self);
    free(comparison->total);
}
