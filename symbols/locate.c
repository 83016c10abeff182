/* Finding the very file that a module was loaded from, though its path may now lead elsewhere. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/each_module.h"
#include "base/mapped_file.h"
#include "base/object.h"
#include "symbols/maps.h"
#include "symbols/process.h"
#include "symbols/spare_files.h"

enum {
    LARGEST_PAGE = 64 * 1024
};

struct search {
    const struct module *module;
    struct build_id id;
    struct mapping mapping; /* at the module's start; all zero if it is not known */
    struct file *found;
};

static void read_mapping(pid_t pid, uintptr_t address, struct mapping *mapping)
{
    FILE *maps = swvi_maps_open(pid);
    if (!maps)
        return;
    while (swvi_maps_next(maps, mapping) && mapping->end <= address)
        continue;
    if (address < mapping->start || address >= mapping->end)
        *mapping = (struct mapping){0};
    fclose(maps);
}

static bool has_extent(const struct image *image, const swv_module *module)
{
    return module->end - (module->bias + swvi_image_extent(image).end) < LARGEST_PAGE;
}

/*
 * A stack may be named after another library has taken its module's place. With no build ID, a
 * module's id is made of its first bytes and the loader's path for it.
 */
static bool gives_same_id(const struct image *image, const struct module *module)
{
    if (module->file_stamp && module->file_stamp != swvi_file_stamp(&image->status))
        return false;
    swv_module library = module->public, program = module->public;
    program.path = "";
    size_t count;
    const Elf64_Phdr *headers = elf64_getphdr(image->elf);
    if (!headers || elf_getphdrnum(image->elf, &count) != 0)
        return false;
    const Elf_Data *first =
        elf_getdata_rawchunk(image->elf, 0, swvi_object_telling_size(headers, count), ELF_T_BYTE);
    return first && (library.id == swvi_object_id(&library, headers, count, first->d_buf) ||
                     library.id == swvi_object_id(&program, headers, count, first->d_buf) ||
                     library.id == swvi_mapped_module_id(library.start, image->status.st_ino));
}

/* With no build ID, a file must be the one that is mapped, or else be older than the process. */
static bool is_the_file(const struct search *search, const struct image *image)
{
    if (!swvi_same_build_id(search->id, image->build_id))
        return false;
    if (search->id.size)
        return true;
    const struct swvi_process *process = search->module->process;
    return gives_same_id(image, search->module) && has_extent(image, &search->module->public) &&
           (search->module->file_stamp || search->mapping.inode == image->status.st_ino ||
            swvi_predates(&process->origin, &image->status));
}

__attribute__((format(printf, 2, 3))) static void try_path(struct search *search,
                                                           const char *format, ...)
{
    if (search->found)
        return;
    char path[PATH_MAX], real[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    struct image image;
    if (length >= PATH_MAX || swvi_image_open(&image, path) != 0)
        return;
    if (is_the_file(search, &image))
        search->found =
            swvi_file_for_image(search->module->process->resolver, &image,
                                realpath(path, real) ? real : search->module->public.path);
    else
        swvi_image_close(&image);
}

/* The vDSO has no file, but our own vDSO is the same as that of any process on this kernel. */
static void try_vdso(struct search *search)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    const char *name = search->module->public.path;
    if (!header || (strcmp(name, "linux-vdso.so.1") != 0 && strcmp(name, "[vdso]") != 0))
        return;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    char *copy = malloc(size);
    struct image image;
    if (!copy || swvi_image_from_memory(&image, memcpy(copy, header, size), size) != 0)
        return;
    if (swvi_same_build_id(search->id, image.build_id))
        search->found = swvi_file_for_image(search->module->process->resolver, &image, name);
    else
        swvi_image_close(&image);
}

static void try_own_path(struct search *search)
{
    const struct swvi_process *process = search->module->process;
    const char *path = search->module->public.path;
    if (strncmp(path, "/proc/self/", strlen("/proc/self/")) == 0) {
        try_path(search, "/proc/%d/%s", process->pid, path + strlen("/proc/self/"));
        return;
    }
    if (*path == '/') {
        try_path(search, "/proc/%d/root%s", process->pid, path);
        try_path(search, "%s", path);
        return;
    }
    if (process->origin.directory)
        try_path(search, "%s/%s", process->origin.directory, path);
    try_path(search, "/proc/%d/cwd/%s", process->pid, path);
}

