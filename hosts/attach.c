/* Attaches one VM whose functions are known. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "hosts/front.h"
#include "hosts/slots.h"

int swvi_status_begin(swv_lua_status *status)
{
    if (!status)
        return 0;
    if (status->size < sizeof *status)
        return -EINVAL;
    status->name[0] = status->reason[0] = '\0';
    return 0;
}

int swvi_status_refuse(swv_lua_status *status, int error, const char *path, const char *reason)
{
    if (status) {
        size_t used = strlen(status->reason);
        snprintf(status->reason + used, sizeof status->reason - used, "%s%s%s%s", used ? "; " : "",
                 path, *path ? ": " : "", reason);
    }
    return error;
}

int swvi_image_calibrate(const struct swvi_image *image, const char *path,
                         struct swvi_calibration *calibration, swv_lua_status *status)
{
    memset(calibration, 0, sizeof *calibration);
    while (!swvi_backends[calibration->backend]->recognises(image))
        if (++calibration->backend == SWVI_BACKEND_COUNT)
            return swvi_status_refuse(status, -ENOENT, path, "it defines no Lua");
    struct swvi_reason why = {""};
    int size = swvi_backends[calibration->backend]->calibrate(image, calibration->data, &why);
    if (size < 0)
        return swvi_status_refuse(status, size, path, why.text);
    calibration->size = (uint32_t)size;
    calibration->sum = swvi_calibration_sum(calibration);
    if (status) {
        size_t used = strlen(status->name);
        snprintf(status->name + used, sizeof status->name - used, "%s%.60s", used ? ", " : "",
                 why.text);
    }
    return 0;
}

int swvi_image_attach(const struct swvi_image *image, const char *path, swv_lua_status *status)
{
    struct swvi_calibration calibration;
    int result = swvi_image_calibrate(image, path, &calibration, status);
    if (result < 0)
        return result;
    swvi_slots_reclaim();
    while ((result = swvi_lua_adopt(&calibration, image->bias)) == -EAGAIN)
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    if (result == 0 || result == -EEXIST)
        return 0;
    return swvi_status_refuse(status, result, path,
                              result == -ENOSPC ? "too many VMs are registered"
                                                : "the VM cannot be registered");
}

struct listed {
    const swv_lua_symbol *symbols;
    size_t count;
    const struct swvi_object *object;
};

static void *find_listed(const struct swvi_image *image, const char *name)
{
    const struct listed *listed = image->source;
    for (size_t i = 0; i < listed->count; i++) {
        const swv_lua_symbol *symbol = &listed->symbols[i];
        uintptr_t address = (uintptr_t)symbol->address;
        if (symbol->name && strcmp(symbol->name, name) == 0 && address >= image->start &&
            address < image->end)
            return (void *)address;
    }
    return listed->object ? swvi_object_find(listed->object, name) : NULL;
}

static int match_definition(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size;
    struct swvi_object *object = user;
    *object = swvi_object_of(info);
    return swvi_object_find(object, "lua_newstate") != NULL;
}

int swv_lua_attach_symbols(const swv_lua_symbol *symbols, size_t count, swv_lua_status *status)
{
    if (swvi_status_begin(status) < 0)
        return -EINVAL;
    struct listed listed = {symbols, symbols ? count : 0, NULL};
    struct swvi_image image = {.end = UINTPTR_MAX, .source = &listed};
    struct swvi_object object;
    if (!swvi_object_at((uintptr_t)find_listed(&image, "lua_newstate"), &object))
        return swvi_status_refuse(status, -EINVAL, "", "the symbols do not give lua_newstate");
    /* In a position-dependent executable, a shared function's address is that of a local stub. */
    const Elf64_Sym *stub = swvi_object_export(&object, "lua_newstate");
    if (stub && stub->st_shndx == SHN_UNDEF && !dl_iterate_phdr(match_definition, &object))
        return swvi_status_refuse(status, -ENOENT, "", "no Lua is loaded");
    image = swvi_object_image(&object);
    listed.object = &object;
    image.find = find_listed;
    image.source = &listed;
    int result = swvi_image_attach(&image, object.path, status);
    return result < 0 ? result : 1;
}
