#ifndef SWV_HOSTS_V8_WALK_H
#define SWV_HOSTS_V8_WALK_H

#include "hosts/host.h"

/* The host's `describe`. */
bool swvi_v8_describe(const struct swvi_instance *instance, size_t size, swv_vm_desc *desc,
                      swv_vm_range ranges[SWV_MAX_VM_RANGES]);

#endif
