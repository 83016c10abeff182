/* What the reports share. */
#include "profile/report/report.h"

#include "profile/report/fit.h"
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct figure swvi_count_text(uint64_t count)
{
    char digits[24];
    int length = sprintf(digits, "%" PRIu64, count), used = 0;
    struct figure figure = {""};
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            figure.text[used++] = ',';
        figure.text[used++] = digits[i];
    }
    return figure;
}

struct figure swvi_time_text(double ns)
{
    struct figure figure;
    if (ns < 9.95e6)
        snprintf(figure.text, sizeof figure.text, "%.1f ms", ns / 1e6);
    else if (ns < 999.5e6)
        snprintf(figure.text, sizeof figure.text, "%.0f ms", ns / 1e6);
    else
        snprintf(figure.text, sizeof figure.text, "%.*f s", ns < 99.995e9 ? 2 : 0, ns / 1e9);
    return figure;
}

struct figure swvi_bytes_text(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 999.5; unit++)
        amount /= 1024;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", unit && amount < 99.95, amount,
             units[unit]);
    return figure;
}

struct figure swvi_weight_text(const swv_profile *profile, uint64_t weight)
{
    return profile->run.interval ? swvi_bytes_text(weight)
                                 : swvi_time_text((double)weight * (double)profile->run.period_ns);
}

double swvi_percent(uint64_t part, uint64_t whole)
{
    return whole ? 100 * (double)part / (double)whole : 0;
}

void swvi_print_heading(const struct report_options *options, const char *text)
{
    fprintf(options->stream, options->color ? "\033[1m%s\033[m\n" : "%s\n", text);
}

size_t swvi_room_after(const struct report_options *options, int column, size_t least)
{
    if (!options->width)
        return SIZE_MAX;
    size_t used = column > 0 ? (size_t)column : 0;
    return options->width > used + least ? options->width - used : least;
}

uint32_t swvi_show_for(const char *name, const struct report_options *options)
{
    /* One who asks for a function by its offset, or for addresses, wants such functions shown. */
    bool is_unnamed = strstr(name, "+0x") || options->detail == BY_ADDRESS;
    return options->show | (is_unnamed ? SHOW_UNNAMED : 0);
}

/* The ways in which a name can match, in the order in which they are tried. */
enum likeness {
    WHOLE_NAME,
    BARE_NAME,
    PART_OF_TITLE
};

static bool has_name(const struct view *view, uint32_t place, const char *name, enum likeness how)
{
    const struct routine *routine = routine_of(view, place);
    const char *title = name_at(&view->names, routine->title);
    if (how == PART_OF_TITLE)
        return strstr(title, name);
    if (how == BARE_NAME) {
        size_t length;
        const char *bare = swvi_bare_name(name_at(&view->names, routine->name), &length);
        return !routine->is_script && length && strlen(name) == length &&
               memcmp(bare, name, length) == 0;
    }
    return strcmp(title, name) == 0 || strcmp(name_at(&view->names, routine->name), name) == 0 ||
           (routine->vm_name && strcmp(name_at(&view->names, routine->vm_name), name) == 0);
}

uint32_t *swvi_match_places(struct view *view, const char *name, bool each_apart)
{
    uint32_t *matches = swvi_zeroed(view->places.count, sizeof *matches, &view->error), found = 0;
    for (enum likeness how = WHOLE_NAME; how <= PART_OF_TITLE && !found && !view->error; how++)
        for (uint32_t i = 1; i < view->places.count; i++)
            if (has_name(view, i, name, how))
                found = matches[i] =
                    how != PART_OF_TITLE && each_apart ? place_at(view, i)->routine : 1;
    if (!found && !view->error)
        view->error = -ENOENT;
    return matches;
}

struct place swvi_place_key(const struct view *view, uint32_t place)
{
    struct place key = *place_at(view, place);
    key.flags &= SWV_FRAME_SCANNED;
    key.module = 0;
    if (!key.pc)
        key.kind = 0;
    if (!key.line)
        key.source = 0;
    return key;
}

uint64_t *swvi_total_weights(struct view *view)
{
    uint64_t *total = swvi_zeroed(view->nodes.rows.count, sizeof *total, &view->error);
    if (!view->error) {
        swvi_view_self(view, ANY_ACTIVITY, total);
        swvi_tree_accumulate(&view->nodes, total);
    }
    return total;
}

bool swvi_has_doubts(const struct view *view)
{
    uint32_t flags = 0;
    for (uint32_t i = 1; i < view->places.count; i++)
        flags |= place_at(view, i)->flags;
    return flags & SWV_FRAME_APPROXIMATE;
}

bool *swvi_find_doubtful(struct view *view, const uint32_t *keys, uint32_t key_count)
{
    bool *doubtful = swvi_zeroed(key_count, sizeof *doubtful, &view->error);
    if (!swvi_has_doubts(view))
        return doubtful;
    uint64_t *total = swvi_total_weights(view);
    struct {
        uint64_t all, rough;
    } *sums = swvi_zeroed(key_count, sizeof *sums, &view->error);
    for (uint32_t i = 1; i < view->nodes.rows.count && !view->error; i++) {
        uint32_t place = node_at(&view->nodes, i)->place;
        sums[keys[place]].all += total[i];
        sums[keys[place]].rough +=
            place_at(view, place)->flags & SWV_FRAME_APPROXIMATE ? total[i] : 0;
    }
    for (uint32_t key = 0; key < key_count && !view->error; key++)
        doubtful[key] = sums[key].rough > sums[key].all / 4;
    free(total);
    free(sums);
    return doubtful;
}

bool *swvi_find_outermost(struct view *view, const uint32_t *keys, uint32_t key_count)
{
    const struct tree *nodes = &view->nodes;
    bool *outermost = swvi_zeroed(nodes->rows.count, sizeof *outermost, &view->error);
    uint32_t *open = swvi_zeroed(key_count, sizeof *open, &view->error);
    struct links *links = swvi_tree_link(nodes, &view->error);
    for (uint32_t node = view->error ? 0 : links[0].child; node;) {
        outermost[node] = open[keys[node_at(nodes, node)->place]]++ == 0;
        uint32_t next = links[node].child;
        for (; node && !next; node = node_at(nodes, node)->parent) {
            open[keys[node_at(nodes, node)->place]]--;
            next = links[node].sibling;
        }
        node = next;
    }
    free(open);
    free(links);
    return outermost;
}
