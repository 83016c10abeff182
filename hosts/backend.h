/*
 * A family of Lua VMs: PUC Lua, or LuaJIT. Its support comes in two steps with plain data between
 * them, so that the first can run in another process than the second.
 */
#ifndef SWV_HOSTS_BACKEND_H
#define SWV_HOSTS_BACKEND_H

#include <stackweave/vm.h>

#include "hosts/calibration.h"

/* A VM that is loaded in this process. */
struct swvi_image {
    uintptr_t bias;       /* of the module that holds it */
    uintptr_t start, end; /* of that module */
    /* The address of one of the VM's public functions, or NULL if the host does not offer it. */
    void *(*find)(const struct swvi_image *image, const char *name);
    const void *source; /* for find */
};

struct swvi_reason {
    char text[200];
};

struct swvi_backend {
    /* LuaJIT is asked first, since it has all of Lua 5.1's API. */
    bool (*recognises)(const struct swvi_image *image);
    /*
     * Proves the VM's layout in a private state, and writes up to SWVI_CALIBRATION_MAX bytes that
     * hold no absolute address. Returns their number, with the VM's name as the reason's
     * text; or -ENOTSUP or -ENOMEM, with the reason.
     */
    int (*calibrate)(const struct swvi_image *image, void *data, struct swvi_reason *why);
    /*
     * Checks and copies the data, and registers the VM whose module has this bias. Signal-safe.
     * Returns 0, -EINVAL, or swv_vm_register's error: -EEXIST if it is already attached.
     */
    int (*adopt)(const void *data, size_t size, uintptr_t bias);
};

extern const struct swvi_backend swvi_puc_backend;
extern const struct swvi_backend swvi_luajit_backend;

#endif
