#include "jitreg/import/gdb_image.h"

#include <string.h>

#include "base/arch.h"
#include ARCH_HEADER(jitreg, machine.h)

/* The most records that one search for an FDE looks at. */
#define MAX_RECORDS 65536

/* Where an FDE says which code it describes: after its length, and the distance to its CIE. */
#define FDE_START_OFFSET 8

bool swvi_gdb_image_read(struct swvi_memory *memory, const struct swvi_gdb_image *image, void *to,
                         uint64_t offset, size_t length)
{
    return offset <= image->size && length <= image->size - offset &&
           swvi_read_wild(memory, to, image->address + offset, length);
}

bool swvi_gdb_image_open(struct swvi_memory *memory, uintptr_t address, uint64_t size,
                         struct swvi_gdb_image *image)
{
    Elf64_Ehdr header;
    *image = (struct swvi_gdb_image){.address = address, .size = size};
    if (size > MAX_IMAGE_BYTES || !swvi_gdb_image_read(memory, image, &header, 0, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_machine != MACHINE_ELF || header.e_shentsize != sizeof(Elf64_Shdr))
        return false;
    image->sections = header.e_shoff;
    image->section_count = header.e_shnum;
    image->names_section = header.e_shstrndx;
    image->is_relocatable = header.e_type == ET_REL;
    return header.e_shoff <= size && header.e_shnum <= (size - header.e_shoff) / sizeof(Elf64_Shdr);
}

bool swvi_gdb_image_section(struct swvi_memory *memory, const struct swvi_gdb_image *image,
                            uint32_t index, Elf64_Shdr *section)
{
    return index < image->section_count &&
           swvi_gdb_image_read(memory, image, section, image->sections + index * sizeof *section,
                               sizeof *section);
}

bool swvi_gdb_image_choose_code(struct swvi_memory *memory, struct swvi_gdb_image *image,
                                uint32_t index)
{
    Elf64_Shdr section;
    if (!swvi_gdb_image_section(memory, image, index, &section) ||
        !(section.sh_flags & SHF_EXECINSTR) || !section.sh_addr || !section.sh_size ||
        section.sh_size > UINT32_MAX || section.sh_addr + section.sh_size < section.sh_addr)
        return false;
    image->code_section = index;
    image->code_start = section.sh_addr;
    image->code_size = section.sh_size;
    return true;
}

struct search {
    struct swvi_memory *memory;
    const struct swvi_gdb_image *image;
    uintptr_t address;
    Elf64_Shdr eh_frame;
    uint8_t *bytes;
    size_t room;
    struct swvi_lone_fde *lone;
};

/* Returns its index, or 0. */
static uint32_t find_eh_frame(struct search *search)
{
    static const char wanted[] = ".eh_frame";
    const struct swvi_gdb_image *image = search->image;
    Elf64_Shdr *section = &search->eh_frame;
    if (!swvi_gdb_image_section(search->memory, image, image->names_section, section))
        return 0;
    uint64_t names = section->sh_offset;
    for (uint32_t i = 1; swvi_gdb_image_section(search->memory, image, i, section); i++) {
        char name[sizeof wanted];
        if (swvi_gdb_image_read(search->memory, image, name, names + section->sh_name,
                                sizeof name) &&
            memcmp(name, wanted, sizeof name) == 0)
            return section->sh_type != SHT_NOBITS && section->sh_offset <= image->size &&
                           section->sh_size <= image->size - section->sh_offset
                       ? i
                       : 0;
    }
    return 0;
}

/* Reads the record at an offset in .eh_frame, unless it or its CIE lies outside. */
static bool record_at(const struct search *search, uint64_t offset, struct swvi_eh_record *record)
{
    uintptr_t first = search->image->address + search->eh_frame.sh_offset;
    uint64_t size = search->eh_frame.sh_size;
    return offset < size && swvi_eh_record_at(search->memory, first + offset, record) &&
           record->size <= size - offset && (!record->cie || record->cie - first < size);
}

static bool copy(const struct search *search, const struct swvi_eh_record *record)
{
    const struct swvi_gdb_image *image = search->image;
    uintptr_t first = image->address + search->eh_frame.sh_offset;
    struct swvi_eh_bases bases = {search->eh_frame.sh_addr - first, image->code_start};
    return swvi_lone_fde_copy(search->memory, record, bases, search->bytes, search->room,
                              search->lone);
}

static bool covers(const struct search *search)
{
    return search->address - search->lone->fde.start < search->lone->fde.length;
}

static bool search_records(const struct search *search)
{
    struct swvi_eh_record record;
    uint64_t offset = 0;
    for (int i = 0; i < MAX_RECORDS && record_at(search, offset, &record); i++) {
        if (copy(search, &record) && covers(search))
            return true;
        offset += record.size;
    }
    return false;
}

/*
 * In an object that no linker has seen, only the relocations say where each FDE's code is. The FDE
 * that we want has the relocation that points closest below the address.
 */
static NOINLINE bool search_relocations(const struct search *search, uint64_t table, uint64_t count,
                                        uint64_t symbols)
{
    const struct swvi_gdb_image *image = search->image;
    uint64_t wanted = search->address - image->code_start, best = 0, place = 0;
    for (uint64_t i = 0; i < count && i < MAX_RECORDS; i++) {
        Elf64_Rela entry;
        Elf64_Sym symbol;
        if (!swvi_gdb_image_read(search->memory, image, &entry, table + i * sizeof entry,
                                 sizeof entry) ||
            !swvi_gdb_image_read(search->memory, image, &symbol,
                                 symbols + ELF64_R_SYM(entry.r_info) * sizeof symbol,
                                 sizeof symbol))
            return false;
        uint64_t offset = symbol.st_value + (uint64_t)entry.r_addend;
        if (symbol.st_shndx == image->code_section && offset <= wanted &&
            (!place || offset > best)) {
            best = offset;
            place = entry.r_offset;
        }
    }
    struct swvi_eh_record record;
    if (!record_at(search, place - FDE_START_OFFSET, &record) || !copy(search, &record))
        return false;
    search->lone->fde.start = image->code_start + best;
    return covers(search);
}

bool swvi_gdb_image_fde(struct swvi_memory *memory, const struct swvi_gdb_image *image,
                        uintptr_t address, uint8_t *bytes, size_t room, struct swvi_lone_fde *lone)
{
    struct search search = {memory, image, address, .room = room, .lone = lone};
    search.bytes = bytes;
    uint32_t eh_frame = find_eh_frame(&search);
    if (!eh_frame)
        return false;
    Elf64_Shdr section;
    for (uint32_t i = 1;
         image->is_relocatable && swvi_gdb_image_section(memory, image, i, &section); i++) {
        if (section.sh_type != SHT_RELA || section.sh_info != eh_frame)
            continue;
        uint64_t table = section.sh_offset, count = section.sh_size / sizeof(Elf64_Rela);
        return swvi_gdb_image_section(memory, image, section.sh_link, &section) &&
               search_relocations(&search, table, count, section.sh_offset);
    }
    return search_records(&search);
}
