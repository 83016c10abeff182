/* Folded stacks: a line for each different stack, with its periods. */
#include "base/array.h"
#include "profile/export/formats.h"
#include "profile/view.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The view's tree, merged further wherever two frames have the same text. */
struct folder {
    struct view view;
    struct tree nodes; /* whose places are texts */
    uint64_t *weights;
    char *line;
    size_t length, capacity;
};

/* The format has no quoting, so a semicolon is spelled as the other unsafe bytes are. */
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

static void merge(struct folder *folder)
{
    struct view *view = &folder->view;
    uint32_t *texts = swvi_zeroed(view->places.count, sizeof *texts, &view->error);
    uint32_t *merged = swvi_zeroed(view->nodes.rows.count, sizeof *merged, &view->error);
    for (uint32_t i = 1; i < view->places.count && !view->error; i++)
        texts[i] = frame_text(view, i);
    for (uint32_t i = 1; i < view->nodes.rows.count && !view->error; i++) {
        const struct node *node = node_at(&view->nodes, i);
        merged[i] = swvi_tree_child(&folder->nodes, merged[node->parent], texts[node->place]);
    }
    swvi_tree_seal(&folder->nodes);
    folder->weights = swvi_zeroed(folder->nodes.rows.count, sizeof(uint64_t), &view->error);
    for (uint32_t i = 1; i < count_of(view->profile, SAMPLES) && !view->error; i++) {
        const struct sample *sample = sample_at(view->profile, i);
        folder->weights[merged[view->node_of[sample->stack]]] += sample->weight;
    }
    free(texts);
    free(merged);
}

static const char *text_of(const struct folder *folder, uint32_t node)
{
    return name_at(&folder->view.names, node_at(&folder->nodes, node)->place);
}

static void enter(struct folder *folder, uint32_t node, struct sink *sink)
{
    const char *text = text_of(folder, node);
    size_t needed = folder->length + strlen(text) + sizeof " 18446744073709551615\n";
    if (!swvi_array_reserve(&folder->line, &folder->capacity, needed, 1)) {
        folder->view.error = -ENOMEM;
        return;
    }
    char *end = stpcpy(folder->line + folder->length, text);
    size_t length = (size_t)(end - folder->line);
    if (folder->weights[node])
        swvi_sink_write(sink, folder->line,
                        length + (size_t)sprintf(end, " %" PRIu64 "\n", folder->weights[node]));
    *end = ';';
    folder->length = length + 1;
}

static void write_lines(struct folder *folder, struct sink *sink)
{
    struct links *links = swvi_tree_link(&folder->nodes, &folder->view.error);
    uint32_t node = links ? links[0].child : 0;
    while (node && !sink->error && !folder->view.error) {
        enter(folder, node, sink);
        uint32_t next = links[node].child;
        for (; node && !next; node = node_at(&folder->nodes, node)->parent) {
            folder->length -= strlen(text_of(folder, node)) + 1;
            next = links[node].sibling;
        }
        node = next;
    }
    free(links);
}

int swvi_write_folded(const swv_profile *profile, uint32_t show, struct sink *sink)
{
    struct folder folder = {0};
    swvi_view_init(&folder.view, profile, BY_MODE, show);
    swvi_tree_init(&folder.nodes, &folder.view.error);
    if (!folder.view.error)
        merge(&folder);
    if (!folder.view.error)
        write_lines(&folder, sink);
    swvi_tree_free(&folder.nodes);
    free(folder.weights);
    free(folder.line);
    return swvi_view_free(&folder.view);
}
