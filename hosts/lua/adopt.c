/* Registers a calibrated build. Signal-safe. */
#include <errno.h>
#include <stdatomic.h>

#include "hosts/lua/calibrate.h"
#include "hosts/lua/frames.h"
#include "hosts/lua/weave.h"

static struct attached {
    atomic_bool taken;
    uintptr_t bias;
    struct build build;
} attached[SWV_MAX_VMS];

static int walk_vm(swv_walk *walk, void *user)
{
    const struct attached *vm = user;
    if (!swvi_stamp_holds(&vm->build.stamp, vm->bias, walk))
        return 0;
    struct reader reader = {.walk = walk,
                            .layout = &swvi_puc_layouts[vm->build.layout],
                            .build = &vm->build,
                            .bias = vm->bias};
    swvi_puc_survey(&reader);
    swvi_puc_weave(&reader);
    return 0;
}

static int register_vm(struct attached *vm)
{
    const struct build *build = &vm->build;
    if (build->layout >= swvi_puc_layout_count || build->function_count - 1 >= MAX_FUNCTIONS ||
        build->site_count - 1 >= MAX_SITES || build->table_nodes > 40 || build->table_log_size > 40)
        return -EINVAL;
    const struct known_function *first = build->functions;
    const struct known_function *last = first + build->function_count - 1;
    swv_vm_range range = {.start = (const void *)(vm->bias + first->start),
                          .length = last->start + last->length - first->start,
                          .role = 1};
    char name[] = "Lua 5.x";
    name[6] = (char)('0' + swvi_puc_layouts[build->layout].version % 10);
    /* Another build that comes to lie at this address is another VM. */
    uintptr_t identity = (uintptr_t)range.start ^ word_at(build->stamp.bytes, 0) << 48;
    swv_vm_desc desc = {.size = sizeof desc,
                        .name = name,
                        .identity = (const void *)identity,
                        .flags = SWV_VM_NO_WAIT,
                        .ranges = &range,
                        .range_count = 1,
                        .walk = walk_vm,
                        .user = vm};
    return swv_vm_register(&desc, NULL);
}

int swvi_puc_adopt(const void *data, size_t size, uintptr_t bias)
{
    if (size != sizeof(struct build))
        return -EINVAL;
    for (struct attached *vm = attached; vm < attached + SWV_MAX_VMS; vm++) {
        if (atomic_exchange(&vm->taken, true))
            continue;
        vm->bias = bias;
        memcpy(&vm->build, data, size);
        int result = register_vm(vm);
        if (result < 0)
            atomic_store(&vm->taken, false);
        return result;
    }
    return -ENOSPC;
}
