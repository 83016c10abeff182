#include "hosts/v8/build.h"

bool swvi_v8_describe(const struct swvi_instance *instance, size_t size, swv_vm_desc *desc,
                      swv_vm_range ranges[SWV_MAX_VM_RANGES])
{
    const struct v8_vm *vm = (const void *)instance;
    if (size != sizeof vm->build)
        return false;
    ranges[0] = (swv_vm_range){.start = (const void *)(vm->bias + vm->build.module_start),
                               .length = vm->build.module_size,
                               .role = 1};
    desc->range_count = 1;
    desc->name = "V8";
    return true;
}
