/* Finds VMs by their symbols. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/loader.h"
#include "hosts/front.h"

struct findings {
    struct swvi_object executable;
    char *paths[SWV_MAX_VMS]; /* of shared objects that define a Lua */
    size_t count;
    bool out_of_memory;
};

static int inspect(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size;
    struct findings *found = user;
    struct swvi_object object = swvi_object_of(info);
    if (!found->executable.headers) {
        found->executable = object;
    } else if (swvi_object_find(&object, "lua_newstate")) {
        char *path = strdup(object.path);
        found->out_of_memory |= !path;
        if (path)
            found->paths[found->count++] = path;
    }
    return found->count == ARRAY_LENGTH(found->paths);
}

static bool object_of_handle(void *handle, struct swvi_object *object)
{
    struct link_map *map;
    return dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 &&
           swvi_object_at((uintptr_t)map->l_ld, object);
}

/* The handle keeps another thread from unloading it while we run its code. */
static int attach_shared(const char *path, swv_lua_status *status)
{
    void *handle = swvi_dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    struct swvi_object object;
    int result = -ENOENT;
    if (handle && object_of_handle(handle, &object)) {
        struct swvi_image image = swvi_object_image(&object);
        result = swvi_image_attach(&image, path, status);
    }
    if (handle)
        dlclose(handle);
    else
        dlerror(); /* the host did not cause it, and must not find it */
    return result;
}

static int attach_executable(struct swvi_object *object, swv_lua_status *status)
{
    int result = -ENOENT;
    swvi_object_open_symbols(object);
    if (swvi_object_find(object, "lua_newstate")) {
        struct swvi_image image = swvi_object_image(object);
        result = swvi_image_attach(&image, "", status);
    }
    swvi_object_close_symbols(object);
    return result;
}

int swv_lua_attach(swv_lua_status *status)
{
    if (swvi_status_begin(status) < 0)
        return -EINVAL;
    struct findings found = {0};
    dl_iterate_phdr(inspect, &found);
    int error = attach_executable(&found.executable, status), attached = error == 0;
    for (size_t i = 0; i < found.count; i++) {
        int result = attach_shared(found.paths[i], status);
        attached += result == 0;
        if (error == -ENOENT)
            error = result;
        free(found.paths[i]);
    }
    if (attached)
        return attached;
    if (found.out_of_memory)
        return swvi_status_refuse(status, -ENOMEM, "", "out of memory");
    return error == -ENOENT ? swvi_status_refuse(status, error, "", "no Lua is loaded") : error;
}

int swvi_lua_calibrate(const char *path, struct swvi_calibration *calibration,
                       swv_lua_status *status)
{
    if (swvi_status_begin(status) < 0)
        return -EINVAL;
    if (!path || !*path || !calibration)
        return swvi_status_refuse(status, -EINVAL, "", "a path and a calibration are needed");
    /* Lazily, since a server's module calls functions that only the server has. */
    void *handle = swvi_dlopen(path, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    struct swvi_object object;
    if (!handle || !object_of_handle(handle, &object)) {
        const char *cause = dlerror();
        return swvi_status_refuse(status, -ENOEXEC, "", cause ? cause : "it cannot be loaded");
    }
    struct swvi_image image = swvi_object_image(&object);
    return swvi_image_calibrate(&image, path, calibration, status);
}
