/* speedscope's own format: a sampled profile for each thread, in order of time. */
#include "profile/export/json.h"
#include "profile/view.h"

#include <stdlib.h>

struct exporter {
    struct view view;
    struct json *json;
    uint32_t *first, *next; /* see swvi_profile_chain_samples */
    uint32_t *path;
};

static void write_frames(struct exporter *exporter)
{
    struct view *view = &exporter->view;
    struct json *json = exporter->json;
    swvi_json_object(json, "shared");
    swvi_json_array(json, "frames");
    for (uint32_t i = 1; i < view->places.count; i++) {
        const struct routine *routine = routine_of(view, i);
        swvi_json_object(json, NULL);
        swvi_json_text(json, "name", name_at(&view->names, swvi_view_label(view, i)));
        if (routine->source || routine->module)
            swvi_json_text(
                json, "file",
                name_at(&view->names, routine->source ? routine->source : routine->module));
        if (routine->source && routine->first_line)
            swvi_json_count(json, "line", routine->first_line);
        swvi_json_end_object(json);
    }
    swvi_json_end_array(json);
    swvi_json_end_object(json);
}

/*
 * Consecutive samples with the same stack are written as one. Returns the node of that stack, sets
 * *weight to their sum, and moves *sample past them.
 */
static uint32_t take_run(const struct exporter *exporter, uint32_t *sample, uint64_t *weight)
{
    const struct view *view = &exporter->view;
    uint32_t node = view->node_of[sample_at(view->profile, *sample)->stack];
    for (*weight = 0; *sample && view->node_of[sample_at(view->profile, *sample)->stack] == node;
         *sample = exporter->next[*sample])
        *weight += sample_at(view->profile, *sample)->weight;
    return node;
}

static void write_stack(struct exporter *exporter, uint32_t node)
{
    size_t depth = 0;
    for (; node; node = node_at(&exporter->view.nodes, node)->parent)
        exporter->path[depth++] = node_at(&exporter->view.nodes, node)->place - 1;
    swvi_json_array(exporter->json, NULL);
    while (depth)
        swvi_json_count(exporter->json, NULL, exporter->path[--depth]);
    swvi_json_end_array(exporter->json);
}

static void write_weight(struct exporter *exporter, const char *key, uint64_t weight)
{
    const struct run_facts *run = &exporter->view.profile->run;
    if (run->interval)
        swvi_json_count(exporter->json, key, weight);
    else
        swvi_json_milliseconds(exporter->json, key, weight * run->period_ns);
}

static void write_thread(struct exporter *exporter, const char *name, uint32_t first)
{
    struct json *json = exporter->json;
    uint64_t weight, total = 0;
    swvi_json_object(json, NULL);
    swvi_json_text(json, "type", "sampled");
    swvi_json_text(json, "name", name);
    swvi_json_text(json, "unit", exporter->view.profile->run.interval ? "bytes" : "milliseconds");
    swvi_json_array(json, "samples");
    for (uint32_t sample = first; sample && !json->sink->error;)
        write_stack(exporter, take_run(exporter, &sample, &weight));
    swvi_json_end_array(json);
    swvi_json_array(json, "weights");
    for (uint32_t sample = first; sample; total += weight) {
        take_run(exporter, &sample, &weight);
        write_weight(exporter, NULL, weight);
    }
    swvi_json_end_array(json);
    swvi_json_count(json, "startValue", 0);
    write_weight(exporter, "endValue", total);
    swvi_json_end_object(json);
}

static void write_threads(struct exporter *exporter)
{
    struct names *names = &exporter->view.names;
    const swv_profile *profile = exporter->view.profile;
    uint64_t written = 0, busiest = 0, most = 0;
    swvi_json_array(exporter->json, "profiles");
    for (uint32_t i = 1; i < count_of(profile, THREADS); i++) {
        if (!exporter->first[i])
            continue;
        write_thread(exporter, name_at(names, swvi_names_thread(names, i)), exporter->first[i]);
        uint64_t weight = 0;
        for (uint32_t sample = exporter->first[i]; sample; sample = exporter->next[sample])
            weight += sample_at(profile, sample)->weight;
        if (weight > most) {
            most = weight;
            busiest = written;
        }
        written++;
    }
    if (!written) /* speedscope refuses a file with no profile */
        write_thread(exporter, "no samples", 0);
    swvi_json_end_array(exporter->json);
    swvi_json_count(exporter->json, "activeProfileIndex", busiest);
}

int swvi_write_speedscope(const swv_profile *profile, uint32_t show, struct sink *sink)
{
    struct exporter exporter = {0};
    struct view *view = &exporter.view;
    if (swvi_view_init(view, profile, BY_MODE, show | SHOW_UNNAMED) == 0)
        view->error = swvi_profile_chain_samples(profile, &exporter.first, &exporter.next);
    exporter.path = swvi_zeroed(MAX_VIEW_DEPTH, sizeof *exporter.path, &view->error);
    struct json *json = exporter.json = swvi_json_open(sink, false, &view->error);
    if (!view->error) {
        swvi_json_object(json, NULL);
        swvi_json_text(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
        swvi_json_text(json, "exporter", "stackweave");
        swvi_json_text(json, "name", swvi_names_command(&view->names));
        write_frames(&exporter);
        write_threads(&exporter);
        swvi_json_end_object(json);
    }
    swvi_json_close(json);
    free(exporter.first);
    free(exporter.next);
    free(exporter.path);
    return swvi_view_free(view);
}
