/* Registering the libffi adapter, and making closures' names. */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "hosts/ffi/adapter.h"

/* Each copy of the library has a dispatcher of its own, and so registers for itself. */
int swv_ffi_attach(void)
{
    static atomic_bool attached;
    if (attached)
        return 0;
    swv_vm_range named = {
        .start = swvi_ffi_named_start,
        .length = (uintptr_t)swvi_ffi_named_end - (uintptr_t)swvi_ffi_named_start,
        .role = 1,
    };
    swv_vm_desc desc = {
        .size = sizeof desc,
        .name = "libffi",
        .identity = swvi_ffi_named_start,
        .ranges = &named,
        .range_count = 1,
        .walk = swvi_ffi_walk,
        .layout = swvi_ffi_layout,
    };
    int error = swv_vm_register(&desc, NULL);
    if (error && error != -EEXIST)
        return error;
    attached = true;
    return 0;
}

int swv_ffi_name_create(const char *text, void (*function)(void), void *user, swv_ffi_name **out)
{
    if (!text || !text[0] || !function || !out)
        return -EINVAL;
    size_t length = strnlen(text, SWV_FFI_MAX_NAME + 1);
    if (length > SWV_FFI_MAX_NAME)
        return -ENAMETOOLONG;
    int error = swv_ffi_attach();
    if (error)
        return error;
    swv_ffi_name *name = malloc(sizeof *name);
    if (!name)
        return -ENOMEM;
    *name = (swv_ffi_name){.function = function, .user = user};
    memcpy(name->text, text, length + 1);
    *out = name;
    return 0;
}

void swv_ffi_name_destroy(swv_ffi_name *name)
{
    free(name);
}
