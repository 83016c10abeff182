/* Reads LuaJIT's tables, which may be in the middle of a resize. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_TABLES_H
#define SWV_HOSTS_LUA_JIT_TABLES_H

#include "hosts/lua/jit/objects.h"

/* A larger table is taken to be data rather than a module or a class, and is skipped. */
#define LJ_MAX_NODES 4096
#define LJ_MAX_NODES_SEARCHED (4 * LJ_MAX_NODES)

/* The nodes of a table, a few at a time. */
struct lj_nodes {
    uintptr_t next;
    uint32_t left, held, used;
    struct lj_node buffer[4];
};

void swvi_lj_open_nodes(const struct lj_reader *reader, uintptr_t table, struct lj_nodes *nodes);

/* Returns NULL after the last node. */
const struct lj_node *swvi_lj_next_node(const struct lj_reader *reader, struct lj_nodes *nodes);

/* Reads the node that swvi_lj_next_node gives after `number` others. */
bool swvi_lj_read_node(const struct lj_reader *reader, uintptr_t table, size_t number,
                       struct lj_node *node);

/* Copies what fits of the node's key, if that is a string. */
bool swvi_lj_read_key(const struct lj_reader *reader, const struct lj_node *node, char *text,
                      size_t size);

/* The table that a table has under a key of up to 14 bytes, or 0. */
uintptr_t swvi_lj_member(const struct lj_reader *reader, uintptr_t table, const char *key);

/*
 * What value[key] gives, where key is a string object. Returns 0 if that is nil, or if finding it
 * would take a call to an __index function.
 */
uint64_t swvi_lj_index(const struct lj_reader *reader, uint64_t value, uintptr_t key);

#endif
