/* Registers a calibrated build. Signal-safe. */
#include <errno.h>

#include "hosts/lua/puc/calibrate.h"
#include "hosts/lua/puc/frames.h"
#include "hosts/lua/puc/weave.h"
#include "hosts/slots.h"

struct __attribute__((may_alias)) attached {
    uintptr_t bias;
    struct build build;
};

_Static_assert(offsetof(struct attached, build.fingerprint) ==
                   offsetof(struct swvi_loaded, fingerprint),
               "it begins as every record does");

static int walk_vm(swv_walk *walk, void *user)
{
    const struct attached *vm = user;
    if (!swvi_fingerprint_holds(&vm->build.fingerprint, vm->bias, walk))
        return 0;
    struct reader reader = {.walk = walk,
                            .layout = &swvi_puc_layouts[vm->build.layout],
                            .build = &vm->build,
                            .bias = vm->bias};
    swvi_puc_survey(&reader);
    swvi_puc_weave(&reader);
    return 0;
}

static int register_vm(void *loaded, swv_vm **out)
{
    const struct attached *vm = loaded;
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
    swv_vm_desc desc = {.size = sizeof desc,
                        .name = name,
                        .identity = swvi_identity(&build->fingerprint, range.start),
                        .flags = SWV_VM_NO_WAIT,
                        .ranges = &range,
                        .range_count = 1,
                        .walk = walk_vm,
                        .user = loaded};
    return swv_vm_register(&desc, out);
}

int swvi_puc_adopt(const void *data, size_t size, uintptr_t bias)
{
    return size == sizeof(struct build) ? swvi_slot_fill(data, size, bias, register_vm) : -EINVAL;
}
