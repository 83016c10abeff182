/*
 * pprof's gzipped protocol buffer. A reader merges messages that follow each other, so the profile
 * is written as many small messages, and is never whole in memory.
 */
#include "base/array.h"
#include "profile/export/formats.h"
#include "profile/view.h"

#include "pprof.pb-c.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
    OWN_LABELS = 5,
    BATCH_SIZE = 1 << 16,
    AT_ONCE = 32 /* look-ups whose cache misses overlap */
};

/* What pprof calls a location: a place, and the location of the frames that it is inlined into. */
struct location {
    uint32_t place, inlined_into;
};

/* A node's location, and the node of the next physical frame towards the root. */
struct step {
    uint32_t location, next;
};

struct pprof_function {
    uint32_t name, source, first_line;
};

/* Samples that agree in all of these are written as one. */
struct group {
    uint32_t node, thread, labels, activity, is_live;
};

struct exporter {
    struct view view;
    struct sink *sink;
    z_stream zip;
    uint8_t *batch; /* packed messages that are yet to be compressed */
    size_t batch_size, batch_capacity;

    struct rows locations, functions, groups, weights;
    struct step *steps;    /* by node */
    uint32_t *function_of; /* by place */
    uint64_t *path;
    SwviPprof__Line *lines, **line_pointers;
};

static void compress_batch(struct exporter *exporter, int flush)
{
    uint8_t output[16384];
    z_stream *zip = &exporter->zip;
    zip->next_in = exporter->batch;
    zip->avail_in = (uInt)exporter->batch_size;
    do {
        zip->next_out = output;
        zip->avail_out = sizeof output;
        deflate(zip, flush);
        swvi_sink_write(exporter->sink, output, sizeof output - zip->avail_out);
    } while (zip->avail_out == 0);
    zip->next_out = NULL;
    exporter->batch_size = 0;
}

static void put(struct exporter *exporter, const SwviPprof__Profile *part)
{
    size_t needed = exporter->batch_size + swvi_pprof__profile__get_packed_size(part);
    if (!swvi_array_reserve(&exporter->batch, &exporter->batch_capacity, needed, 1)) {
        exporter->view.error = -ENOMEM;
        return;
    }
    exporter->batch_size += swvi_pprof__profile__pack(part, exporter->batch + exporter->batch_size);
    if (exporter->batch_size >= BATCH_SIZE)
        compress_batch(exporter, Z_NO_FLUSH);
}

#define PUT_ONE(exporter, field, item)                       \
    do {                                                     \
        __auto_type pointer = item;                          \
        SwviPprof__Profile part = SWVI_PPROF__PROFILE__INIT; \
        part.n_##field = 1;                                  \
        part.field = &pointer;                               \
        put(exporter, &part);                                \
    } while (0)

/* The view's texts serve as pprof's string table: both begin with the empty string. */
static uint32_t text(struct exporter *exporter, const char *words)
{
    return swvi_texts_intern(&exporter->view.names.texts, words, strlen(words));
}

static SwviPprof__ValueType value_type(struct exporter *exporter, const char *name,
                                       const char *unit)
{
    SwviPprof__ValueType type = SWVI_PPROF__VALUE_TYPE__INIT;
    type.type_text = text(exporter, name);
    type.unit_text = text(exporter, unit);
    return type;
}

/* Those of Go's heap profiles, which the stores of profiles know. */
static void write_heap_types(struct exporter *exporter)
{
    const struct run_facts *run = &exporter->view.profile->run;
    SwviPprof__ValueType types[5];
    types[0] = value_type(exporter, "alloc_objects", "count");
    types[1] = value_type(exporter, "alloc_space", "bytes");
    types[2] = value_type(exporter, "inuse_objects", "count");
    types[3] = value_type(exporter, "inuse_space", "bytes");
    types[4] = value_type(exporter, "space", "bytes");
    SwviPprof__Profile part = SWVI_PPROF__PROFILE__INIT;
    part.n_sample_types = 4;
    part.sample_types = (SwviPprof__ValueType *[]){&types[0], &types[1], &types[2], &types[3]};
    part.period_type = &types[4];
    part.period = run->interval;
    part.default_type_text = types[run->live_only ? 3 : 1].type_text;
    put(exporter, &part);
}

