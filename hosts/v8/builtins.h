/* The code that V8 has built in, and the description of the VM that rests on it. */
#ifndef SWV_HOSTS_V8_BUILTINS_H
#define SWV_HOSTS_V8_BUILTINS_H

#include "hosts/host.h"

struct v8_builtins {
    uint32_t count;
};

/* The host's `describe`. */
bool swvi_v8_describe(const struct swvi_instance *instance, size_t size, swv_vm_desc *desc,
                      swv_vm_range ranges[SWV_MAX_VM_RANGES]);

#endif
