#include "runtime/agent/modules.h"

#include <limits.h>
#include <link.h>
#include <sys/auxv.h>

#include "base/object.h"
#include "base/program_path.h"

static bool append(struct swvi_first_modules *list, const swv_module *module)
{
    size_t path_size = strlen(module->path) + 1;
    if (list->count == ARRAY_LENGTH(list->modules) ||
        path_size > sizeof list->paths - list->path_bytes ||
        module->build_id_size > sizeof list->modules->build_id)
        return false;
    struct swvi_first_module *entry = &list->modules[list->count++];
    *entry = (struct swvi_first_module){.id = module->id,
                                        .start = module->start,
                                        .end = module->end,
                                        .bias = module->bias,
                                        .path = list->path_bytes,
                                        .build_id_size = (uint32_t)module->build_id_size};
    if (module->build_id_size)
        memcpy(entry->build_id, module->build_id, module->build_id_size);
    memcpy(list->paths + list->path_bytes, module->path, path_size);
    list->path_bytes += (uint32_t)path_size;
    return true;
}

static int add_module(struct dl_phdr_info *object, size_t size, void *list)
{
    (void)size;
    char program[PATH_MAX];
    const char *path = object->dlpi_name;
    if (!*path) {
        swvi_program_path(program);
        if (!*program)
            return 1;
        path = program;
    }
    swv_module module;
    swvi_object_describe(&module, object->dlpi_phdr, object->dlpi_phnum, object->dlpi_addr, path);
    /* The list serves to follow imports, and none is bound to the vDSO. */
    return module.start != getauxval(AT_SYSINFO_EHDR) && !append(list, &module);
}

void swvi_agent_list_modules(struct swvi_first_modules *list)
{
    if (dl_iterate_phdr(add_module, list))
        list->count = 0;
}
