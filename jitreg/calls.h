/*
 * The registry's public calls: X(result, name, parameters, arguments). swv_NAME forwards to the
 * swvi_NAME of the copy that owns the registry. The order is shared by copies of different
 * versions, so add at the end only.
 */
#ifndef SWV_JITREG_CALLS_H
#define SWV_JITREG_CALLS_H

#include <stackweave/vm.h>

/* clang-format off */
#define SWVI_REGISTRY_CALLS(X) \
    X(int, code_register, (const swv_code_desc *desc, swv_code **out), (desc, out)) \
    X(int, code_unregister, (swv_code *code), (code)) \
    X(int, vm_register, (const swv_vm_desc *desc, swv_vm **out), (desc, out)) \
    X(int, vm_unregister, (swv_vm *vm), (vm)) \
    X(int, fiber_register, (const void *start, size_t length), (start, length)) \
    X(int, fiber_unregister, (const void *start), (start))
/* clang-format on */

#define SWVI_DECLARE_CALL(result, name, parameters, arguments) result swvi_##name parameters;
SWVI_REGISTRY_CALLS(SWVI_DECLARE_CALL)

#endif
