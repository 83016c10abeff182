#include "hosts/lua/puc/describe.h"

#include "hosts/lua/puc/coroutine.h"
#include "hosts/lua/puc/frames.h"
#include "hosts/lua/puc/labels.h"
#include "hosts/lua/puc/weave.h"

static void begin_reader(struct reader *reader, swv_walk *walk,
                         const struct swvi_instance *instance)
{
    const struct build *build = (const void *)instance->data;
    reader->walk = walk;
    reader->layout = &swvi_puc_layouts[build->layout];
    reader->build = build;
    reader->bias = instance->bias;
    reader->depth = swv_walk_depth(walk);
    reader->unsure = false;
    reader->moving = NULL;
    swvi_puc_classify_frames(reader);
}

static int walk_vm(swv_walk *walk, void *user)
{
    struct reader reader;
    begin_reader(&reader, walk, user);
    swvi_puc_weave(&reader);
    return 0;
}

static int report_coroutine(swv_walk *walk, uintptr_t coroutine, void *user)
{
    struct reader reader;
    struct thread thread;
    struct call top;
    begin_reader(&reader, walk, user);
    int error = swvi_puc_open_coroutine(&reader, coroutine, &thread, &top);
    if (!error)
        swvi_puc_report_calls(&reader, &thread, &top);
    return error;
}

static void report_labels(swv_walk *walk, void *user)
{
    struct reader reader;
    begin_reader(&reader, walk, user);
    swvi_puc_report_labels(&reader);
}

static bool is_valid(const struct build *build, size_t size)
{
    return size == sizeof *build && build->layout < swvi_puc_layout_count &&
           build->function_count - 1 < MAX_FUNCTIONS && build->site_count - 1 < MAX_SITES &&
           build->table_nodes <= 40 && build->table_log_size <= 40;
}

bool swvi_puc_describe_vm(const struct swvi_instance *instance, size_t size, swv_vm_desc *desc,
                          swv_vm_range ranges[SWV_MAX_VM_RANGES])
{
    static const char names[][8] = {"Lua 5.1", "Lua 5.2", "Lua 5.3", "Lua 5.4", "Lua 5.5"};
    const struct build *build = (const void *)instance->data;
    if (!is_valid(build, size))
        return false;
    const struct known_function *first = build->functions;
    const struct known_function *last = first + build->function_count - 1;
    ranges[0] = (swv_vm_range){.start = (const void *)(instance->bias + first->start),
                               .length = last->start + last->length - first->start,
                               .role = 1};
    desc->range_count = 1;
    desc->name = names[swvi_puc_layouts[build->layout].version - 501];
    desc->walk = walk_vm;
    desc->labels = report_labels;
    desc->coroutine = report_coroutine;
    return true;
}