static void write_time_types(struct exporter *exporter)
{
    const struct run_facts *run = &exporter->view.profile->run;
    SwviPprof__ValueType count = value_type(exporter, "samples", "count");
    SwviPprof__ValueType time = value_type(exporter, run->wall ? "wall" : "cpu", "nanoseconds");
    SwviPprof__Profile part = SWVI_PPROF__PROFILE__INIT;
    part.n_sample_types = 2;
    part.sample_types = (SwviPprof__ValueType *[]){&count, &time};
    part.period_type = &time;
    part.period = run->period_ns;
    put(exporter, &part);
}

static void write_header(struct exporter *exporter)
{
    const struct run_facts *run = &exporter->view.profile->run;
    if (run->interval)
        write_heap_types(exporter);
    else
        write_time_types(exporter);
    uint64_t command = swvi_names_text(&exporter->view.names, run->command);

    SwviPprof__Profile header = SWVI_PPROF__PROFILE__INIT;
    header.start_unix_ns = run->start_unix_ns;
    header.duration_ns = run->duration_ns;
    header.n_comment_texts = command != 0;
    header.comment_texts = &command;
    put(exporter, &header);
}

static bool is_library(const char *path)
{
    const char *name = basename(path);
    return *name == '[' || strstr(name, ".so");
}

static void write_mappings(struct exporter *exporter, bool of_libraries)
{
    struct view *view = &exporter->view;
    for (uint32_t i = 1; i < count_of(view->profile, MODULES); i++) {
        const struct module *module = module_at(view->profile, i);
        if (is_library(string_at(view->profile, module->path)) != of_libraries)
            continue;
        SwviPprof__Mapping mapping = SWVI_PPROF__MAPPING__INIT;
        mapping.id = i;
        mapping.start = module->start;
        mapping.end = module->end;
        mapping.path_text = swvi_names_text(&view->names, module->path);
        mapping.build_id_text = swvi_names_text(&view->names, module->build_id);
        /* Without these flags, pprof would look for the files and name the frames again. */
        mapping.has_functions = mapping.has_files = true;
        mapping.has_lines = mapping.has_inlined_frames = true;
        PUT_ONE(exporter, mappings, &mapping);
    }
}

static void write_functions(struct exporter *exporter)
{
    struct view *view = &exporter->view;
    for (uint32_t i = 1; i < view->places.count; i++) {
        const struct place *place = place_at(view, i);
        struct pprof_function key = {swvi_view_title(view, i), place->source,
                                     routine_of(view, i)->first_line};
        uint32_t known = exporter->functions.count;
        exporter->function_of[i] = swvi_rows_intern(&exporter->functions, &key);
        if (exporter->function_of[i] != known)
            continue;
        SwviPprof__Function function = SWVI_PPROF__FUNCTION__INIT;
        function.id = known;
        function.name_text = key.name;
        function.file_text = key.source;
        function.first_line = key.first_line;
        PUT_ONE(exporter, functions, &function);
    }
}

static void find_locations(struct exporter *exporter)
{
    const struct view *view = &exporter->view;
    for (uint32_t i = 1; i < view->nodes.rows.count; i++) {
        const struct node *node = node_at(&view->nodes, i);
        bool inlined = place_at(view, node->place)->flags & SWV_FRAME_INLINED &&
                       !routine_of(view, node_at(&view->nodes, node->parent)->place)->is_marker;
        struct step outer =
            inlined ? exporter->steps[node->parent] : (struct step){0, node->parent};
        struct location location = {node->place, outer.location};
        exporter->steps[i] =
            (struct step){swvi_rows_intern(&exporter->locations, &location), outer.next};
    }
}

static void write_location(struct exporter *exporter, uint32_t number)
{
    const struct view *view = &exporter->view;
    const struct location *locations = exporter->locations.items;
    const struct place *place = place_at(view, locations[number].place);
    SwviPprof__Location location = SWVI_PPROF__LOCATION__INIT;
    location.id = number;
    location.mapping = place->module;
    /* pprof wants an address inside the call, not the one after it. */
    location.address = place->pc - (place->pc && !(place->flags & SWV_FRAME_EXACT_PC));
    location.lines = exporter->line_pointers;
    for (; number; number = locations[number].inlined_into) {
        SwviPprof__Line *line = &exporter->lines[location.n_lines];
        swvi_pprof__line__init(line);
        line->function = exporter->function_of[locations[number].place];
        line->line = place_at(view, locations[number].place)->line;
        location.lines[location.n_lines++] = line;
    }
    PUT_ONE(exporter, locations, &location);
}

