#include "hosts/python/describe.h"

#include "hosts/python/generated.h"
#include "hosts/python/greenlet.h"
#include "hosts/python/native.h"
#include "hosts/python/weave.h"

static int walk_vm(swv_walk *walk, void *user)
{
    struct reader reader = swvi_python_reader(walk, user);
    if (!swvi_python_end_at_greenlet(&reader))
        return 0;
    swvi_python_mark_native(&reader);
    return swvi_python_weave(&reader);
}

static bool give_layout(swv_walk *walk, int index, swv_layout_row *row, void *user)
{
    struct reader reader = swvi_python_reader(walk, user);
    return swvi_python_layout(&reader, index, row);
}

static bool give_anchor(swv_walk *walk, swv_anchor *anchor, void *user)
{
    struct reader reader = swvi_python_reader(walk, user);
    return swvi_python_resume(&reader, anchor);
}

static bool are_words_within(const uint16_t *offsets, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        if (offsets[i] + sizeof(uintptr_t) > size)
            return false;
    return true;
}

static bool frame_is_valid(const struct python_layout *layout)
{
    __typeof__(layout->frame) frame = layout->frame;
    const uint16_t words[] = {frame.code,          frame.previous,  frame.instruction,
                              frame.bytecode_copy, frame.generator, frame.stack_depth};
    return frame.first <= frame.code && frame.first <= frame.previous && frame.end <= FRAME_BYTES &&
           are_words_within(words, ARRAY_LENGTH(words), frame.end) && frame.owner < frame.end &&
           frame.is_entry < frame.end;
}

static bool code_is_valid(const struct python_layout *layout)
{
    __typeof__(layout->code) code = layout->code;
    const uint16_t words[] = {layout->header, code.first_line, code.version,   code.file,
                              code.name,      code.lines,      code.constants, code.names,
                              code.variables, code.executors};
    return code.size <= CODE_BYTES && code.bytecode <= CODE_BYTES - sizeof(uintptr_t) &&
           are_words_within(words, ARRAY_LENGTH(words), code.size) && code.counts < code.first_line;
}

bool swvi_python_build_is_valid(const struct python_build *build)
{
    const struct python_layout *layout = &build->layout;
    return build->minor >= OLDEST_MINOR && build->minor <= NEWEST_MINOR &&
           memchr(build->name, 0, sizeof build->name) && build->start < build->end &&
           (layout->header == 16 || layout->header == 32) && frame_is_valid(layout) &&
           code_is_valid(layout) && layout->string.ascii >= layout->header + 24 &&
           layout->string.ascii <= STRING_BYTES && layout->string.kind_bit <= 24;
}

/* Adds the function at an address, with its cold part. Returns how many ranges that makes. */
static size_t add_function(swv_vm_range *ranges, uintptr_t address, uint32_t role)
{
    uintptr_t start;
    size_t length, count = 0;
    if (swv_function_range(address, &start, &length) == 0)
        ranges[count++] = (swv_vm_range){(const void *)start, length, .role = role};
    if (swv_function_cold_range(address, &start, &length) == 0)
        ranges[count++] = (swv_vm_range){(const void *)start, length, .role = role};
    return count;
}

static size_t add_collector(swv_vm_range *ranges, const struct python_collector *collector,
                            uintptr_t bias)
{
    uintptr_t message = bias + collector->message;
    for (size_t i = 0; i < ARRAY_LENGTH(collector->jumps) && collector->jumps[i]; i++)
        if (add_function(ranges, bias + collector->jumps[i], ROLE_COLLECTOR) == 2 &&
            message - (uintptr_t)ranges[1].start < ranges[1].length)
            return 2;
    return add_function(ranges, message, ROLE_COLLECTOR);
}

bool swvi_python_describe_vm(const struct swvi_instance *instance, size_t size, swv_vm_desc *desc,
                             swv_vm_range ranges[SWV_MAX_VM_RANGES])
{
    const struct python_build *build = (const void *)instance->data;
    if (size != sizeof *build || !swvi_python_build_is_valid(build))
        return false;
    size_t count = add_function(ranges, instance->bias + build->loop, ROLE_LOOP);
    if (!count)
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(build->collectors) && build->collectors[i].message; i++)
        count += add_collector(ranges + count, &build->collectors[i], instance->bias);
    ranges[count++] = (swv_vm_range){(const void *)(instance->bias + build->start),
                                     build->end - build->start, .role = ROLE_MODULE};
    desc->range_count = count;
    desc->name = build->name;
    desc->walk = walk_vm;
    desc->layout = build->minor >= 12 ? give_layout : NULL;
    desc->resume = give_anchor;
    return true;
}
