/*
 * Attaching the stock VMs that stackweave knows, after which captures hold their frames.
 *
 * What is attached is a VM's code, so one call covers every instance and thread that the VM has or
 * will have. A VM of your own registers itself instead: see vm.h.
 */
#ifndef STACKWEAVE_HOSTS_H
#define STACKWEAVE_HOSTS_H

#include <stackweave/capture.h>

SWV_BEGIN_DECLS

/* What a call found. It fills both texts, with "" if there is nothing to say. */
typedef struct swv_host_status {
    size_t size;
    char name[128];   /* of the VMs that are attached, joined by ", ": "Lua 5.4, LuaJIT 2.1" */
    char reason[384]; /* each VM that is present but not read, and why; joined by "; " */
} swv_host_status;

/*
 * Attaches every known VM that is loaded now: in a shared object, exported by the executable, or
 * named only in the executable's symbol table. It also does what swv_ffi_attach does. Call it again
 * after loading another VM; that also frees the places, among SWV_MAX_VMS, of those that have been
 * unloaded. status may be NULL.
 *
 * Returns how many VMs are attached, now or earlier. If none is: -ENOENT (there is no VM), -ENOTSUP
 * (a VM is not supported, or its build was refused), -ENOMEM, -EINVAL, or swv_vm_register's error.
 */
SWV_API int swv_hosts_attach(swv_host_status *status);

/*
 * state is 0 if this copy of the library has attached the VM, -ENOENT if it has not, and -ENOTSUP
 * if the VM is not supported. The name lasts for good, and the module only during the call.
 */
typedef void swv_hosts_fn(const swv_module *module, const char *name, int state, void *user);

/*
 * Calls `each` for every loaded module that exports a known VM. It attaches nothing and runs no
 * VM's code. `each` runs inside dl_iterate_phdr, so it must not load or unload a library.
 */
SWV_API void swv_hosts_list(swv_hosts_fn *each, void *user);

SWV_END_DECLS

#endif
