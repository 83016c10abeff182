#include "symbols/image.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int swvi_open_regular(const char *path, struct stat *status)
{
    /* Merely opening a device or a pipe can have effects, so look first. */
    if (stat(path, status) != 0)
        return -errno;
    if (!S_ISREG(status->st_mode))
        return -ENOEXEC;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return -errno;
    if (fstat(fd, status) != 0 || !S_ISREG(status->st_mode)) {
        close(fd);
        return -ENOEXEC;
    }
    return fd;
}

static int identify(struct image *image)
{
    if (!image->elf || elf_kind(image->elf) != ELF_K_ELF ||
        gelf_getclass(image->elf) != ELFCLASS64) {
        swvi_image_detach(image);
        swvi_image_close(image);
        return -ENOEXEC;
    }
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(image->elf, &bytes);
    if (size > 0)
        image->build_id = (struct build_id){bytes, (size_t)size};
    return 0;
}

int swvi_image_open(struct image *image, const char *path)
{
    *image = (struct image){.fd = -1};
    int fd = swvi_open_regular(path, &image->status);
    if (fd < 0)
        return fd;
    image->fd = fd;
    image->elf = elf_begin(fd, ELF_C_READ, NULL);
    return identify(image);
}

int swvi_image_from_descriptor(struct image *image, int fd)
{
    *image = (struct image){.fd = -1};
    if (fd < 0 || fstat(fd, &image->status) != 0)
        return -EBADF;
    image->fd = fd;
    image->elf = elf_begin(fd, ELF_C_READ, NULL);
    return identify(image);
}

int swvi_image_from_memory(struct image *image, char *memory, size_t size)
{
    *image = (struct image){.fd = -1, .memory = memory, .memory_size = size};
    image->elf = memory ? elf_memory(memory, size) : NULL;
    return identify(image);
}

void swvi_image_move_to_memory(struct image *image)
{
    size_t size = (size_t)image->status.st_size;
    char *memory = image->memory ? NULL : malloc(size);
    if (!memory || pread(image->fd, memory, size, 0) != (ssize_t)size ||
        !swvi_image_unchanged(image)) {
        free(memory);
        return;
    }
    struct image in_memory;
    if (swvi_image_from_memory(&in_memory, memory, size) != 0)
        return;
    in_memory.status = image->status;
    swvi_image_close(image);
    *image = in_memory;
}

void swvi_image_detach(struct image *image)
{
    if (image->fd < 0)
        return;
    elf_cntl(image->elf, ELF_C_FDDONE);
    /* A host may have closed our descriptor and reused its number. */
    struct stat now;
    if (fstat(image->fd, &now) == 0 && now.st_dev == image->status.st_dev &&
        now.st_ino == image->status.st_ino)
        close(image->fd);
    image->fd = -1;
}

void swvi_image_close(struct image *image)
{
    if (image->elf)
        swvi_image_detach(image);
    elf_end(image->elf);
    free(image->memory);
    if (image->inflated)
        munmap(image->inflated, image->inflated_size);
    *image = (struct image){.fd = -1};
}

bool swvi_image_unchanged(const struct image *image)
{
    struct stat now;
    return image->memory ||
           (image->elf && fstat(image->fd, &now) == 0 && swvi_same_file(&now, &image->status));
}

bool swvi_image_whole(const struct image *image)
{
    uint64_t size = image->memory ? image->memory_size : (uint64_t)image->status.st_size;
    GElf_Ehdr file;
    if (image->was_cut_short || !gelf_getehdr(image->elf, &file) || file.e_shoff > size ||
        (uint64_t)file.e_shnum * file.e_shentsize > size - file.e_shoff)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_NOBITS &&
             (header.sh_offset > size || header.sh_size > size - header.sh_offset)))
            return false;
    }
    return true;
}

Elf_Scn *swvi_image_section(const struct image *image, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (!image->elf || elf_getshdrstrndx(image->elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS)
            continue;
        const char *found = elf_strptr(image->elf, names, header->sh_name);
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

struct extent swvi_image_extent(const struct image *image)
{
    struct extent extent = {0};
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        if (!extent.end)
            extent.base = segment.p_vaddr - segment.p_offset;
        extent.end = segment.p_vaddr + segment.p_memsz;
    }
    return extent;
}

bool swvi_image_read_at(const struct image *image, uint64_t offset, void *bytes, size_t size)
{
    if (!image->memory)
        return swvi_image_unchanged(image) &&
               pread(image->fd, bytes, size, (off_t)offset) == (ssize_t)size;
    if (offset > image->memory_size || size > image->memory_size - offset)
        return false;
    memcpy(bytes, image->memory + offset, size);
    return true;
}

bool swvi_image_read(const struct image *image, uint64_t address, void *bytes, size_t size)
{
    GElf_Phdr segment;
    for (int i = 0; image->elf && gelf_getphdr(image->elf, i, &segment); i++) {
        uint64_t offset = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && offset < segment.p_filesz &&
            size <= segment.p_filesz - offset)
            return swvi_image_read_at(image, segment.p_offset + offset, bytes, size);
    }
    return false;
}

bool swvi_same_build_id(struct build_id a, struct build_id b)
{
    return a.size == b.size && (!a.size || memcmp(a.bytes, b.bytes, a.size) == 0);
}

bool swvi_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}
