/* A calibrated LuaJIT as a VM to register. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_DESCRIBE_H
#define SWV_HOSTS_LUA_JIT_DESCRIBE_H

#include "hosts/host.h"

/* This host's swvi_host.describe. */
bool swvi_lj_describe_vm(const struct swvi_instance *instance, size_t size, swv_vm_desc *desc,
                         swv_vm_range ranges[SWV_MAX_VM_RANGES]);

#endif
