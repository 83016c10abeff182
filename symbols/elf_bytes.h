/*
 * An ELF object in memory of our own, which can be changed in place. It may be damaged in any way.
 * Nothing in it need be aligned, so all is copied out and back.
 */
#ifndef SWV_SYMBOLS_ELF_BYTES_H
#define SWV_SYMBOLS_ELF_BYTES_H

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct elf_bytes {
    char *bytes;
    size_t size;
    Elf64_Ehdr header;
};

/* NULL unless it lies within the object. */
static inline char *elf_bytes_part(const struct elf_bytes *object, uint64_t offset, uint64_t size)
{
    return offset <= object->size && size <= object->size - offset ? object->bytes + offset : NULL;
}

/* False unless the bytes begin as a 64-bit object with sections does. */
static inline bool elf_bytes_open(struct elf_bytes *object, char *bytes, size_t size)
{
    Elf64_Ehdr *header = &object->header;
    object->bytes = bytes;
    object->size = size;
    if (size < sizeof *header)
        return false;
    memcpy(header, bytes, sizeof *header);
    return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB &&
           header->e_shnum &&
           elf_bytes_part(object, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
}

/* All zero if there is no such section. */
static inline Elf64_Shdr elf_bytes_section(const struct elf_bytes *object, size_t index)
{
    Elf64_Shdr section = {0};
    if (index < object->header.e_shnum)
        memcpy(&section, object->bytes + object->header.e_shoff + index * sizeof section,
               sizeof section);
    return section;
}

static inline void elf_bytes_set_section(const struct elf_bytes *object, size_t index,
                                         const Elf64_Shdr *section)
{
    memcpy(object->bytes + object->header.e_shoff + index * sizeof *section, section,
           sizeof *section);
}

static inline char *elf_bytes_contents(const struct elf_bytes *object, const Elf64_Shdr *section)
{
    return section->sh_type == SHT_NOBITS
               ? NULL
               : elf_bytes_part(object, section->sh_offset, section->sh_size);
}

/* Copies an entry of a section that is a table. False if there is no such entry. */
static inline bool elf_bytes_entry(const struct elf_bytes *object, const Elf64_Shdr *table,
                                   uint64_t index, void *entry, size_t size)
{
    const char *entries = elf_bytes_contents(object, table);
    if (!entries || index >= table->sh_size / size)
        return false;
    memcpy(entry, entries + index * size, size);
    return true;
}

/* A string of the table that has this section number, or "". */
static inline const char *elf_bytes_string(const struct elf_bytes *object, size_t table,
                                           uint64_t offset)
{
    Elf64_Shdr section = elf_bytes_section(object, table);
    const char *strings = elf_bytes_contents(object, &section);
    return strings && offset < section.sh_size &&
                   memchr(strings + offset, '\0', section.sh_size - offset)
               ? strings + offset
               : "";
}

static inline const char *elf_bytes_name(const struct elf_bytes *object, const Elf64_Shdr *section)
{
    return elf_bytes_string(object, object->header.e_shstrndx, section->sh_name);
}

#endif
