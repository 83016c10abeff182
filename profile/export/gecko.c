/* The Gecko format, version 24, which the Firefox Profiler upgrades as it loads. */
#include "profile/export/json.h"
#include "profile/view.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum category {
    OTHER,
    NATIVE,
    SCRIPT,
    GC,
    COMPILER,
    IDLE,
    QUEUED
};
enum {
    SUBCATEGORY_INTERPRETER = 1,
    SUBCATEGORY_JIT
};

/* The format has no weights, so a sample is repeated for each of its periods. */
enum {
    MAX_PERIODS = 1 << 28
};

struct gecko_frame {
    uint32_t location, line; /* location is one of the thread's strings */
    uint8_t category, subcategory;
    uint16_t is_marker;
};

/* A number in the tables of one thread. It is out of date if another thread is being written. */
struct mapping {
    uint32_t thread, number;
};

struct exporter {
    struct view view;
    struct json *json;
    uint32_t *first, *next; /* see swvi_profile_chain_samples */
    uint32_t *locations;    /* by place: the text that the viewer shows for the frame */
    uint32_t *path;

    /* Each thread has tables of its own. */
    uint32_t thread;
    struct rows strings, frames; /* of texts; of gecko_frames */
    struct tree stacks;          /* whose places are frames */
    struct mapping *by_node;     /* each node's stack */
    struct mapping *by_place;    /* each place's frames, one for each activity */
};

/* The viewer reads "f (file:line)" as a script's function, and "f (in lib)" as a native one. */
static uint32_t make_location(struct view *view, uint32_t place)
{
    struct names *names = &view->names;
    const struct routine *routine = routine_of(view, place);
    const char *marks = swvi_place_marks(place_at(view, place)->flags);
    if (!routine->is_script) {
        const char *module = basename(name_at(names, routine->module));
        return swvi_names_format(names, "%s%s%s%s%s", name_at(names, routine->title), marks,
                                 *module ? " (in " : "", module, *module ? ")" : "");
    }
    /* The viewer shows the name alone, and "?" would be the same for every nameless function. */
    const char *name = name_at(names, routine->name);
    bool is_nameless = strcmp(name, "?") == 0;
    return swvi_names_format(names, "%s%s%s (%s:%u)",
                             is_nameless ? name_at(names, routine->title) : name,
                             is_nameless ? "" : name_at(names, routine->suffix), marks,
                             name_at(names, routine->source), routine->first_line);
}

static void categorize(struct gecko_frame *frame, unsigned activity)
{
    static const uint8_t categories[ACTIVITY_COUNT][2] = {
        [SWV_ACTIVITY_NATIVE] = {NATIVE},
        [SWV_ACTIVITY_INTERPRETER] = {SCRIPT, SUBCATEGORY_INTERPRETER},
        [SWV_ACTIVITY_JIT] = {SCRIPT, SUBCATEGORY_JIT},
        [SWV_ACTIVITY_GC] = {GC},
        [SWV_ACTIVITY_COMPILER] = {COMPILER},
        [ACTIVITY_UNKNOWN] = {OTHER},
        [ACTIVITY_WAITING] = {IDLE},
        [ACTIVITY_QUEUED] = {QUEUED},
    };
    frame->category = categories[activity][0];
    frame->subcategory = categories[activity][1];
}

/* With ANY_ACTIVITY, the frame's own kind gives its category. */
static uint32_t add_frame(struct exporter *exporter, uint32_t place, unsigned activity)
{
    static const uint8_t activities[] = {[SWV_KIND_NATIVE] = SWV_ACTIVITY_NATIVE,
                                         [SWV_KIND_INTERPRETED] = SWV_ACTIVITY_INTERPRETER,
                                         [SWV_KIND_JIT] = SWV_ACTIVITY_JIT};
    const struct view *view = &exporter->view;
    struct gecko_frame frame = {.line = place_at(view, place)->line, .category = OTHER};
    frame.location = swvi_rows_intern(&exporter->strings, &exporter->locations[place]);
    if (activity != ANY_ACTIVITY)
        categorize(&frame, activity);
    else if (!routine_of(view, place)->is_marker)
        categorize(&frame, activities[place_at(view, place)->kind]);
    frame.is_marker = routine_of(view, place)->is_marker;
    return swvi_rows_intern(&exporter->frames, &frame);
}

