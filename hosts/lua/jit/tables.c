#include "hosts/lua/jit/tables.h"

#include <string.h>

#include "base/util.h"

#define MAX_COLLISIONS 16
#define MAX_METATABLES 8
#define NIL UINT64_MAX

void swvi_lj_open_nodes(const struct lj_reader *reader, uintptr_t table, struct lj_nodes *nodes)
{
    struct lj_table header;
    nodes->left = nodes->held = nodes->used = 0;
    if (lj_read_table(reader, table, &header) && header.node_mask < LJ_MAX_NODES) {
        nodes->next = header.nodes;
        nodes->left = header.node_mask + 1;
    }
}

const struct lj_node *swvi_lj_next_node(const struct lj_reader *reader, struct lj_nodes *nodes)
{
    if (nodes->used == nodes->held) {
        uint32_t count = ARRAY_LENGTH(nodes->buffer);
        count = nodes->left < count ? nodes->left : count;
        if (!count || !lj_read_nodes(reader, nodes->buffer, nodes->next, count))
            return NULL;
        nodes->next += count * sizeof *nodes->buffer;
        nodes->left -= count;
        nodes->held = count;
        nodes->used = 0;
    }
    return &nodes->buffer[nodes->used++];
}

bool swvi_lj_read_node(const struct lj_reader *reader, uintptr_t table, size_t number,
                       struct lj_node *node)
{
    struct lj_table header;
    return lj_read_table(reader, table, &header) && number <= header.node_mask &&
           lj_read_nodes(reader, node, header.nodes + number * sizeof *node, 1);
}

bool swvi_lj_read_key(const struct lj_reader *reader, const struct lj_node *node, char *text,
                      size_t size)
{
    struct lj_reader unsure = lj_unsure(reader);
    return swvi_lj_read_string(&unsure, lj_object(node->key, LJ_STRING), text, size) > 0;
}

NOINLINE uintptr_t swvi_lj_member(const struct lj_reader *reader, uintptr_t table, const char *key)
{
    struct lj_nodes nodes;
    swvi_lj_open_nodes(reader, table, &nodes);
    for (const struct lj_node *node; (node = swvi_lj_next_node(reader, &nodes));) {
        char text[16];
        uintptr_t member = lj_object(node->value, LJ_TABLE);
        if (member && swvi_lj_read_key(reader, node, text, sizeof text) && strcmp(text, key) == 0)
            return member;
    }
    return 0;
}

/* New nodes hold garbage until they are cleared, so a chain is followed only among the nodes. */
static uint64_t raw_field(const struct lj_reader *reader, const struct lj_table *table,
                          uintptr_t key, uint32_t id)
{
    struct lj_node node = {.next = table->nodes + (id & table->node_mask) * sizeof node};
    for (int i = 0;
         i < MAX_COLLISIONS && node.next - table->nodes <= (size_t)table->node_mask * sizeof node &&
         lj_read_nodes(reader, &node, node.next, 1);
         i++)
        if (node.key == lj_tagged(key, LJ_STRING))
            return node.value;
    return NIL;
}

uint64_t swvi_lj_index(const struct lj_reader *reader, uint64_t value, uintptr_t key)
{
    struct lj_reader unsure = lj_unsure(reader);
    uintptr_t at = lj_object(value, LJ_TABLE), userdata = lj_object(value, LJ_USERDATA);
    uint32_t id;
    if (!key || !(at | userdata) ||
        !lj_read(reader, &id, key + LJ_OFFSET(reader, string, id), sizeof id))
        return 0;
    for (int i = 0; (at | userdata) && i < MAX_METATABLES; i++, userdata = 0) {
        struct lj_table table;
        if (userdata) {
            table.metatable = lj_reference(reader, userdata + LJ_OFFSET(reader, table, metatable));
        } else {
            if (!lj_read_table(reader, at, &table))
                break;
            uint64_t found = raw_field(reader, &table, key, id);
            if (found != NIL)
                return found;
        }
        at = swvi_lj_member(reader, table.metatable, "__index");
        /* A live table's metatable is live, but what a node holds may be left over. */
        if (at != table.metatable)
            reader = &unsure;
    }
    return 0;
}
