#include "symbols/process.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "symbols/maps.h"
#include "symbols/script_names.h"

struct swvi_process *swvi_process_new(swv_resolver *resolver, const struct swvi_process_desc *desc)
{
    struct swvi_process *process = calloc(1, sizeof *process);
    if (!process)
        return NULL;
    process->resolver = resolver;
    process->pid = desc->pid;
    process->generated.pool = &resolver->pool;
    process->named = desc->named;
    process->first_modules = desc->first_modules;
    process->first_module_count = desc->first_module_count;
    process->spare_files = desc->spare_files;
    process->origin.started = swvi_to_ns(desc->started);
    if (!process->origin.started)
        process->origin = swvi_origin_find(&resolver->pool, desc->pid);
    else if (desc->directory && *desc->directory == '/')
        process->origin.directory = swvi_intern(&resolver->pool, desc->directory);
    process->next = resolver->processes;
    resolver->processes = process;
    return process;
}

static void forget_chains(struct swvi_process *process)
{
    swvi_table_free(&process->chains);
    swvi_pool_free(&process->chain_pool);
}

void swvi_process_free(struct swvi_process *process)
{
    struct swvi_process **link = &process->resolver->processes;
    while (*link != process)
        link = &(*link)->next;
    *link = process->next;
    forget_chains(process);
    swvi_table_free(&process->modules_by_id);
    swvi_table_free(&process->loads);
    swvi_scripts_free(process);
    swvi_jit_images_free(&process->jit_images);
    swvi_generated_free(&process->generated);
    swvi_pool_free(&process->pool);
    free(process);
}

/* The loader gives the main program no path. */
static const char *path_of(struct swvi_process *process, const swv_module *module)
{
    struct pool *pool = &process->resolver->pool;
    if (module->path && *module->path)
        return swvi_intern(pool, module->path);
    char link[32], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/exe", process->pid);
    ssize_t length = readlink(link, path, sizeof path);
    return length > 0 ? swvi_intern_bytes(pool, path, (size_t)length) : swvi_intern(pool, "main");
}

static void mark_loaded(struct module *module)
{
    for (struct module *other = module->process->modules; other; other = other->next)
        if (other->public.start < module->public.end && module->public.start < other->public.end)
            other->unloaded = true;
    module->unloaded = module->listed = false;
    module->process->maps_read = false;
    forget_chains(module->process);
}

struct load {
    uint64_t time_ns, file_stamp;
    struct load *earlier;
};

void swvi_process_note_load(struct swvi_process *process, uint64_t id, uint64_t time_ns,
                            uint64_t file_stamp)
{
    swvi_resolver_enter(process->resolver);
    struct pool *pool = &process->pool;
    struct load load = {time_ns, file_stamp, NULL};
    struct load *last = swvi_table_get(&process->loads, id, 0);
    if (!last)
        swvi_table_put(pool, &process->loads, id, 0, swvi_pool_copy(pool, &load, sizeof load));
    else if (last->file_stamp != file_stamp &&
             (load.earlier = swvi_pool_copy(pool, last, sizeof *last)))
        *last = load;
    swvi_resolver_leave(process->resolver);
}

/* A module runs a little of its start-up code before its load is noted. */
static uint64_t stamp_at(const struct swvi_process *process, uint64_t id, uint64_t time_ns)
{
    const struct load *load = swvi_table_get(&process->loads, id, 0);
    while (load && load->earlier && load->time_ns > time_ns)
        load = load->earlier;
    return load ? load->file_stamp : 0;
}

struct module *swvi_process_module(struct swvi_process *process, const swv_module *module)
{
    return swvi_process_module_at(process, module, FOREVER);
}

struct module *swvi_process_module_at(struct swvi_process *process, const swv_module *module,
                                      uint64_t time_ns)
{
    uint64_t stamp = module->build_id_size ? 0 : stamp_at(process, module->id, time_ns);
    struct module *ours =
        swvi_table_get(&process->modules_by_id, module->id ^ stamp, module->start);
    if (ours) {
        if (ours->unloaded)
            mark_loaded(ours);
        return ours;
    }
    return swvi_process_add_module(process, module, stamp);
}