/* /proc shows a renamed file by its new path, and can still open a file that was deleted. */
static void try_mapping(struct search *search)
{
    const struct mapping *mapping = &search->mapping;
    const char *name = search->module->name;
    pid_t pid = search->module->process->pid;
    /* A later module may have taken the address, and with no build ID only the name can tell. */
    if (*mapping->path != '/' ||
        (!search->id.size && strncmp(basename(mapping->path), name, strlen(name)) != 0))
        return;
    try_path(search, "%s", mapping->path);
    try_path(search, "/proc/%d/map_files/%" PRIxPTR "-%" PRIxPTR, pid, mapping->start,
             mapping->end);
    char exe[32];
    struct stat status;
    snprintf(exe, sizeof exe, "/proc/%d/exe", pid);
    if (search->id.size || (stat(exe, &status) == 0 && status.st_ino == mapping->inode))
        try_path(search, "%s", exe);
}

/* Takes over the descriptor. The image is left open only if it can be the module's file. */
static bool open_if_alike(const struct search *search, int fd, struct image *image)
{
    if (swvi_image_from_descriptor(image, fd) == 0 &&
        swvi_same_build_id(search->id, image->build_id) &&
        (search->id.size || gives_same_id(image, search->module)))
        return true;
    swvi_image_close(image);
    return false;
}

static void try_descriptor(struct search *search, int fd)
{
    struct image image;
    if (open_if_alike(search, fd, &image))
        search->found = swvi_file_for_image(search->module->process->resolver, &image,
                                            search->module->public.path);
}

/* With no build ID, it must be the file that is mapped, or the only one with the module's headers.
 */
static void try_spare_files(struct search *search)
{
    struct swvi_spare_files *spare = search->module->process->spare_files;
    if (search->found || !spare)
        return;
    if (spare->collect)
        spare->collect(spare->user);
    int only = -1;
    size_t alike = 0;
    for (size_t i = spare->count; i-- > 0;) {
        struct image image;
        if (!open_if_alike(search, fcntl(spare->items[i].fd, F_DUPFD_CLOEXEC, 0), &image))
            continue;
        swvi_image_close(&image);
        only = spare->items[i].fd;
        bool is_sure = search->id.size || spare->items[i].inode == search->mapping.inode;
        alike = is_sure ? 1 : alike + 1;
        if (is_sure)
            break;
    }
    if (alike == 1)
        try_descriptor(search, fcntl(only, F_DUPFD_CLOEXEC, 0));
}

struct own_copy {
    const swv_module *module;
    int fd;
};

/* The loader's lock is held here, so the library cannot be unloaded meanwhile. */
static int copy_if_loaded(struct dl_phdr_info *object, size_t size, void *user)
{
    (void)size;
    struct own_copy *copy = user;
    const swv_module *module = copy->module;
    if (object->dlpi_addr != module->bias ||
        !swvi_segment_find(object->dlpi_phdr, object->dlpi_phnum, module->start - module->bias, 1))
        return 0;
    copy->fd = swvi_mapped_file_copy(module->start);
    return 1;
}

static void try_own_mapping(struct search *search)
{
    const struct mapping *mapping = &search->mapping;
    struct own_copy copy = {&search->module->public, -1};
    if (search->found || search->module->process->pid != getpid() || mapping->writable ||
        mapping->offset || !strstr(mapping->path, " (deleted)"))
        return;
    swvi_each_module(copy_if_loaded, &copy);
    try_descriptor(search, copy.fd);
}

struct file *swvi_module_locate(const struct module *module)
{
    struct search search = {module, .id = {module->public.build_id, module->public.build_id_size}};
    try_vdso(&search);
    if (search.id.size)
        try_own_path(&search);
    if (search.found)
        return search.found;
    read_mapping(module->process->pid, module->public.start, &search.mapping);
    try_mapping(&search);
    if (!search.id.size)
        try_own_path(&search);
    try_spare_files(&search);
    try_own_mapping(&search);
    if (search.found || !search.id.size)
        return search.found;
    return swvi_file_for_build_id(module->process->resolver, search.id, module->public.path);
}
