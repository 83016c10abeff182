/* A binary's file: its full symbol table, and its segments where it is not loaded. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/debug_file.h"
#include "base/notes.h"
#include "hosts/binary.h"

static const void *part(const struct swvi_binary_file *file, uint64_t offset, uint64_t size)
{
    return offset <= file->size && size <= file->size - offset ? (const char *)file->bytes + offset
                                                               : NULL;
}

static const Elf64_Ehdr *file_header(const struct swvi_binary_file *file)
{
    const Elf64_Ehdr *header = part(file, 0, sizeof *header);
    bool is_elf = header && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
                  header->e_ident[EI_CLASS] == ELFCLASS64;
    return is_elf ? header : NULL;
}

static const Elf64_Phdr *program_headers(const struct swvi_binary_file *file, size_t *count)
{
    const Elf64_Ehdr *header = file_header(file);
    *count = header ? header->e_phnum : 0;
    return *count ? part(file, header->e_phoff, *count * sizeof(Elf64_Phdr)) : NULL;
}

static void find_symbol_table(struct swvi_binary_file *file)
{
    const Elf64_Ehdr *header = file_header(file);
    const Elf64_Shdr *sections =
        header ? part(file, header->e_shoff, header->e_shnum * sizeof *sections) : NULL;
    for (size_t i = 0; sections && i < header->e_shnum; i++) {
        if (sections[i].sh_type != SHT_SYMTAB || sections[i].sh_link >= header->e_shnum)
            continue;
        const Elf64_Shdr *names = &sections[sections[i].sh_link];
        file->symbols = part(file, sections[i].sh_offset, sections[i].sh_size);
        file->names = part(file, names->sh_offset, names->sh_size);
        file->names_size = names->sh_size;
        if (file->symbols && file->names && file->names_size && !file->names[file->names_size - 1])
            file->symbol_count = sections[i].sh_size / sizeof(Elf64_Sym);
    }
}

static bool map_open_file(int fd, struct swvi_binary_file *file)
{
    struct stat status;
    void *bytes = fstat(fd, &status) == 0
                      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                      : MAP_FAILED;
    if (bytes == MAP_FAILED)
        return false;
    *file = (struct swvi_binary_file){.bytes = bytes, .size = (size_t)status.st_size};
    find_symbol_table(file);
    return true;
}

/* Returns the open descriptor, or -1. */
static int map_file(const char *path, struct swvi_binary_file *file)
{
    struct stat status;
    /* Merely opening a device can do something. */
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || map_open_file(fd, file))
        return fd;
    close(fd);
    return -1;
}

static void unmap_file(struct swvi_binary_file *file)
{
    if (file->bytes)
        munmap(file->bytes, file->size);
    *file = (struct swvi_binary_file){0};
}

/* Whether the file holds the bytes that are loaded at this address. */
static bool file_has(const struct swvi_binary *binary, const void *loaded, size_t length)
{
    uintptr_t address = (uintptr_t)loaded - binary->module.bias;
    const Elf64_Phdr *segment =
        swvi_segment_find(binary->dynamic.headers, binary->dynamic.header_count, address, length);
    const void *in_file =
        segment ? part(&binary->file, address - segment->p_vaddr + segment->p_offset, length)
                : NULL;
    return in_file && memcmp(in_file, loaded, length) == 0;
}

static bool file_has_same_code(const struct swvi_binary *binary)
{
    for (size_t i = 0; i < binary->dynamic.header_count; i++) {
        const Elf64_Phdr *header = &binary->dynamic.headers[i];
        if (header->p_type == PT_LOAD && (header->p_flags & PF_X) &&
            !file_has(binary, (void *)(binary->module.bias + header->p_vaddr), header->p_filesz))
            return false;
    }
    return true;
}

/*
 * A library's path may lead to a newer build by now. The executable's link never does, but it leads
 * to the loader if the program was started through that.
 */
static bool is_same_build(const struct swvi_binary *binary)
{
    size_t count;
    const Elf64_Phdr *headers = program_headers(&binary->file, &count);
    if (!headers || count != binary->dynamic.header_count ||
        memcmp(headers, binary->dynamic.headers, count * sizeof *headers) != 0)
        return false;
    const swv_module *module = &binary->module;
    if (module->build_id_size)
        return file_has(binary, module->build_id, module->build_id_size);
    return !*module->path || file_has_same_code(binary);
}

static const char *openable(const char *path)
{
    return *path ? path : "/proc/self/exe";
}

void swvi_binary_open_file(struct swvi_binary *binary)
{
    int fd = map_file(openable(binary->module.path), &binary->file);
    if (fd >= 0)
        close(fd);
    if (!is_same_build(binary))
        unmap_file(&binary->file);
}

