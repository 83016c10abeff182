/* A binary's file: its full symbol table, and its segments where it is not loaded. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* Returns the open descriptor, or -1. */
static int map_file(const char *path, struct swvi_binary_file *file)
{
    struct stat status;
    /* Merely opening a device can do something. */
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return -1;
    void *bytes = fstat(fd, &status) == 0
                      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                      : MAP_FAILED;
    if (bytes == MAP_FAILED) {
        close(fd);
        return -1;
    }
    *file = (struct swvi_binary_file){.bytes = bytes, .size = (size_t)status.st_size};
    find_symbol_table(file);
    return fd;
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

void swvi_binary_open_file(struct swvi_binary *binary)
{
    const char *path = binary->module.path;
    int fd = map_file(*path ? path : "/proc/self/exe", &binary->file);
    if (fd >= 0)
        close(fd);
    if (!is_same_build(binary))
        unmap_file(&binary->file);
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
    unmap_file(&binary->file);
}
