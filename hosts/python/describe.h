/* Describing a calibrated CPython to the registry. Signal-safe. */
#ifndef SWV_HOSTS_PYTHON_DESCRIBE_H
#define SWV_HOSTS_PYTHON_DESCRIBE_H

#include "hosts/host.h"

bool swvi_python_describe_vm(const struct swvi_instance *instance, size_t size, swv_vm_desc *desc,
                             swv_vm_range ranges[SWV_MAX_VM_RANGES]);

#endif
