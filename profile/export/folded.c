/* Folded stacks: a line for each different stack, with its periods. */
#include "base/array.h"
#include "profile/export/formats.h"
#include "profile/view.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The view's tree, merged further wherever two frames have the same text. */
struct exporter {
    struct view view;
    struct tree nodes; /* whose places are texts */
    uint64_t *weights;
    char *line;
    size_t length, capacity;
};

/* The format has no quoting, so a semicolon is spelled \x3b, like other unsafe bytes. */
static uint32_t frame_text(struct view *view, uint32_t place)
{
    uint32_t label = swvi_view_label(view, place);
    const char *text = name_at(&view->names, label);
    if (!strchr(text, ';'))
        return label;
    char *escaped = swvi_zeroed(strlen(text) + 1, 4, &view->error), *end = escaped;
    for (; escaped && *text; text++)
        end = *text == ';' ? stpcpy(end, "\\x3b") : mempcpy(end, text, 1);
    label = swvi_texts_intern(&view->names.texts, escaped, (size_t)(end - escaped));
    free(escaped);
    return label;
}

static void merge(struct exporter *exporter)
{
    struct view *view = &exporter->view;
    uint32_t *texts = swvi_zeroed(view->places.count, sizeof *texts, &view->error);
    uint32_t *merged = swvi_zeroed(view->nodes.rows.count, sizeof *merged, &view->error);
    for (uint32_t i = 1; i < view->places.count && !view->error; i++)
        texts[i] = frame_text(view, i);
    for (uint32_t i = 1; i < view->nodes.rows.count && !view->error; i++) {
        const struct node *node = node_at(&view->nodes, i);
        merged[i] = swvi_tree_child(&exporter->nodes, merged[node->parent], texts[node->place]);
    }
    swvi_tree_seal(&exporter->nodes);
    exporter->weights = swvi_zeroed(exporter->nodes.rows.count, sizeof(uint64_t), &view->error);
    for (uint32_t i = 1; i < count_of(view->profile, SAMPLES) && !view->error; i++) {
        const struct sample *sample = sample_at(view->profile, i);
        exporter->weights[merged[view->node_of[sample->stack]]] += sample->weight;
    }
    free(texts);
    free(merged);
}

static const char *text_of(const struct exporter *exporter, uint32_t node)
{
    return name_at(&exporter->view.names, node_at(&exporter->nodes, node)->place);
}

static void enter(struct exporter *exporter, uint32_t node, struct sink *sink)
{
    const char *text = text_of(exporter, node);
    size_t needed = exporter->length + strlen(text) + sizeof " 18446744073709551615\n";
    if (!swvi_array_reserve(&exporter->line, &exporter->capacity, needed, 1)) {
        exporter->view.error = -ENOMEM;
        return;
    }
    char *end = stpcpy(exporter->line + exporter->length, text);
    size_t length = (size_t)(end - exporter->line);
    if (exporter->weights[node])
        swvi_sink_write(sink, exporter->line,
                        length + (size_t)sprintf(end, " %" PRIu64 "\n", exporter->weights[node]));
    *end = ';';
    exporter->length = length + 1;
}

static void write_lines(struct exporter *exporter, struct sink *sink)
{
    struct links *links = swvi_tree_link(&exporter->nodes, &exporter->view.error);
    uint32_t node = links ? links[0].child : 0;
    while (node && !sink->error && !exporter->view.error) {
        enter(exporter, node, sink);
        uint32_t next = links[node].child;
        for (; node && !next; node = node_at(&exporter->nodes, node)->parent) {
            exporter->length -= strlen(text_of(exporter, node)) + 1;
            next = links[node].sibling;
        }
        node = next;
    }
    free(links);
}

int swvi_write_folded(const swv_profile *profile, uint32_t show, struct sink *sink)
{
    struct exporter exporter = {0};
    swvi_view_init(&exporter.view, profile, BY_MODE, show | SHOW_UNNAMED);
    swvi_tree_init(&exporter.nodes, &exporter.view.error);
    if (!exporter.view.error)
        merge(&exporter);
    if (!exporter.view.error)
        write_lines(&exporter, sink);
    swvi_tree_free(&exporter.nodes);
    free(exporter.weights);
    free(exporter.line);
    return swvi_view_free(&exporter.view);
}
