#include "tests/symbols/offline.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/image.h"

bool offline_open(struct offline *offline, const char *path, const swv_resolver_options *options)
{
    *offline = (struct offline){0};
    if (swv_resolver_create(options, &offline->resolver) != 0)
        return false;
    offline->process = swvi_process_open(offline->resolver, &(struct swvi_process_desc){0});
    struct image image;
    GElf_Shdr text;
    bool usable = swvi_image_open(&image, path) == 0 && offline->process &&
                  swvi_image_section(&image, ".text", &text) && image.build_id.size &&
                  image.build_id.size <= sizeof offline->build_id;
    if (usable) {
        memcpy(offline->build_id, image.build_id.bytes, image.build_id.size);
        offline->text = text.sh_addr;
        offline->text_size = text.sh_size;
        offline->module = (swv_module){.id = 1,
                                       .end = text.sh_addr + text.sh_size,
                                       .path = path,
                                       .build_id = offline->build_id,
                                       .build_id_size = image.build_id.size};
    } else {
        offline_close(offline);
    }
    swvi_image_close(&image);
    return usable;
}

void offline_close(struct offline *offline)
{
    swv_resolver_destroy(offline->resolver);
    free(offline->stack.frames);
    *offline = (struct offline){0};
}

int offline_resolve(struct offline *offline, uint64_t address)
{
    swv_frame frame = {.pc = address,
                       .module = &offline->module,
                       .flags = SWV_FRAME_PHYSICAL | SWV_FRAME_EXACT_PC};
    return swvi_resolve(offline->process, &frame, 1, &offline->stack);
}

uint64_t *offline_pick(const struct offline *offline, size_t count)
{
    uint64_t *addresses = count <= offline->text_size / 2 ? calloc(count, sizeof *addresses) : NULL;
    bool *taken = calloc(offline->text_size, sizeof *taken);
    for (uint64_t i = 0, draw = 0; addresses && taken && i < count; draw++) {
        uint64_t offset = swvi_hash(swvi_hash(0, draw), 0) % offline->text_size;
        if (!taken[offset])
            addresses[i++] = offline->text + offset;
        taken[offset] = true;
    }
    free(taken);
    return addresses;
}

char *system_library(const char *name)
{
    void *library = dlopen(name, RTLD_LAZY);
    struct link_map *map;
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0)
        return NULL;
    char debug_build[PATH_MAX];
    snprintf(debug_build, sizeof debug_build, "%.*sdebug/%s",
             (int)(basename(map->l_name) - map->l_name), map->l_name, name);
    char *path = realpath(debug_build, NULL);
    return path ? path : realpath(map->l_name, NULL);
}
