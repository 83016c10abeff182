#include "hosts/lua/puc/labels.h"

#include "hosts/lua/labels.h"
#include "hosts/lua/puc/frames.h"
#include "hosts/lua/puc/search.h"

/* Coroutines that lie evenly spaced in memory can share few chains, which are then long. */
#define MAX_COLLISIONS 4096

/* The table of labels of the state that was last seen. */
struct state_labels {
    uintptr_t global;
    struct value table;
};

static uintptr_t next_node(const struct layout *layout, uintptr_t node, const uint8_t *bytes)
{
    if (layout->version < 503)
        return word_at(bytes, layout->node.next);
    intptr_t distance = (int32_t)int_at(bytes, layout->node.next);
    return distance ? node + (uintptr_t)distance * layout->node.size : 0;
}

/* table[key], for a key that is hashed by its address. A growing table's nodes may be garbage. */
static struct value look_up(const struct reader *reader, uintptr_t table, struct value key,
                            bool may_grow)
{
    const struct layout *layout = reader->layout;
    uint8_t bytes[48];
    if (!peek(reader, bytes, table, sizeof bytes) || bytes[TAG_OFFSET] != TAG_TABLE ||
        bytes[reader->build->table_log_size] > 31)
        return (struct value){0};
    uint32_t modulus = ((UINT32_C(1) << bytes[reader->build->table_log_size]) - 1) | 1;
    uintptr_t node = word_at(bytes, reader->build->table_nodes) +
                     (uintptr_t)((uint32_t)key.bits % modulus) * layout->node.size;
    for (int count = 0; node && count < MAX_COLLISIONS; count++) {
        if (!(may_grow ? swv_walk_read_wild(reader->walk, bytes, node, layout->node.size)
                       : peek(reader, bytes, node, layout->node.size)))
            break;
        if ((bytes[layout->node.key_tag] & TAG_MASK) == key.tag &&
            word_at(bytes, layout->node.key) == key.bits)
            return (struct value){word_at(bytes, 0), bytes[TAG_OFFSET] & TAG_MASK};
        node = next_node(layout, node, bytes);
    }
    return (struct value){0};
}

static void report_thread(const struct reader *reader, struct state_labels *last,
                          const struct thread *thread)
{
    if (last->global != thread->global) {
        uintptr_t registry = peek_word(reader, thread->global + reader->build->registry);
        last->global = thread->global;
        last->table = look_up(reader, registry, (struct value){registry, TAG_TABLE}, true);
    }
    if (last->table.tag != TAG_TABLE)
        return;
    struct value labels =
        look_up(reader, last->table.bits, (struct value){thread->at, TAG_THREAD}, false);
    struct string string;
    if (is_string_tag(labels.tag) && swvi_puc_string(reader, labels.bits, false, &string))
        swv_walk_labels(reader->walk, (const char *)string.text + ORIGIN_BYTES,
                        string.length - ORIGIN_BYTES);
}

void swvi_puc_report_labels(const struct reader *reader)
{
    if (!reader->build->registry)
        return;
    struct thread thread = {0};
    struct state_labels last = {0};
    int depth = reader->depth, end = swv_walk_end_reason(reader->walk);
    for (int index = 0; index < depth; index++) {
        const struct site *site = swvi_puc_site(reader, index);
        if (!site || site->state == PLACE_NONE)
            continue;
        uintptr_t state = swvi_puc_place(reader, index, site->state);
        if (state && state != thread.at && swvi_puc_thread(reader, state, false, &thread))
            report_thread(reader, &last, &thread);
    }
    bool has_cfas = depth && swv_walk_frame(reader->walk, 0)->cfa;
    if (has_cfas && (end == SWV_END_ROOT || end == SWV_END_DEPTH))
        return;
    for (struct search search = {0}; swvi_puc_search(reader, &search, &thread);)
        report_thread(reader, &last, &thread);
}
