#include "base/elf_file.h"

#include <endian.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/inflate.h"
#include "base/notes.h"
#include "base/unzstd.h"

#define COMPRESSED_BY_ZSTD 2 /* ELFCOMPRESS_ZSTD, which glibc names from 2.37 on */

/* The memory is the host's, so a header that claims more is taken to be damaged. */
#define LARGEST_SECTION ((uint64_t)256 << 20)
#define LARGEST_NOTES 4096

/* A seccomp filter that lets sampling start need not allow pread. */
bool swvi_elf_file_read(const struct swvi_elf_file *file, uint64_t offset, void *to, size_t size)
{
    return offset <= file->size && lseek(file->fd, (off_t)offset, SEEK_SET) >= 0 &&
           read(file->fd, to, size) == (ssize_t)size;
}

bool swvi_elf_file_has(const struct swvi_elf_file *file, uint64_t offset, const void *bytes,
                       size_t size)
{
    uint8_t block[2048];
    for (size_t at = 0, part; at < size; at += part) {
        part = size - at < sizeof block ? size - at : sizeof block;
        if (!swvi_elf_file_read(file, offset + at, block, part) ||
            memcmp(block, (const uint8_t *)bytes + at, part) != 0)
            return false;
    }
    return true;
}

static void *read_new(const struct swvi_elf_file *file, uint64_t offset, uint64_t size)
{
    char *bytes = size <= file->size && size <= LARGEST_SECTION ? calloc(1, size + 1) : NULL;
    if (bytes && swvi_elf_file_read(file, offset, bytes, size))
        return bytes;
    free(bytes);
    return NULL;
}

/* Numbers that are too large for the file's header stand in the first section's. */
static void read_sections(struct swvi_elf_file *file)
{
    const Elf64_Ehdr *header = &file->header;
    Elf64_Shdr first = {.sh_size = header->e_shnum};
    if (!header->e_shoff || header->e_shentsize != sizeof first ||
        (!first.sh_size && !swvi_elf_file_read(file, header->e_shoff, &first, sizeof first)) ||
        !first.sh_size || first.sh_size > UINT32_MAX ||
        !(file->sections = read_new(file, header->e_shoff, first.sh_size * sizeof first)))
        return;
    size_t names = header->e_shstrndx == SHN_XINDEX ? file->sections->sh_link : header->e_shstrndx;
    if (names >= first.sh_size)
        return;
    file->names_size = file->sections[names].sh_size;
    file->names = read_new(file, file->sections[names].sh_offset, file->names_size);
    file->section_count = file->names ? first.sh_size : 0;
}

bool swvi_elf_file_adopt(struct swvi_elf_file *file, int fd)
{
    *file = (struct swvi_elf_file){.fd = fd < 0 ? -1 : fd};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
        !swvi_elf_file_read(file, 0, &file->header, sizeof file->header) ||
        memcmp(file->header.e_ident, ELFMAG, SELFMAG) != 0 ||
        file->header.e_ident[EI_CLASS] != ELFCLASS64) {
        swvi_elf_file_close(file);
        return false;
    }
    file->size = (uint64_t)status.st_size;
    read_sections(file);
    return true;
}

bool swvi_elf_file_open(struct swvi_elf_file *file, const char *path)
{
    /* Merely opening a device or a pipe can have effects, so look first. */
    struct stat status;
    bool is_regular = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    return swvi_elf_file_adopt(
        file, is_regular ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1);
}

void swvi_elf_file_close(struct swvi_elf_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    free(file->sections);
    free(file->names);
    *file = (struct swvi_elf_file){.fd = -1};
}

static const char *name_of(const struct swvi_elf_file *file, const Elf64_Shdr *section)
{
    return section->sh_name < file->names_size ? file->names + section->sh_name : "";
}

const Elf64_Shdr *swvi_elf_file_section(const struct swvi_elf_file *file, const char *name)
{
    for (size_t i = 0; i < file->section_count; i++)
        if (file->sections[i].sh_size && strcmp(name_of(file, &file->sections[i]), name) == 0)
            return &file->sections[i];
    return NULL;
}

bool swvi_elf_file_is_go(const struct swvi_elf_file *file)
{
    return swvi_elf_file_section(file, ".go.buildinfo") ||
           swvi_elf_file_section(file, ".note.go.buildid");
}

/* A section named .zdebug_* begins with "ZLIB" and its big-endian size, and not with a header. */
static void *unpack(const uint8_t *packed, size_t packed_size, bool has_header, size_t *size)
{
    Elf64_Chdr header = {.ch_type = ELFCOMPRESS_ZLIB};
    size_t front = has_header ? sizeof header : 4 + sizeof header.ch_size;
    if (packed_size < front)
        return NULL;
    if (has_header) {
        memcpy(&header, packed, sizeof header);
    } else {
        memcpy(&header.ch_size, packed + 4, sizeof header.ch_size);
        header.ch_size = be64toh(header.ch_size);
    }
    *size = header.ch_size;
    void *bytes = *size <= LARGEST_SECTION ? calloc(1, *size + 1) : NULL;
    __typeof__(swvi_inflate) *decode = header.ch_type == ELFCOMPRESS_ZLIB     ? swvi_inflate
                                       : header.ch_type == COMPRESSED_BY_ZSTD ? swvi_unzstd
                                                                              : NULL;
    if (bytes && decode && decode(bytes, *size, packed + front, packed_size - front))
        return bytes;
    free(bytes);
    return NULL;
}

void *swvi_elf_file_contents(const struct swvi_elf_file *file, const Elf64_Shdr *section,
                             size_t *size)
{
    if (!section || section->sh_type == SHT_NOBITS)
        return NULL;
    void *stored = read_new(file, section->sh_offset, section->sh_size);
    bool has_header = section->sh_flags & SHF_COMPRESSED;
    *size = section->sh_size;
    if (!stored || !(has_header || strncmp(name_of(file, section), ".zdebug", 7) == 0))
        return stored;
    void *unpacked = unpack(stored, section->sh_size, has_header, size);
    free(stored);
    return unpacked;
}

size_t swvi_elf_file_build_id(const struct swvi_elf_file *file, uint8_t id[MAX_BUILD_ID])
{
    size_t length = 0;
    for (size_t i = 0; !length && i < file->section_count; i++) {
        const Elf64_Shdr *section = &file->sections[i];
        if (section->sh_type != SHT_NOTE || section->sh_size > LARGEST_NOTES)
            continue;
        uint8_t *notes = read_new(file, section->sh_offset, section->sh_size);
        const uint8_t *found =
            notes ? swvi_notes_search(notes, section->sh_size, section->sh_addralign == 8 ? 8 : 4,
                                      "GNU", NT_GNU_BUILD_ID, &length)
                  : NULL;
        if (found && length <= MAX_BUILD_ID)
            memcpy(id, found, length);
        else
            length = 0;
        free(notes);
    }
    return length;
}
