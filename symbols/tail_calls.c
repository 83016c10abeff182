/*
 * The caller's call instruction names a first function. From there, tail calls form a graph, in
 * which the true path to the callee is one of those that fit. We show the beginning and the end
 * that all of them share, and a gap for the rest. A function whose tail calls are not all known
 * may lead anywhere, so no path is ever taken for the only one for want of information.
 */
#include "symbols/tail_calls.h"

#include <string.h>

#include "symbols/demangle.h"
#include "symbols/exits.h"

enum {
    MAX_NODES = 128,
    MAX_EDGES = 512,
    CALLEE = 0,
    ANYWHERE = -1
};

struct node {
    struct module *module; /* NULL for an import whose definition is in doubt */
    uint64_t entry;
    const char *import_name;
    bool has_unknown_exits; /* it may make tail calls other than its edges */
    bool viable;            /* it may lead to the callee */
    bool shown;
};

struct edge {
    int from, to;
    const struct exit *exit;
};

struct graph {
    struct swvi_process *process;
    uint64_t callee_address;
    bool callee_in_plt;
    bool callee_in_loader;
    bool within_module; /* imports are not followed */
    int node_count, edge_count;
    struct node nodes[MAX_NODES];
    struct edge edges[MAX_EDGES];
    const struct link *chain;
};

static int add_node(struct graph *graph, struct node node)
{
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *known = &graph->nodes[i];
        if (known->module && node.module
                ? known->module->public.bias + known->entry == node.module->public.bias + node.entry
                : known->import_name == node.import_name)
            return i;
    }
    if (graph->node_count == MAX_NODES)
        return ANYWHERE;
    graph->nodes[graph->node_count] = node;
    return graph->node_count++;
}

static bool is_callee(const struct graph *graph, const struct module *module, uint64_t entry)
{
    const struct node *callee = &graph->nodes[CALLEE];
    /* Assembly code may have several entry points under one entry of .eh_frame. */
    return module->public.bias == callee->module->public.bias &&
           module->file == callee->module->file &&
           (entry == callee->entry ||
            swvi_file_same_unwind_entry(module->file, entry, graph->callee_address));
}

struct definitions {
    int count;
    struct node last;
    bool has_callee, has_ifunc;
    bool has_unread; /* some module's exports are not known */
};

static void find_definitions(const struct graph *graph, struct module *module, const char *name,
                             struct definitions *found)
{
    swvi_module_try_locate(module);
    const struct linkage *linkage = module->file ? swvi_file_exports(module->file) : NULL;
    if (!linkage || !module->file->binary.elf) {
        found->has_unread = true;
        return;
    }
    for (const struct export *each = NULL; (each = swvi_exports_next(linkage, name, each));) {
        found->has_ifunc |= each->is_ifunc;
        found->has_callee |= !each->is_ifunc && is_callee(graph, module, each->address);
        found->count += found->last.module != module || found->last.entry != each->address;
        found->last = (struct node){.module = module, .entry = each->address};
    }
}

static int follow_import(struct graph *graph, const struct module *importer,
                         const struct import *import)
{
    struct module *callee_module = graph->nodes[CALLEE].module;
    /* The call has not got past the stub, or the loader is still binding it. */
    if (graph->callee_in_plt || graph->callee_in_loader)
        return CALLEE;
    if (!import->name || !callee_module->file->binary.elf)
        return ANYWHERE;
    struct definitions found = {0};
    find_definitions(graph, callee_module, import->name, &found);
    if (found.has_callee)
        return CALLEE;
    if (graph->within_module)
        return found.count == 1 && !found.has_ifunc ? add_node(graph, found.last) : ANYWHERE;
    /* Reading the maps may empty chain_pool. That is safe, as our chain has no link in it yet. */
    if (!found.has_ifunc)
        swvi_process_read_maps(graph->process);
    for (struct module *each = graph->process->modules; each && !found.has_ifunc; each = each->next)
        if (!each->unloaded && each != callee_module)
            find_definitions(graph, each, import->name, &found);
    /* An ifunc never has a frame: it picks a function that we do not know, perhaps the callee. */
    if (found.has_ifunc)
        return ANYWHERE;
    /* A single definition is certain to be the one called only if we have seen every module. */
    if (found.count == 1 && importer->listed && found.last.module->listed && !found.has_unread)
        return add_node(graph, found.last);
    const char *name = swvi_demangle(&graph->process->resolver->pool, import->name);
    return name ? add_node(graph, (struct node){.import_name = name}) : ANYWHERE;
}