struct module *swvi_process_add_module(struct swvi_process *process, const swv_module *module,
                                       uint64_t stamp)
{
    struct pool *pool = &process->resolver->pool;
    swv_module copy = *module;
    copy.path = path_of(process, module);
    copy.build_id = swvi_pool_copy(pool, module->build_id, module->build_id_size);
    const char *name = copy.path ? swvi_intern(pool, basename(copy.path)) : NULL;
    struct module *ours = swvi_pool_alloc(pool, sizeof *ours);
    if (!ours || !name || !copy.build_id)
        return NULL;
    *ours = (struct module){copy, process, process->modules, .name = name, .file_stamp = stamp};
    process->modules = ours;
    mark_loaded(ours);
    swvi_table_put(pool, &process->modules_by_id, module->id ^ stamp, module->start, ours);
    return ours;
}

static struct module *module_at(const struct swvi_process *process, uintptr_t address)
{
    for (struct module *each = process->modules; each; each = each->next)
        if (!each->unloaded && each->public.start <= address && address < each->public.end)
            return each;
    return NULL;
}

/*
 * Returns false if the mapping may belong to a library whose file cannot be read, as after an
 * upgrade. The list of modules is then incomplete.
 */
static bool add_mapped_module(struct swvi_process *process, uintptr_t start,
                              const struct mapping *code)
{
    if (module_at(process, code->start))
        return true;
    struct image image;
    int error = swvi_image_open(&image, code->path);
    if (error)
        return error == -ENOEXEC;
    struct extent extent = swvi_image_extent(&image);
    bool added =
        image.status.st_ino == code->inode &&
        swvi_process_module(process, &(swv_module){.id = swvi_mapped_module_id(start, code->inode),
                                                   .start = start,
                                                   .end = start - extent.base + extent.end,
                                                   .bias = start - extent.base,
                                                   .path = code->path,
                                                   .build_id = image.build_id.bytes,
                                                   .build_id_size = image.build_id.size});
    swvi_image_close(&image);
    return added;
}

/*
 * The loader searches the modules of start-up before any others, so no library that was loaded
 * later can have overridden their symbols.
 */
static void list_first_modules(struct swvi_process *process)
{
    for (size_t i = 0; i < process->first_module_count; i++) {
        const swv_module *first = &process->first_modules[i];
        struct module *module = module_at(process, first->start);
        if (!module)
            module = swvi_process_module(process, first);
        if (module && module->public.id == first->id)
            module->listed = true;
    }
}

void swvi_process_read_maps(struct swvi_process *process)
{
    if (process->maps_read)
        return;
    list_first_modules(process);
    FILE *maps = swvi_maps_open(process->pid);
    VECTOR(uintptr_t) code = {0};
    uintptr_t start = 0;
    ino_t inode = 0;
    bool all_added = true, read_whole = false;
    for (struct mapping mapping; maps && swvi_maps_next(maps, &mapping);) {
        /* A small file may have several segments that begin in its first page. */
        if (mapping.offset == 0 && mapping.inode != inode) {
            start = mapping.start;
            inode = mapping.inode;
        }
        if (mapping.executable && !mapping.shared && inode && mapping.inode == inode)
            all_added &= add_mapped_module(process, start, &mapping) &&
                         PUSH(&process->resolver->pool, code, mapping.start);
        /* The maps of a dying process end early. The stack is among the last lines. */
        read_whole |= strcmp(mapping.path, "[stack]") == 0;
    }
    for (size_t i = 0; all_added && read_whole && i < code.count; i++) {
        struct module *module = module_at(process, code.items[i]);
        if (module)
            module->listed = true;
    }
    free(code.items);
    if (maps)
        fclose(maps);
    process->maps_read = true;
}

static void locate_once(struct module *module)
{
    if (!module->locate_tried)
        module->file = swvi_module_locate(module);
    module->locate_tried = true;
}

void swvi_module_try_locate(struct module *module)
{
    if (swvi_descriptors_to_spare(module->process->resolver))
        locate_once(module);
}

struct file *swvi_module_file(struct module *module)
{
    locate_once(module);
    if (!module->file)
        swvi_resolver_warn(module->process->resolver, module->public.path, FILE_IS_LOST);
    return module->file;
}

const char *swvi_module_label(struct module *module, uint64_t offset)
{
    swv_resolver *resolver = module->process->resolver;
    const char *label = swvi_table_get(&resolver->labels, (uintptr_t)module->name, offset);
    if (label)
        return label;
    char text[NAME_MAX + 32];
    snprintf(text, sizeof text, "%.*s+0x%" PRIx64, NAME_MAX, module->name, offset);
    label = swvi_intern(&resolver->pool, text);
    swvi_table_put(&resolver->pool, &resolver->labels, (uintptr_t)module->name, offset,
                   (void *)label);
    return label;
}
