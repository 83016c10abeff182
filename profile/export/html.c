/* The flame graph: the files of page/ with the profile put inside. page/data.js reads it. */
#include "profile/export/html.h"

#include "profile/report/summary.h"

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
    int result = stream ? swvi_summary_print(view->profile, stream) : -ENOMEM;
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
        swvi_json_text(json, NULL, swvi_place_marks(place->flags));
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

void swvi_page_shape(struct view *view, struct json *json)
{
    write_places(view, json);
    write_nodes(view, json);
}

static void write_tree(struct view *view, struct json *json, const char *key)
{
    swvi_json_object(json, key);
    swvi_page_shape(view, json);
    write_loads(view, json);
    swvi_json_end_object(json);
}

/* The page's switch shows a view of its own, so that it agrees with `report --scripts`. */
static int write_scripts_tree(const swv_profile *profile, uint32_t show, struct json *json)
{
    struct view view;
    if (swvi_view_init(&view, profile, BY_LINE, show | SWV_SHOW_SCRIPTS_ONLY) == 0)
        write_tree(&view, json, "scripts");
    return swvi_view_free(&view);
}

static bool has_scripts(const struct view *view)
{
    for (uint32_t i = 1; i < view->places.count; i++)
        if (place_at(view, i)->kind != SWV_KIND_NATIVE)
            return true;
    return false;
}

/* Writes each thread's name, and its number of samples in each state. Thread 0 stands for all. */
static void write_threads(struct view *view, struct json *json)
{
    const swv_profile *profile = view->profile;
    uint32_t(*counts)[STATE_COUNT] =
        swvi_zeroed(count_of(profile, THREADS), sizeof *counts, &view->error);
    for (uint32_t i = 1; i < count_of(profile, SAMPLES) && !view->error; i++) {
        const struct sample *sample = sample_at(profile, i);
        enum thread_state state = state_of(stack_at(profile, sample->stack));
        counts[0][state]++;
        counts[sample->thread][state]++;
    }
    struct names *names = &view->names;
    swvi_json_array(json, "threads");
    for (uint32_t i = 0; i < count_of(profile, THREADS) && !view->error; i++) {
        swvi_json_object(json, NULL);
        swvi_json_text(json, "name",
                       i ? name_at(names, swvi_names_thread(names, i)) : "All threads");
        swvi_json_array(json, "samples");
        for (enum thread_state state = 0; state < STATE_COUNT; state++)
            swvi_json_count(json, NULL, counts[i][state]);
        swvi_json_end_array(json);
        swvi_json_end_object(json);
    }
    swvi_json_end_array(json);
    free(counts);
}

/* The page has no words of its own for these, so that it cannot differ from the reports. */
static void write_words(struct json *json)
{
    swvi_json_array(json, "activities");
    for (unsigned activity = 0; activity < ACTIVITY_COUNT; activity++)
        swvi_json_text(json, NULL, swvi_activity_name(activity));
    swvi_json_end_array(json);
    swvi_json_array(json, "states");
    for (enum thread_state state = 0; state < STATE_COUNT; state++)
        swvi_json_text(json, NULL, swvi_state_name(state));
    swvi_json_end_array(json);
}

struct json *swvi_page_begin(struct sink *sink, const swv_profile *profile, int *error)
{
    struct json *json = *error ? NULL : swvi_json_open(sink, true, error);
    if (!json)
        return NULL;
    const char *start = (const char *)page;
    swvi_sink_write(sink, start, (size_t)(strstr(start, data_slot) - start));
    swvi_json_object(json, NULL);
    swvi_json_text(json, "clock", profile->run.wall ? "wall" : "CPU");
    if (profile->run.interval)
        swvi_json_text(json, "bytes", profile->run.live_only ? "live" : "allocated");
    write_words(json);
    return json;
}

void swvi_page_end(struct json *json)
{
    if (!json)
        return;
    struct sink *sink = json->sink;
    const int *error = json->error;
    swvi_json_end_object(json);
    swvi_json_close(json);
    const char *rest = strstr((const char *)page, data_slot) + strlen(data_slot);
    if (!*error)
        swvi_sink_write(sink, rest, strlen(rest));
}

static void write_data(struct view *view, uint32_t show, struct json *json)
{
    swvi_json_text(json, "title", swvi_names_command(&view->names));
    swvi_json_count(json, "periodNs", view->profile->run.period_ns);
    write_summary(view, json);
    write_threads(view, json);
    write_tree(view, json, show & SWV_SHOW_SCRIPTS_ONLY ? "scripts" : "all");
    if (!view->error && !(show & SWV_SHOW_SCRIPTS_ONLY) && has_scripts(view)) {
        int result = write_scripts_tree(view->profile, show, json);
        view->error = view->error ? view->error : result;
    }
}

int swvi_write_html(const swv_profile *profile, uint32_t show, struct sink *sink)
{
    struct view view;
    swvi_view_init(&view, profile, BY_LINE, show);
    struct json *json = swvi_page_begin(sink, profile, &view.error);
    if (json)
        write_data(&view, show, json);
    swvi_page_end(json);
    return swvi_view_free(&view);
}