static bool has_symbol_table(const struct swvi_elf_file *file)
{
    const Elf64_Shdr *section = swvi_elf_file_section(file, ".symtab");
    return section && section->sh_type == SHT_SYMTAB;
}

/*
 * Whether the binary or its debug file has a full symbol table. If it is the debug file, that is
 * mapped into `debug`, unless that is NULL. With a module, the debug file must be of its build.
 */
static bool find_symbols(const char *path, const swv_module *module, struct swvi_binary_file *debug)
{
    uint8_t id[MAX_BUILD_ID];
    struct swvi_binary_files *files = malloc(sizeof *files);
    if (!files)
        return false;
    swvi_elf_file_open(&files->binary, openable(path));
    files->build_id = module ? module->build_id : id;
    files->build_id_size =
        module ? module->build_id_size : swvi_elf_file_build_id(&files->binary, id);
    swvi_debug_file_find(files, path, has_symbol_table);
    bool found = has_symbol_table(&files->binary) || files->debug.fd >= 0;
    if (debug && files->debug.fd >= 0)
        map_open_file(files->debug.fd, debug);
    swvi_elf_file_close(&files->binary);
    swvi_elf_file_close(&files->debug);
    free(files);
    return found;
}

bool swvi_file_has_symbols(const char *path)
{
    return find_symbols(path, NULL, NULL);
}

void swvi_binary_open_debug_file(struct swvi_binary *binary)
{
    struct swvi_binary_file *file = &binary->file, *debug = &binary->debug;
    /* With no build ID, only a file that is known to be the binary's can vouch for a debug file. */
    if ((!file->bytes && !binary->module.build_id_size) ||
        !find_symbols(binary->module.path, &binary->module, debug))
        return;
    file->symbols = debug->symbols;
    file->symbol_count = debug->symbol_count;
    file->names = debug->names;
    file->names_size = debug->names_size;
}

/* The size of the address range that the segments need, and where it begins in the file's terms. */
static size_t measure_segments(const struct dl_phdr_info *info, uintptr_t *first)
{
    uintptr_t end = 0;
    *first = UINTPTR_MAX;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *header = &info->dlpi_phdr[i];
        uintptr_t page = header->p_vaddr & -(uintptr_t)getpagesize();
        if (header->p_type != PT_LOAD)
            continue;
        if (header->p_filesz > header->p_memsz || header->p_memsz > UINTPTR_MAX - header->p_vaddr)
            return 0;
        *first = page < *first ? page : *first;
        end = header->p_vaddr + header->p_memsz > end ? header->p_vaddr + header->p_memsz : end;
    }
    return end > *first ? end - *first : 0;
}

static bool map_segment(const struct swvi_binary_file *file, int fd, const Elf64_Phdr *header,
                        uintptr_t bias)
{
    uintptr_t lead = header->p_vaddr % (uintptr_t)getpagesize();
    return part(file, header->p_offset, header->p_filesz) &&
           mmap((void *)(bias + header->p_vaddr - lead), header->p_filesz + lead, PROT_READ,
                MAP_PRIVATE | MAP_FIXED, fd, (off_t)(header->p_offset - lead)) != MAP_FAILED;
}

static bool map_segments(const struct swvi_binary_file *file, int fd, const char *path,
                         struct swvi_binary *binary)
{
    size_t count;
    struct dl_phdr_info info = {.dlpi_name = path, .dlpi_phdr = program_headers(file, &count)};
    info.dlpi_phnum = info.dlpi_phdr ? (Elf64_Half)count : 0;
    uintptr_t first;
    size_t size = measure_segments(&info, &first);
    void *segments = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (segments == MAP_FAILED)
        return false;
    info.dlpi_addr = (uintptr_t)segments - first;
    for (size_t i = 0; i < info.dlpi_phnum; i++) {
        const Elf64_Phdr *header = &info.dlpi_phdr[i];
        if (header->p_type == PT_LOAD && header->p_filesz &&
            !map_segment(file, fd, header, info.dlpi_addr)) {
            munmap(segments, size);
            return false;
        }
    }
    *binary = swvi_binary_of(&info);
    binary->file = *file;
    binary->segments = segments;
    binary->segments_size = size;
    return true;
}

bool swvi_binary_map(const char *path, struct swvi_binary *binary)
{
    struct swvi_binary_file file;
    int fd = map_file(path, &file);
    if (fd < 0)
        return false;
    bool mapped = map_segments(&file, fd, path, binary);
    close(fd);
    if (!mapped)
        unmap_file(&file);
    return mapped;
}

void swvi_binary_close(struct swvi_binary *binary)
{
    if (binary->segments)
        munmap(binary->segments, binary->segments_size);
    binary->segments = NULL;
    unmap_file(&binary->debug);
    unmap_file(&binary->file);
}
