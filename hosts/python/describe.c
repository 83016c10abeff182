#include "hosts/python/describe.h"

#include "hosts/python/weave.h"

static int walk_vm(swv_walk *walk, void *user)
{
    struct reader reader = swvi_python_reader(walk, user);
    return swvi_python_weave(&reader);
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

bool swvi_python_describe_vm(const struct swvi_instance *instance, size_t size, swv_vm_desc *desc,
                             swv_vm_range ranges[SWV_MAX_VM_RANGES])
{
    const struct python_build *build = (const void *)instance->data;
    uintptr_t start;
    size_t length, count = 0;
    if (size != sizeof *build || !swvi_python_build_is_valid(build) ||
        swv_function_range(instance->bias + build->loop, &start, &length) < 0)
        return false;
    ranges[count++] = (swv_vm_range){(const void *)start, length, .role = ROLE_LOOP};
    if (swv_function_cold_range(start, &start, &length) == 0)
        ranges[count++] = (swv_vm_range){(const void *)start, length, .role = ROLE_LOOP};
    ranges[count++] = (swv_vm_range){(const void *)(instance->bias + build->start),
                                     build->end - build->start, .role = ROLE_MODULE};
    desc->range_count = count;
    desc->name = build->name;
    desc->walk = walk_vm;
    return true;
}
