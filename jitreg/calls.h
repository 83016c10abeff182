/*
 * The registry's public calls: X(result, name, parameters, arguments, fallback). swv_NAME forwards
 * to the swvi_NAME of the copy that owns the registry. If that copy is too old to have the call,
 * swv_NAME returns `fallback`, which is left empty for a void call. Copies of different versions
 * rely on the order, so add at the end only.
 */
#ifndef SWV_JITREG_CALLS_H
#define SWV_JITREG_CALLS_H

#include <errno.h>

#include <stackweave/vm.h>

/* clang-format off */
#define SWVI_REGISTRY_CALLS(X) \
    X(int, code_register, (const swv_code_desc *desc, swv_code **out), (desc, out), -ENOSYS) \
    X(int, code_unregister, (swv_code *code), (code), -ENOSYS) \
    X(int, vm_register, (const swv_vm_desc *desc, swv_vm **out), (desc, out), -ENOSYS) \
    X(int, vm_unregister, (swv_vm *vm), (vm), -ENOSYS) \
    X(int, fiber_register, (const void *start, size_t length), (start, length), -ENOSYS) \
    X(int, fiber_unregister, (const void *start), (start), -ENOSYS) \
    X(int, vm_try_unregister, (swv_vm *vm), (vm), -ENOSYS)
/* clang-format on */

#define SWVI_DECLARE_CALL(result, name, parameters, ...) result swvi_##name parameters;
SWVI_REGISTRY_CALLS(SWVI_DECLARE_CALL)

#endif