static uint32_t add_stack(struct exporter *exporter, uint32_t prefix, uint32_t place,
                          unsigned activity)
{
    struct mapping *frame = &exporter->by_place[(size_t)place * (ANY_ACTIVITY + 1) + activity];
    if (frame->thread != exporter->thread)
        *frame = (struct mapping){exporter->thread, add_frame(exporter, place, activity)};
    return swvi_tree_child(&exporter->stacks, prefix, frame->number);
}

static uint32_t caller_stack(struct exporter *exporter, uint32_t node)
{
    const struct tree *nodes = &exporter->view.nodes;
    size_t count = 0;
    for (; node && exporter->by_node[node].thread != exporter->thread;
         node = node_at(nodes, node)->parent)
        exporter->path[count++] = node;
    uint32_t stack = exporter->by_node[node].number;
    while (count) {
        node = exporter->path[--count];
        stack = add_stack(exporter, stack, node_at(nodes, node)->place, ANY_ACTIVITY);
        exporter->by_node[node] = (struct mapping){exporter->thread, stack};
    }
    return stack;
}

/*
 * The viewer takes a sample's category from its innermost frame, so the sample's activity is put on
 * that frame.
 */
static uint32_t sample_stack(struct exporter *exporter, const struct sample *sample)
{
    const struct node *node = node_at(&exporter->view.nodes, exporter->view.node_of[sample->stack]);
    return add_stack(exporter, caller_stack(exporter, node->parent), node->place, sample->activity);
}

/* Writes a table's schema, and begins its array of rows. `columns` ends with NULL. */
static void begin_table(struct json *json, const char *name, const char *const *columns)
{
    swvi_json_object(json, name);
    swvi_json_object(json, "schema");
    for (size_t i = 0; columns[i]; i++)
        swvi_json_count(json, columns[i], i);
    swvi_json_end_object(json);
    swvi_json_array(json, "data");
}

static void end_table(struct json *json)
{
    swvi_json_end_array(json);
    swvi_json_end_object(json);
}

static void empty_array(struct json *json, const char *key)
{
    swvi_json_array(json, key);
    swvi_json_end_array(json);
}

static void write_samples(struct exporter *exporter)
{
    const swv_profile *profile = exporter->view.profile;
    struct json *json = exporter->json;
    begin_table(json, "samples", (const char *[]){"stack", "time", "eventDelay", NULL});
    uint64_t previous = 0;
    uint32_t first = profile->run.interval ? 0 : exporter->first[exporter->thread];
    for (uint32_t i = first; i; i = exporter->next[i]) {
        const struct sample *sample = sample_at(profile, i);
        uint32_t stack = sample_stack(exporter, sample);
        /* Spread the sample's periods between the previous sample's time and its own. */
        uint64_t time = time_since_start(profile, sample),
                 step = (time - previous) / sample->weight;
        step = step < profile->run.period_ns ? step : profile->run.period_ns;
        for (uint32_t left = sample->weight; left-- && !json->sink->error;) {
            swvi_json_array(json, NULL);
            swvi_json_count(json, NULL, stack - 1);
            swvi_json_milliseconds(json, NULL, (time - left * step) / 1000 * 1000);
            swvi_json_count(json, NULL, 0);
            swvi_json_end_array(json);
        }
        previous = time;
    }
    end_table(json);
}

#define ALLOCATION_MARKER "Native allocation"

/* The viewer pairs a negative size with an earlier marker by its address, which can be any number.
 */
static void write_allocation(struct exporter *exporter, uint32_t number, int64_t size)
{
    const swv_profile *profile = exporter->view.profile;
    const struct sample *sample = sample_at(profile, number);
    struct json *json = exporter->json;
    uint32_t name = swvi_names_format(&exporter->view.names, "%s", ALLOCATION_MARKER);
    swvi_json_array(json, NULL);
    swvi_json_count(json, NULL, swvi_rows_intern(&exporter->strings, &name) - 1);
    swvi_json_milliseconds(json, NULL, time_since_start(profile, sample));
    swvi_json_null(json, NULL);
    swvi_json_count(json, NULL, 0); /* an instant */
    swvi_json_count(json, NULL, OTHER);
    swvi_json_object(json, NULL);
    swvi_json_text(json, "type", ALLOCATION_MARKER);
    swvi_json_integer(json, "size", size);
    swvi_json_count(json, "memoryAddress", number);
    swvi_json_count(json, "threadId", thread_at(profile, sample->thread)->tid);
    swvi_json_object(json, "stack");
    begin_table(json, "samples", (const char *[]){"stack", NULL});
    swvi_json_array(json, NULL);
    swvi_json_count(json, NULL, sample_stack(exporter, sample) - 1);
    swvi_json_end_array(json);
    end_table(json);
    swvi_json_end_object(json);
    swvi_json_end_object(json);
    swvi_json_end_array(json);
}

