/*
 * The page takes the two runs for two threads, whose weights are nanoseconds or bytes. What
 * page/diff.js needs beyond that is under the key "diff".
 */
#include "profile/diff/page.h"

#include "profile/diff/text.h"
#include "profile/export/html.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

static void write_rounded(struct json *json, const char *key, double value)
{
    swvi_json_count(json, key, (uint64_t)fmin(value + 0.5, 0x1p62));
}

static void write_summary(struct comparison *comparison, struct json *json)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    int result = stream ? swvi_diff_print_header(comparison, stream) : -ENOMEM;
    bool failed = result < 0 || ferror(stream);
    if ((stream && fclose(stream) != 0) || failed || !text)
        comparison->view.error = -ENOMEM;
    else
        swvi_json_text(json, "summary", text);
    free(text);
}

static void write_title(struct comparison *comparison, struct json *json)
{
    struct names *names = &comparison->view.names;
    uint32_t title = swvi_names_format(names, "What changed in %s", swvi_names_command(names));
    swvi_json_text(json, "title", name_at(names, title));
}

static void write_runs(const struct comparison *comparison, struct json *json)
{
    static const char *const titles[] = {"Widths of both runs", "Widths of the old run",
                                         "Widths of the new run"};
    uint64_t old_count = swv_profile_sample_count(comparison->profiles[OLD]);
    uint64_t new_count = swv_profile_sample_count(comparison->profiles[NEW]);
    uint64_t counts[] = {old_count + new_count, old_count, new_count};
    swvi_json_array(json, "threads");
    for (size_t i = 0; i < ARRAY_LENGTH(titles); i++) {
        swvi_json_object(json, NULL);
        swvi_json_text(json, "name", titles[i]);
        swvi_json_array(json, "samples");
        swvi_json_count(json, NULL, counts[i]);
        swvi_json_end_array(json);
        swvi_json_end_object(json);
    }
    swvi_json_end_array(json);
}

/* Writes the loads, or else the standard deviation of each. */
static void write_loads(const struct comparison *comparison, struct json *json, bool deviations)
{
    swvi_json_array(json, deviations ? "deviations" : "loads");
    for (uint32_t node = 1; node < comparison->view.nodes.rows.count; node++) {
        for (enum side side = OLD; side <= NEW; side++) {
            struct amount amount = comparison->node_self[node].of[side];
            if (amount.sum <= 0)
                continue;
            if (!deviations) {
                swvi_json_count(json, NULL, side + 1);
                swvi_json_count(json, NULL, node);
                swvi_json_count(json, NULL, SWV_ACTIVITY_NATIVE);
            }
            write_rounded(json, NULL, deviations ? sqrt(amount.variance) : amount.sum);
        }
    }
    swvi_json_end_array(json);
}

static void write_tree(struct comparison *comparison, struct json *json)
{
    swvi_json_object(json, comparison->options.show & SWV_SHOW_SCRIPTS_ONLY ? "scripts" : "all");
    swvi_page_shape(&comparison->view, json);
    write_loads(comparison, json, false);
    write_loads(comparison, json, true);
    write_rounded(json, "driftPpm", comparison->yardstick.drift * 1e6);
    swvi_json_end_object(json);
}

static bool has_scripts(const struct view *view)
{
    for (uint32_t i = 1; i < view->places.count; i++)
        if (routine_of(view, i)->is_script)
            return true;
    return false;
}

/* The page's switch shows a comparison of its own, so that it agrees with `diff --scripts`. */
static void write_scripts_tree(struct comparison *comparison, struct json *json)
{
    struct diff_options options = comparison->options;
    options.show |= SWV_SHOW_SCRIPTS_ONLY;
    struct comparison scripts;
    int result = swvi_comparison_init(&scripts, comparison->profiles[OLD],
                                      comparison->profiles[NEW], &options);
    if (result == 0)
        write_tree(&scripts, json);
    if (!comparison->view.error)
        comparison->view.error = result ? result : scripts.view.error;
    swvi_comparison_free(&scripts);
}

static void write_rules(const struct comparison *comparison, struct json *json)
{
    swvi_json_object(json, "diff");
    write_rounded(json, "marginPpm", MARGIN_DEVIATIONS * 1e6);
    write_rounded(json, "jitterPpm", comparison->yardstick.jitter * 1e6);
    swvi_json_array(json, "verdicts");
    for (enum verdict verdict = NOISE; verdict <= LESS; verdict++)
        swvi_json_text(json, NULL, swvi_verdict_name(comparison, verdict));
    swvi_json_end_array(json);
    swvi_json_end_object(json);
}

int swvi_diff_write_page(struct comparison *comparison, struct sink *sink)
{
    struct view *view = &comparison->view;
    struct json *json = swvi_page_begin(sink, view->profile, &view->error);
    if (json) {
        swvi_json_count(json, "periodNs", 1);
        write_title(comparison, json);
        write_summary(comparison, json);
        write_runs(comparison, json);
        write_rules(comparison, json);
        write_tree(comparison, json);
        if (!(comparison->options.show & SWV_SHOW_SCRIPTS_ONLY) && has_scripts(view))
            write_scripts_tree(comparison, json);
    }
    swvi_page_end(json);
    return view->error;
}