static void group_samples(struct exporter *exporter)
{
    const struct view *view = &exporter->view;
    uint32_t end = count_of(view->profile, SAMPLES);
    for (uint32_t first = 1; first < end; first += AT_ONCE) {
        const struct sample *samples = sample_at(view->profile, first);
        uint32_t count = end - first < AT_ONCE ? end - first : AT_ONCE, numbers[AT_ONCE];
        struct group groups[AT_ONCE];
        for (uint32_t i = 0; i < count; i++)
            groups[i] = (struct group){view->node_of[samples[i].stack], samples[i].thread,
                                       samples[i].labels, samples[i].activity, samples[i].is_live};
        swvi_rows_intern_all(&exporter->groups, groups, count, numbers);
        for (uint32_t i = 0; i < count; i++)
            swvi_rows_add(&exporter->weights, numbers[i], samples[i].weight);
    }
    swvi_rows_seal(&exporter->groups);
}

struct label_list {
    SwviPprof__Label items[MAX_LABELS + OWN_LABELS], *pointers[MAX_LABELS + OWN_LABELS];
    size_t count;
    struct group group;  /* that the labels are for */
    uint64_t block_size; /* that they give, or 0 */
};

static void add_label(struct label_list *list, uint32_t key, uint32_t value)
{
    if (!key || !value) /* pprof has no way to say an empty value */
        return;
    SwviPprof__Label *label = list->pointers[list->count] = &list->items[list->count];
    swvi_pprof__label__init(label);
    label->key_text = key;
    label->value_text = value;
    list->count++;
}

/* In Go's heap profiles this label is a number. */
static void add_block_size(struct label_list *list, uint32_t key, const char *digits)
{
    list->block_size = strtoull(digits, NULL, 10);
    add_label(list, key, key);
    list->items[list->count - 1].value_text = 0;
    list->items[list->count - 1].number = list->block_size;
}

static uint32_t id_text(struct exporter *exporter, uint32_t id)
{
    char digits[16];
    sprintf(digits, "%u", id);
    return text(exporter, digits);
}

static void list_labels(struct exporter *exporter, struct label_list *list,
                        const struct group *group)
{
    struct names *names = &exporter->view.names;
    const swv_profile *profile = names->profile;
    const struct thread *thread = thread_at(profile, group->thread);
    list->count = list->block_size = 0;
    list->group = *group;
    add_label(list, text(exporter, "pid"), id_text(exporter, thread->pid));
    add_label(list, text(exporter, "tid"), id_text(exporter, thread->tid));
    add_label(list, text(exporter, "process"), swvi_names_text(names, thread->process_name));
    add_label(list, text(exporter, "thread"), swvi_names_text(names, thread->name));
    add_label(list, text(exporter, "activity"),
              text(exporter, swvi_activity_name(group->activity)));
    for (uint32_t i = group->labels; i; i = label_at(profile, i)->rest) {
        uint32_t key = swvi_names_text(names, label_at(profile, i)->key);
        if (profile->run.interval && i == group->labels && key == text(exporter, SIZE_LABEL))
            add_block_size(list, key, string_at(profile, label_at(profile, i)->value));
        else
            add_label(list, key, swvi_names_text(names, label_at(profile, i)->value));
    }
}

/*
 * Walking one stack is a chain of cache misses, so this walks the inner ends of the next few stacks
 * side by side, to bring them into the cache.
 */
static void prefetch_paths(const struct exporter *exporter, uint32_t first)
{
    enum {
        DEPTH = 32
    };
    uint32_t nodes[AT_ONCE] = {0};
    for (uint32_t i = 0; i < AT_ONCE && first + i < exporter->groups.count; i++)
        nodes[i] = ROW_AT(&exporter->groups, struct group, first + i)->node;
    const volatile struct step *steps = exporter->steps; /* or the compiler would drop the reads */
    for (int depth = 0; depth < DEPTH; depth++)
        for (uint32_t i = 0; i < AT_ONCE; i++)
            nodes[i] = steps[nodes[i]].next;
}