static int follow(struct graph *graph, struct module *module, struct target target)
{
    if (target.import)
        return follow_import(graph, module, target.import);
    if (!target.entry)
        return ANYWHERE;
    if (is_callee(graph, module, target.entry))
        return CALLEE;
    return add_node(graph, (struct node){.module = module, .entry = target.entry});
}

static void expand(struct graph *graph, int from)
{
    struct node *node = &graph->nodes[from];
    const struct exits *exits =
        node->module ? swvi_function_exits(node->module->file, node->entry) : NULL;
    node->has_unknown_exits = !exits || !exits->complete;
    for (const struct exit *exit = exits ? exits->first : NULL; exit; exit = exit->next) {
        if (graph->edge_count == MAX_EDGES) {
            node->has_unknown_exits = true;
            return;
        }
        int to = follow(graph, node->module, exit->target);
        graph->edges[graph->edge_count++] = (struct edge){from, to, exit};
    }
}

static void explore(struct graph *graph, int first)
{
    for (int i = first; i < graph->node_count; i++)
        expand(graph, i);
}

static bool is_viable(const struct graph *graph, const struct edge *edge)
{
    return edge->to == ANYWHERE || graph->nodes[edge->to].viable;
}

static void mark_viable(struct graph *graph)
{
    for (int i = 0; i < graph->node_count; i++)
        graph->nodes[i].viable = i == CALLEE || graph->nodes[i].has_unknown_exits;
    for (bool changed = true; changed;) {
        changed = false;
        for (const struct edge *edge = graph->edges; edge < graph->edges + graph->edge_count;
             edge++)
            if (!graph->nodes[edge->from].viable && is_viable(graph, edge))
                changed = graph->nodes[edge->from].viable = true;
    }
}

static void add_link(struct graph *graph, struct link link)
{
    link.outer = graph->chain;
    const struct link *copy = swvi_pool_copy(&graph->process->chain_pool, &link, sizeof link);
    if (copy)
        graph->chain = copy;
    else
        graph->process->resolver->pool.exhausted = true;
}

static void add_gap(struct graph *graph)
{
    if (!graph->chain || graph->chain->level_count)
        add_link(graph, (struct link){0});
}

/* Cuts levels down to those that they share with another location in the same function. */
static void keep_shared(struct level **levels, uint32_t *count, const struct location *other)
{
    uint32_t shared = 0;
    while (shared < *count && shared < other->level_count) {
        struct level *ours = &(*levels)[*count - 1 - shared];
        const struct level *theirs = &other->levels[other->level_count - 1 - shared];
        if (shared && ours->name != theirs->name)
            break;
        shared++;
        if (ours->line != theirs->line || ours->source != theirs->source)
            ours->line = 0;
    }
    *levels += *count - shared;
    *count = shared;
}

/*
 * Adds a node to the chain. The node was left by one of its edges to `to`, or by any viable edge if
 * `to` is ANYWHERE. With several such edges, only what they have in common is shown.
 */
static void show(struct graph *graph, int index, int to)
{
    struct node *node = &graph->nodes[index];
    struct pool *pool = &graph->process->chain_pool;
    node->shown = true;
    struct level plain = {.name = node->import_name}, *levels = NULL;
    struct link link = {.module = node->module, .level_count = 1};
    if (node->module) {
        const struct location *entry = swvi_file_lookup(node->module->file, node->entry);
        plain = entry ? entry->levels[entry->level_count - 1] : plain;
        plain.line = 0;
        link.pc = node->module->public.bias + node->entry;
        link.label = plain.name ? NULL : swvi_module_label(node->module, node->entry);
    }
    for (int i = 0; node->module && !node->has_unknown_exits && i < graph->edge_count; i++) {
        const struct edge *edge = &graph->edges[i];
        if (edge->from != index || (to == ANYWHERE ? !is_viable(graph, edge) : edge->to != to))
            continue;
        const struct location *site = swvi_file_lookup(node->module->file, edge->exit->inside);
        if (site && levels) {
            keep_shared(&levels, &link.level_count, site);
            link.pc = node->module->public.bias + node->entry;
        } else if (site) {
            levels = swvi_pool_copy(pool, site->levels, site->level_count * sizeof *levels);
            link.level_count = levels ? site->level_count : 1;
            link.pc = node->module->public.bias + edge->exit->after;
        }
    }
    if (levels)
        levels[link.level_count - 1].name = plain.name;
    link.levels = levels ? levels : swvi_pool_copy(pool, &plain, sizeof plain);
    if (link.levels)
        add_link(graph, link);
}

