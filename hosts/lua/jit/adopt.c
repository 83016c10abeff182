/* Registers a calibrated LuaJIT. */
#include <errno.h>

#include "base/util.h"
#include "hosts/lua/jit/machine.h"
#include "hosts/slots.h"

_Static_assert(offsetof(struct lj_vm, build.fingerprint) ==
                   offsetof(struct swvi_loaded, fingerprint),
               "it begins as every record does");

static bool is_valid(const struct lj_build *build)
{
    if (build->magic != LJ_BUILD_MAGIC || build->span_count - 1 >= LJ_MAX_SPANS ||
        build->names[sizeof build->names - 1] != '\0')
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

static int register_vm(void *loaded, swv_vm **out)
{
    const struct lj_vm *vm = loaded;
    if (!is_valid(&vm->build))
        return -EINVAL;
    swv_vm_range ranges[2 + LJ_API_ENTRIES];
    size_t count = add_range(ranges, 0, vm, vm->build.interpreter, LJ_ROLE_INTERPRETER);
    count = add_range(ranges, count, vm, vm->build.ffi_call, LJ_ROLE_FFI_CALL);
    for (size_t i = 0; i < LJ_API_ENTRIES; i++)
        count = add_range(ranges, count, vm, vm->build.api_entries[i], LJ_ROLE_API_ENTRY);
    swv_vm_desc desc = {.size = sizeof desc,
                        .name = "LuaJIT",
                        .identity = swvi_identity(&vm->build.fingerprint, ranges[0].start),
                        .flags = SWV_VM_NO_WAIT,
                        .ranges = ranges,
                        .range_count = count,
                        .walk = swvi_lj_walk,
                        .layout = swvi_lj_layout,
                        .user = loaded};
    return swv_vm_register(&desc, out);
}

int swvi_lj_adopt(const void *data, size_t size, uintptr_t bias)
{
    return size == sizeof(struct lj_build) ? swvi_slot_fill(data, size, bias, register_vm)
                                           : -EINVAL;
}