static void write_samples(struct exporter *exporter, struct label_list *labels, bool *used)
{
    for (uint32_t i = 1; i < exporter->groups.count && !exporter->sink->error; i++) {
        if (i % AT_ONCE == 1)
            prefetch_paths(exporter, i);
        const struct group *group = ROW_AT(&exporter->groups, struct group, i);
        if (group->thread != labels->group.thread || group->labels != labels->group.labels ||
            group->activity != labels->group.activity)
            list_labels(exporter, labels, group);
        uint64_t weight = *ROW_AT(&exporter->weights, uint64_t, i);

        SwviPprof__Sample sample = SWVI_PPROF__SAMPLE__INIT;
        sample.locations = exporter->path;
        for (uint32_t node = group->node; node; node = exporter->steps[node].next) {
            sample.locations[sample.n_locations++] = exporter->steps[node].location;
            used[exporter->steps[node].location] = true;
        }
        const struct run_facts *run = &exporter->view.profile->run;
        uint64_t size = labels->block_size, blocks = size ? (weight + size / 2) / size : 1;
        uint64_t times[] = {weight, weight * run->period_ns};
        uint64_t bytes[] = {blocks, weight, blocks * group->is_live, weight * group->is_live};
        sample.n_values = run->interval ? 4 : 2;
        sample.values = run->interval ? bytes : times;
        sample.n_labels = labels->count;
        sample.labels = labels->pointers;
        PUT_ONE(exporter, samples, &sample);
    }
}

static void write_profile(struct exporter *exporter)
{
    struct view *view = &exporter->view;
    write_header(exporter);
    write_mappings(exporter, false); /* pprof takes the first for the program */
    write_mappings(exporter, true);
    write_functions(exporter);
    find_locations(exporter);
    group_samples(exporter);
    struct label_list *labels = swvi_zeroed(1, sizeof *labels, &view->error);
    bool *used = swvi_zeroed(exporter->locations.count, sizeof *used, &view->error);
    if (!view->error)
        write_samples(exporter, labels, used);
    for (uint32_t i = 1; i < exporter->locations.count && !view->error; i++)
        if (used[i])
            write_location(exporter, i);
    for (uint32_t i = 0; i < view->names.texts.count; i++)
        PUT_ONE(exporter, strings, (char *)name_at(&view->names, i));
    compress_batch(exporter, Z_FINISH);
    free(labels);
    free(used);
}

int swvi_write_pprof(const swv_profile *profile, uint32_t show, struct sink *sink)
{
    struct exporter exporter = {.sink = sink};
    struct view *view = &exporter.view;
    int *error = &view->error;
    swvi_view_init(view, profile, BY_ADDRESS, show);
    swvi_rows_init(&exporter.locations, sizeof(struct location), error);
    swvi_rows_init(&exporter.functions, sizeof(struct pprof_function), error);
    swvi_rows_init(&exporter.groups, sizeof(struct group), error);
    swvi_rows_init(&exporter.weights, sizeof(uint64_t), error);
    exporter.steps = swvi_zeroed(view->nodes.rows.count, sizeof(struct step), error);
    exporter.function_of = swvi_zeroed(view->places.count, sizeof(uint32_t), error);
    exporter.path = swvi_zeroed(MAX_VIEW_DEPTH, sizeof(uint64_t), error);
    exporter.lines = swvi_zeroed(MAX_VIEW_DEPTH, sizeof(SwviPprof__Line), error);
    exporter.line_pointers = swvi_zeroed(MAX_VIEW_DEPTH, sizeof(void *), error);
    enum {
        GZIP_WINDOW = 16 + MAX_WBITS,
        MEMORY_LEVEL = 8
    };
    if (deflateInit2(&exporter.zip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        *error = -ENOMEM;
    if (!*error)
        write_profile(&exporter);

    deflateEnd(&exporter.zip);
    swvi_rows_free(&exporter.locations);
    swvi_rows_free(&exporter.functions);
    swvi_rows_free(&exporter.groups);
    swvi_rows_free(&exporter.weights);
    free(exporter.batch);
    free(exporter.steps);
    free(exporter.function_of);
    free(exporter.path);
    free(exporter.lines);
    free(exporter.line_pointers);
    return swvi_view_free(view);
}