/* The one node that can follow this one, or ANYWHERE. */
static int only_successor(const struct graph *graph, int index)
{
    int found = ANYWHERE;
    for (const struct edge *edge = graph->edges; edge < graph->edges + graph->edge_count; edge++) {
        if (edge->from != index || !is_viable(graph, edge))
            continue;
        if (edge->to == ANYWHERE || (found != ANYWHERE && found != edge->to))
            return ANYWHERE;
        found = edge->to;
    }
    return graph->nodes[index].has_unknown_exits ? ANYWHERE : found;
}

/* The one node that can come before this one, or ANYWHERE. */
static int only_predecessor(const struct graph *graph, int index)
{
    int found = ANYWHERE;
    for (int i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].has_unknown_exits)
            return ANYWHERE;
    for (const struct edge *edge = graph->edges; edge < graph->edges + graph->edge_count; edge++) {
        if (edge->to == ANYWHERE || (edge->to == index && found != ANYWHERE && found != edge->from))
            return ANYWHERE;
        if (edge->to == index)
            found = edge->from;
    }
    return found;
}

static void show_shared_end(struct graph *graph)
{
    int path[MAX_NODES] = {CALLEE}, count = 1;
    for (int node;
         (node = only_predecessor(graph, path[count - 1])) > CALLEE && !graph->nodes[node].shown;) {
        graph->nodes[node].shown = true;
        path[count++] = node;
    }
    while (--count > 0)
        show(graph, path[count], path[count - 1]);
}

/* Shows the way from the first node to the first arrival at the callee. */
static void show_paths(struct graph *graph, int node)
{
    explore(graph, node);
    mark_viable(graph);
    /* The first call is certain, but no known path leads on to the callee, as in patched code. */
    if (!graph->nodes[node].viable) {
        show(graph, node, ANYWHERE);
        add_gap(graph);
        return;
    }
    while (node > CALLEE && !graph->nodes[node].shown) {
        int next = only_successor(graph, node);
        show(graph, node, next);
        node = next;
    }
    if (node != CALLEE) {
        add_gap(graph);
        show_shared_end(graph);
    }
}

/* Whether the callee can come back to itself by tail calls, any number of times. */
static bool callee_is_in_cycle(struct graph *graph)
{
    if (graph->callee_in_plt || graph->callee_in_loader)
        return false;
    graph->node_count = 1;
    graph->edge_count = 0;
    graph->within_module = true;
    explore(graph, CALLEE);
    for (int i = 0; i < graph->edge_count; i++)
        if (graph->edges[i].to == CALLEE)
            return true;
    return false;
}

/* Returns false if we cannot tell which function the callee is a part of. */
static bool begin_graph(struct graph *graph, const struct frame_place *callee)
{
    struct file *file = callee->module->file;
    uintptr_t bias = callee->module->public.bias;
    const struct location *location = swvi_file_lookup(file, callee->address - bias);
    if (!location)
        return false;
    uint64_t entry = location->entry;
    if (!entry && !location->in_plt) {
        entry = callee->function_start - bias;
        if (location->is_cold || !callee->function_start || swvi_file_starts_fragment(file, entry))
            return false;
    }
    graph->process = callee->module->process;
    graph->callee_address = callee->address - bias;
    graph->callee_in_plt = location->in_plt;
    graph->callee_in_loader = swvi_exports_next(&file->linkage, "_rtld_global", NULL) != NULL;
    graph->within_module = false;
    graph->nodes[CALLEE] = (struct node){.module = callee->module, .entry = entry};
    graph->node_count = 1;
    graph->edge_count = 0;
    graph->chain = NULL;
    return true;
}

static const struct link *find_chain(const struct frame_place *caller,
                                     const struct frame_place *callee)
{
    struct graph graph;
    if (!begin_graph(&graph, callee))
        return NULL;
    struct target target =
        swvi_call_target(caller->module->file, caller->address - caller->module->public.bias);
    int first = follow(&graph, caller->module, target);
    if (first > CALLEE)
        show_paths(&graph, first);
    if (callee_is_in_cycle(&graph))
        add_gap(&graph);
    return graph.chain;
}

const struct link *swvi_tail_chain(const struct frame_place *caller,
                                   const struct frame_place *callee)
{
    static const struct link none = {0};
    if (!swvi_module_file(caller->module) || !swvi_module_file(callee->module))
        return NULL;
    struct swvi_process *process = callee->module->process;
    /* All addresses in the callee have the same chain, so the callee's start is the better key. */
    uintptr_t key = callee->function_start ? callee->function_start : callee->address;
    const struct link *chain = swvi_table_get(&process->chains, caller->address, key);
    if (!chain) {
        chain = find_chain(caller, callee);
        chain = chain ? chain : &none;
        swvi_table_put(&process->chain_pool, &process->chains, caller->address, key, (void *)chain);
    }
    return chain == &none ? NULL : chain;
}
