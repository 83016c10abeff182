/* The VMs that this copy of the library has attached. */
#ifndef SWV_HOSTS_SLOTS_H
#define SWV_HOSTS_SLOTS_H

#include "hosts/fingerprint.h"

/* How every backend's record of a loaded VM begins. The rest of its calibration follows. */
struct __attribute__((may_alias)) swvi_loaded {
    uintptr_t bias;
    struct swvi_fingerprint fingerprint;
};

/* Checks a backend's record and registers it. Returns -EINVAL, or swv_vm_register's result. */
typedef int swvi_register_fn(void *loaded, swv_vm **out);

/* Makes a record of a calibration, which begins with its fingerprint, and registers it.
 * Signal-safe. */
int swvi_slot_fill(const void *data, size_t size, uintptr_t bias, swvi_register_fn *register_vm);

/* Unregisters the VMs whose modules have been unloaded. It waits for their running callbacks. */
void swvi_slots_reclaim(void);

/* Another build that comes to lie at the same address is another VM. */
static inline const void *swvi_identity(const struct swvi_fingerprint *fingerprint,
                                        const void *code)
{
    return (const void *)((uintptr_t)code ^
                          (uintptr_t)(fingerprint->bytes[0] << 8 | fingerprint->bytes[1]) << 48);
}

#endif