/* The format counts bytes only in markers. A block that was not live is freed as it is made. */
static void write_markers(struct exporter *exporter)
{
    const swv_profile *profile = exporter->view.profile;
    begin_table(
        exporter->json, "markers",
        (const char *[]){"name", "startTime", "endTime", "phase", "category", "data", NULL});
    uint32_t first = profile->run.interval ? exporter->first[exporter->thread] : 0;
    for (uint32_t i = first; i && !exporter->json->sink->error; i = exporter->next[i]) {
        int64_t bytes = sample_at(profile, i)->weight;
        write_allocation(exporter, i, bytes);
        if (!sample_at(profile, i)->is_live)
            write_allocation(exporter, i, -bytes);
    }
    end_table(exporter->json);
}

static void write_stacks(struct exporter *exporter)
{
    struct json *json = exporter->json;
    begin_table(json, "stackTable", (const char *[]){"prefix", "frame", NULL});
    for (uint32_t i = 1; i < exporter->stacks.rows.count; i++) {
        const struct node *stack = node_at(&exporter->stacks, i);
        swvi_json_array(json, NULL);
        if (stack->parent)
            swvi_json_count(json, NULL, stack->parent - 1);
        else
            swvi_json_null(json, NULL);
        swvi_json_count(json, NULL, stack->place - 1);
        swvi_json_end_array(json);
    }
    end_table(json);
}

static void write_frames(struct exporter *exporter)
{
    struct json *json = exporter->json;
    begin_table(json, "frameTable",
                (const char *[]){"location", "relevantForJS", "innerWindowID", "implementation",
                                 "optimizations", "line", "column", "category", "subcategory",
                                 NULL});
    for (uint32_t i = 1; i < exporter->frames.count; i++) {
        const struct gecko_frame *frame = ROW_AT(&exporter->frames, struct gecko_frame, i);
        swvi_json_array(json, NULL);
        swvi_json_count(json, NULL, frame->location - 1);
        /* Markers stay when the viewer is asked for scripts only. */
        swvi_json_bool(json, NULL, frame->is_marker);
        swvi_json_count(json, NULL, 0);
        swvi_json_null(json, NULL);
        swvi_json_null(json, NULL);
        if (frame->line)
            swvi_json_count(json, NULL, frame->line);
        else
            swvi_json_null(json, NULL);
        swvi_json_null(json, NULL);
        swvi_json_count(json, NULL, frame->category);
        swvi_json_count(json, NULL, frame->subcategory);
        swvi_json_end_array(json);
    }
    end_table(json);
}

static void write_identity(struct exporter *exporter)
{
    struct names *names = &exporter->view.names;
    struct json *json = exporter->json;
    const struct thread *thread = thread_at(names->profile, exporter->thread);
    uint32_t name = swvi_names_text(names, thread->name);
    if (!name)
        name = swvi_names_thread(names, exporter->thread);
    swvi_json_text(json, "name", name_at(names, name));
    swvi_json_text(json, "processName",
                   name_at(names, swvi_names_text(names, thread->process_name)));
    swvi_json_text(json, "processType", "default");
    swvi_json_count(json, "pid", thread->pid);
    swvi_json_count(json, "tid", thread->tid);
    swvi_json_count(json, "registerTime", 0);
    swvi_json_null(json, "unregisterTime");
}

static void write_thread(struct exporter *exporter)
{
    struct view *view = &exporter->view;
    struct json *json = exporter->json;
    swvi_rows_init(&exporter->strings, sizeof(uint32_t), &view->error);
    swvi_rows_init(&exporter->frames, sizeof(struct gecko_frame), &view->error);
    swvi_tree_init(&exporter->stacks, &view->error);
    if (!view->error) {
        swvi_json_object(json, NULL);
        write_identity(exporter);
        write_markers(exporter);
        write_samples(exporter);
        write_stacks(exporter);
        write_frames(exporter);
        swvi_json_array(json, "stringTable");
        for (uint32_t i = 1; i < exporter->strings.count; i++)
            swvi_json_text(json, NULL,
                           name_at(&view->names, *ROW_AT(&exporter->strings, uint32_t, i)));
        swvi_json_end_array(json);
        swvi_json_end_object(json);
    }
    swvi_rows_free(&exporter->strings);
    swvi_rows_free(&exporter->frames);
    swvi_tree_free(&exporter->stacks);
}

