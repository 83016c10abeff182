#include "hosts/lua/jit/describe.h"

#include "base/util.h"
#include "hosts/lua/jit/labels.h"
#include "hosts/lua/jit/machine.h"
#include "hosts/lua/jit/walk.h"

/* Overridden stretches that lie this close are joined, since each range slows every walk a little.
 */
#define MAX_GAP 256

_Static_assert(offsetof(struct lj_vm, build) == offsetof(struct swvi_instance, data),
               "an instance is read as a struct lj_vm");

static bool is_valid(const struct lj_build *build)
{
    if (build->span_count - 1 >= LJ_MAX_SPANS || build->names[sizeof build->names - 1] != '\0' ||
        build->string_size < LJ_MIN_STRING_SIZE || build->string_size > sizeof(struct lj_string))
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(build->name_at); i++) {
        if (build->name_at[i] >= sizeof build->names)
            return false;
    }
    return true;
}

static size_t add_range(swv_vm_range *ranges, size_t count, const struct lj_vm *vm,
                        struct lj_extent extent, enum lj_role role, uint32_t flags)
{
    ranges[count] = (swv_vm_range){.start = (const void *)(vm->bias + extent.start),
                                   .length = extent.length,
                                   .role = role,
                                   .flags = flags};
    return extent.length ? count + 1 : count;
}

/*
 * No rule is cached for code that is overridden, and most samples pass through the interpreter
 * several times. So only the stretches where its own rule is wrong are overridden.
 */
static size_t add_overrides(swv_vm_range *ranges, size_t count, const struct lj_vm *vm)
{
    const struct lj_build *build = &vm->build;
    struct lj_extent run = {0};
    for (size_t i = 0; i < build->span_count; i++) {
        if (build->spans[i].kind < LJ_SPAN_SHIFTED)
            continue;
        uint32_t start = build->interpreter.start + build->spans[i].offset;
        uint32_t end =
            i + 1 < build->span_count ? build->spans[i + 1].offset : build->interpreter.length;
        if (!run.length ||
            (start - run.start > run.length + MAX_GAP && count < SWV_MAX_VM_RANGES - 1)) {
            count = add_range(ranges, count, vm, run, LJ_ROLE_INTERPRETER, SWV_RANGE_OVERRIDE);
            run.start = start;
        }
        run.length = build->interpreter.start + end - run.start;
    }
    return add_range(ranges, count, vm, run, LJ_ROLE_INTERPRETER, SWV_RANGE_OVERRIDE);
}

bool swvi_lj_describe_vm(const struct swvi_instance *instance, size_t size, swv_vm_desc *desc,
                         swv_vm_range ranges[SWV_MAX_VM_RANGES])
{
    const struct lj_vm *vm = (const void *)instance;
    if (size != sizeof vm->build || !is_valid(&vm->build))
        return false;
    size_t count = add_range(ranges, 0, vm, vm->build.interpreter, LJ_ROLE_INTERPRETER, 0);
    count = add_range(ranges, count, vm, vm->build.ffi_call, LJ_ROLE_FFI_CALL, SWV_RANGE_OVERRIDE);
    for (size_t i = 0; i < LJ_API_ENTRIES; i++)
        count = add_range(ranges, count, vm, vm->build.api_entries[i], LJ_ROLE_API_ENTRY, 0);
    desc->range_count = add_overrides(ranges, count, vm);
    desc->name = "LuaJIT";
    desc->walk = swvi_lj_walk;
    desc->layout = swvi_lj_layout;
    desc->labels = swvi_lj_report_labels;
    desc->coroutine = swvi_lj_report_coroutine;
    return true;
}
