#include "hosts/lua/jit/describe.h"

#include "base/util.h"
#include "hosts/lua/jit/labels.h"
#include "hosts/lua/jit/machine.h"
#include "hosts/lua/jit/walk.h"

_Static_assert(offsetof(struct lj_vm, build) == offsetof(struct swvi_instance, data),
               "an instance is read as a struct lj_vm");

static bool is_valid(const struct lj_build *build)
{
    if (build->span_count - 1 >= LJ_MAX_SPANS || build->names[sizeof build->names - 1] != '\0')
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(build->name_at); i++) {
        if (build->name_at[i] >= sizeof build->names)
            return false;
    }
    return true;
}

static size_t add_range(swv_vm_range *ranges, size_t count, const struct lj_vm *vm,
                        struct lj_extent extent, enum lj_role role)
{
    ranges[count] = (swv_vm_range){.start = (const void *)(vm->bias + extent.start),
                                   .length = extent.length,
                                   .role = role,
                                   .flags = role == LJ_ROLE_API_ENTRY ? 0 : SWV_RANGE_OVERRIDE};
    return extent.length ? count + 1 : count;
}

bool swvi_lj_describe_vm(const struct swvi_instance *instance, size_t size, swv_vm_desc *desc,
                         swv_vm_range ranges[SWV_MAX_VM_RANGES])
{
    const struct lj_vm *vm = (const void *)instance;
    if (size != sizeof vm->build || !is_valid(&vm->build))
        return false;
    size_t count = add_range(ranges, 0, vm, vm->build.interpreter, LJ_ROLE_INTERPRETER);
    count = add_range(ranges, count, vm, vm->build.ffi_call, LJ_ROLE_FFI_CALL);
    for (size_t i = 0; i < LJ_API_ENTRIES; i++)
        count = add_range(ranges, count, vm, vm->build.api_entries[i], LJ_ROLE_API_ENTRY);
    desc->range_count = count;
    desc->name = "LuaJIT";
    desc->walk = swvi_lj_walk;
    desc->layout = swvi_lj_layout;
    desc->labels = swvi_lj_report_labels;
    return true;
}