static void write_categories(struct json *json)
{
    static const char *const categories[][2] = {[OTHER] = {"Other", "grey"},
                                                [NATIVE] = {"Native", "blue"},
                                                [SCRIPT] = {"Script", "yellow"},
                                                [GC] = {"GC", "orange"},
                                                [COMPILER] = {"JIT compiler", "purple"},
                                                [IDLE] = {"Idle", "transparent"},
                                                [QUEUED] = {"Queued for a CPU", "brown"}};
    swvi_json_array(json, "categories");
    for (int i = OTHER; i <= QUEUED; i++) {
        swvi_json_object(json, NULL);
        swvi_json_text(json, "name", categories[i][0]);
        swvi_json_text(json, "color", categories[i][1]);
        swvi_json_array(json, "subcategories");
        swvi_json_text(json, NULL, "Other");
        if (i == SCRIPT) {
            swvi_json_text(json, NULL, "Interpreter");
            swvi_json_text(json, NULL, "JIT");
        }
        swvi_json_end_array(json);
        swvi_json_end_object(json);
    }
    swvi_json_end_array(json);
}

static void write_meta(struct exporter *exporter)
{
    const struct run_facts *run = &exporter->view.profile->run;
    struct json *json = exporter->json;
    swvi_json_object(json, "meta");
    swvi_json_count(json, "version", 24);
    swvi_json_text(json, "product", swvi_names_command(&exporter->view.names));
    swvi_json_milliseconds(json, "interval", run->interval ? 1000000 : run->period_ns);
    swvi_json_milliseconds(json, "startTime", run->start_unix_ns);
    swvi_json_null(json, "shutdownTime");
    swvi_json_count(json, "processType", 0);
    swvi_json_count(json, "stackwalk", 1);
    swvi_json_count(json, "debug", 0);
    swvi_json_bool(json, "presymbolicated", true);
    write_categories(json);
    empty_array(json, "markerSchema");
    swvi_json_end_object(json);
}

static void write_profile(struct exporter *exporter)
{
    struct view *view = &exporter->view;
    struct json *json = exporter->json;
    for (uint32_t i = 1; i < view->places.count; i++)
        exporter->locations[i] = make_location(view, i);
    swvi_json_object(json, NULL);
    write_meta(exporter);
    empty_array(json, "libs");
    empty_array(json, "processes");
    empty_array(json, "pausedRanges");
    swvi_json_array(json, "threads");
    for (exporter->thread = 1; exporter->thread < count_of(view->profile, THREADS);
         exporter->thread++)
        if (exporter->first[exporter->thread])
            write_thread(exporter);
    swvi_json_end_array(json);
    swvi_json_end_object(json);
}

int swvi_write_gecko(const swv_profile *profile, uint32_t show, struct sink *sink)
{
    uint64_t periods = 0;
    for (uint32_t i = 1; i < count_of(profile, SAMPLES); i++)
        periods += sample_at(profile, i)->weight;
    if (periods > MAX_PERIODS && !profile->run.interval)
        return -EFBIG;

    struct exporter exporter = {0};
    struct view *view = &exporter.view;
    if (swvi_view_init(view, profile, BY_LINE, show | SHOW_UNNAMED) == 0)
        view->error = swvi_profile_chain_samples(profile, &exporter.first, &exporter.next);
    exporter.locations = swvi_zeroed(view->places.count, sizeof(uint32_t), &view->error);
    exporter.by_node = swvi_zeroed(view->nodes.rows.count, sizeof(struct mapping), &view->error);
    exporter.by_place =
        swvi_zeroed(view->places.count, (ANY_ACTIVITY + 1) * sizeof(struct mapping), &view->error);
    exporter.path = swvi_zeroed(MAX_VIEW_DEPTH, sizeof(uint32_t), &view->error);
    exporter.json = swvi_json_open(sink, false, &view->error);
    if (!view->error)
        write_profile(&exporter);
    swvi_json_close(exporter.json);
    free(exporter.first);
    free(exporter.next);
    free(exporter.locations);
    free(exporter.by_node);
    free(exporter.by_place);
    free(exporter.path);
    return swvi_view_free(view);
}
