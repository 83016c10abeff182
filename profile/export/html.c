/* The flame graph: flamegraph.html with its script and the profile put inside it. */
#include "profile/export/json.h"
#include "profile/report/summary.h"
#include "profile/view.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const unsigned char page[] = {
#include "flamegraph.inc"
    0};

static const char data_slot[] = "PROFILE_DATA";

static void write_summary(struct view *view, struct json *json)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    int result = stream ? swvi_summary_print(view->profile, stream, 0, false) : -ENOMEM;
    bool failed = result < 0 || ferror(stream);
    if ((stream && fclose(stream) != 0) || failed || !text)
        view->error = -ENOMEM;
    else
        swvi_json_text(json, "summary", text);
    free(text);
}

static void write_places(struct view *view, struct json *json)
{
    static const char *const kinds[] = {[SWV_KIND_NATIVE] = "native",
                                        [SWV_KIND_INTERPRETED] = "interpreter",
                                        [SWV_KIND_JIT] = "jit"};
    struct names *names = &view->names;
    swvi_json_array(json, "places");
    for (uint32_t i = 0; i < view->places.count; i++) {
        const struct place *place = place_at(view, i);
        const struct routine *routine = routine_of(view, i);
        swvi_json_array(json, NULL);
        swvi_json_count(json, NULL, place->routine);
        swvi_json_text(json, NULL, name_at(names, swvi_view_title(view, i)));
        swvi_json_text(json, NULL, routine->is_marker ? "marker" : kinds[place->kind]);
        swvi_json_bool(json, NULL, place->flags & SWV_FRAME_INLINED);
        swvi_json_bool(json, NULL, place->flags & SWV_FRAME_APPROXIMATE);
        swvi_json_text(json, NULL, name_at(names, routine->module));
        swvi_json_text(json, NULL, name_at(names, place->source));
        swvi_json_count(json, NULL, routine->first_line);
        swvi_json_count(json, NULL, place->line);
        swvi_json_count(json, NULL, place->line_end);
        swvi_json_end_array(json);
    }
    swvi_json_end_array(json);
}

static void write_nodes(const struct view *view, struct json *json)
{
    swvi_json_array(json, "nodes");
    for (uint32_t i = 1; i < view->nodes.rows.count; i++) {
        swvi_json_count(json, NULL, i - node_at(&view->nodes, i)->parent);
        swvi_json_count(json, NULL, node_at(&view->nodes, i)->place);
    }
    swvi_json_end_array(json);
}

/* Writes the "loads": the periods spent in each combination of thread, node and activity. */
static void write_loads(struct view *view, struct json *json)
{
    struct rows loads, weights;
    swvi_rows_init(&loads, 3 * sizeof(uint32_t), &view->error);
    swvi_rows_init(&weights, sizeof(uint64_t), &view->error);
    for (uint32_t i = 1; i < count_of(view->profile, SAMPLES) && !view->error; i++) {
        const struct sample *sample = sample_at(view->profile, i);
        uint32_t load[] = {sample->thread, view->node_of[sample->stack], sample->activity};
        swvi_rows_add(&weights, swvi_rows_intern(&loads, load), sample->weight);
    }
    swvi_json_array(json, "loads");
    for (uint32_t i = 1; i < loads.count && !view->error; i++) {
        for (uint32_t field = 0; field < 3; field++)
            swvi_json_count(json, NULL, *ROW_AT(&loads, uint32_t, 3 * (size_t)i + field));
        swvi_json_count(json, NULL, *ROW_AT(&weights, uint64_t, i));
    }
    swvi_json_end_array(json);
    swvi_rows_free(&loads);
    swvi_rows_free(&weights);
}

static void write_data(struct view *view, struct json *json)
{
    struct names *names = &view->names;
    swvi_json_object(json, NULL);
    swvi_json_text(json, "title", swvi_names_command(names));
    swvi_json_milliseconds(json, "periodMs", view->profile->run.period_ns);
    const struct run_facts *run = &view->profile->run;
    if (run->interval)
        swvi_json_text(json, "bytes", run->live_only ? "live" : "allocated");
    write_summary(view, json);
    swvi_json_array(json, "threads");
    for (uint32_t i = 0; i < count_of(view->profile, THREADS); i++)
        swvi_json_text(json, NULL, i ? name_at(names, swvi_names_thread(names, i)) : "All threads");
    swvi_json_end_array(json);
    write_places(view, json);
    write_nodes(view, json);
    write_loads(view, json);
    swvi_json_end_object(json);
}

int swvi_write_html(const swv_profile *profile, uint32_t show, struct sink *sink)
{
    const char *start = (const char *)page, *slot = strstr(start, data_slot);
    struct view view;
    swvi_view_init(&view, profile, BY_LINE, show);
    struct json *json = swvi_json_open(sink, true, &view.error);
    if (!view.error) {
        swvi_sink_write(sink, start, (size_t)(slot - start));
        write_data(&view, json);
    }
    swvi_json_close(json);
    if (!view.error)
        swvi_sink_write(sink, slot + strlen(data_slot), strlen(slot) - strlen(data_slot));
    return swvi_view_free(&view);
}
