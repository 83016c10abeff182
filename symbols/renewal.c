/*
 * A resolver keeps all that it has learnt, since the frames that it has given point into that. In a
 * run of weeks, with code and processes that come and go, most of it is of no more use. So between
 * two recordings it starts afresh, and takes along only what it might not find again: the files of
 * live processes, which an upgrade may have deleted, their scripts and their JITs' images.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/process.h"
#include "symbols/script_names.h"

/* About what libelf and libdw hold for a small file. */
#define FILE_BYTES ((size_t)128 << 10)

size_t swvi_resolver_spare_bytes = (size_t)1 << 20;

static size_t size_of(const swv_resolver *resolver)
{
    return resolver->pool.size + resolver->file_count * FILE_BYTES;
}

static int reopen(const struct image *old, struct image *image)
{
    if (!old->elf || !swvi_image_unchanged(old))
        return -1;
    if (!old->memory)
        return swvi_image_from_descriptor(image, fcntl(old->fd, F_DUPFD_CLOEXEC, 0));
    char *copy = malloc(old->memory_size);
    if (!copy)
        return -1;
    int error = swvi_image_from_memory(image, memcpy(copy, old->memory, old->memory_size),
                                       old->memory_size);
    image->status = old->status;
    image->was_cut_short = old->was_cut_short;
    return error;
}

/* NULL if the file must be sought again. */
static struct file *renew_file(swv_resolver *resolver, const struct file *old)
{
    struct image image;
    if (!old || reopen(&old->binary, &image) != 0)
        return NULL;
    struct file *file = swvi_file_for_image(resolver, &image, old->path);
    if (file)
        file->is_vdso = old->is_vdso;
    return file;
}

static void renew_modules(struct swvi_process *process)
{
    const struct module *old = process->modules;
    process->modules = NULL;
    swvi_table_free(&process->modules_by_id);
    for (; old; old = old->next) {
        struct module *module =
            old->unloaded ? NULL : swvi_process_add_module(process, &old->public, old->file_stamp);
        if (!module)
            continue;
        module->file = renew_file(process->resolver, old->file);
        module->locate_tried = module->file != NULL;
        module->listed = old->listed;
    }
}

static void renew_process(struct swvi_process *process)
{
    struct pool *pool = &process->resolver->pool;
    process->origin.directory = swvi_intern(pool, process->origin.directory);
    process->origin.shell_directory = swvi_intern(pool, process->origin.shell_directory);
    renew_modules(process);
    swvi_scripts_renew(process);
    swvi_jit_images_renew(&process->jit_images);
}

static void renew(swv_resolver *resolver)
{
    struct pool old_pool = resolver->pool;
    struct file *old_files = resolver->files;
    resolver->pool = (struct pool){0};
    resolver->files = NULL;
    resolver->file_count = 0;
    swvi_table_free(&resolver->labels);
    swvi_table_free(&resolver->warned);
    resolver->options.debug_dirs = swvi_intern_list(&resolver->pool, resolver->options.debug_dirs);
    for (struct swvi_process *process = resolver->processes; process; process = process->next)
        renew_process(process);
    for (struct file *file = old_files; file; file = file->next)
        swvi_file_close(file);
    swvi_pool_free(&old_pool);
}

/* What the first recording after a renewal added is the measure of what the programs need. */
bool swvi_resolver_tidy(swv_resolver *resolver)
{
    swvi_resolver_enter(resolver);
    size_t added = size_of(resolver) - resolver->renewed_size;
    if (!resolver->first_added)
        resolver->first_added = added;
    bool is_due = added >= 2 * resolver->first_added + swvi_resolver_spare_bytes ||
                  !swvi_resolver_spare_bytes;
    if (is_due) {
        renew(resolver);
        resolver->renewed_size = size_of(resolver);
        resolver->first_added = 0;
    }
    swvi_resolver_leave(resolver);
    return is_due;
}
