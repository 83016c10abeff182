#include "symbols/jit_object.h"

#include <elf.h>
#include <stdint.h>
#include <string.h>

/* Nothing in it need be aligned, so all is copied out and back. */
struct object {
    char *bytes;
    size_t size;
    Elf64_Ehdr header;
};

/* NULL unless it lies within the object. */
static char *part(const struct object *object, uint64_t offset, uint64_t size)
{
    return offset <= object->size && size <= object->size - offset ? object->bytes + offset : NULL;
}

static char *section_place(const struct object *object, size_t index)
{
    return object->bytes + object->header.e_shoff + index * sizeof(Elf64_Shdr);
}

/* All zero if there is no such section. */
static Elf64_Shdr section_at(const struct object *object, size_t index)
{
    Elf64_Shdr section = {0};
    if (index < object->header.e_shnum)
        memcpy(&section, section_place(object, index), sizeof section);
    return section;
}

static char *contents(const struct object *object, const Elf64_Shdr *section)
{
    return section->sh_type == SHT_NOBITS ? NULL
                                          : part(object, section->sh_offset, section->sh_size);
}

static bool name_begins(const struct object *object, const Elf64_Shdr *section, const char *prefix)
{
    uint64_t names = section_at(object, object->header.e_shstrndx).sh_offset;
    const char *name = part(object, names + section->sh_name, strlen(prefix));
    return name && memcmp(name, prefix, strlen(prefix)) == 0;
}

static bool is_dwarf(const struct object *object, const Elf64_Shdr *section)
{
    return name_begins(object, section, ".debug_");
}

/* DWARF's sections refer to each other by offsets, even where a JIT has loaded them too. */
static void place_symbols(const struct object *object, const Elf64_Shdr *table)
{
    char *entries = contents(object, table);
    for (size_t i = 0; entries && i < table->sh_size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol;
        memcpy(&symbol, entries + i * sizeof symbol, sizeof symbol);
        Elf64_Shdr section = section_at(object, symbol.st_shndx);
        /* Some JITs write addresses already. */
        bool is_placed = symbol.st_value > section.sh_size &&
                         symbol.st_value - section.sh_addr <= section.sh_size;
        if (!is_placed && !is_dwarf(object, &section))
            symbol.st_value += section.sh_addr;
        memcpy(entries + i * sizeof symbol, &symbol, sizeof symbol);
    }
}

/* The width of a plain address or offset. Other relocations are for variables, and are left. */
static size_t width_of(const struct object *object, uint32_t type)
{
    if (object->header.e_machine == EM_X86_64)
        return type == R_X86_64_64 ? 8 : type == R_X86_64_32 || type == R_X86_64_32S ? 4 : 0;
    return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
}

static void relocate(const struct object *object, const Elf64_Shdr *table)
{
    Elf64_Shdr target = section_at(object, table->sh_info);
    Elf64_Shdr symbols = section_at(object, table->sh_link);
    const char *entries = contents(object, table), *symbol_bytes = contents(object, &symbols);
    char *bytes = contents(object, &target);
    if (!entries || !symbol_bytes || !bytes || !is_dwarf(object, &target))
        return;
    for (size_t i = 0; i < table->sh_size / sizeof(Elf64_Rela); i++) {
        Elf64_Rela entry;
        Elf64_Sym symbol;
        memcpy(&entry, entries + i * sizeof entry, sizeof entry);
        size_t width = width_of(object, (uint32_t)ELF64_R_TYPE(entry.r_info));
        if (ELF64_R_SYM(entry.r_info) >= symbols.sh_size / sizeof symbol ||
            entry.r_offset > target.sh_size || width > target.sh_size - entry.r_offset)
            continue;
        memcpy(&symbol, symbol_bytes + ELF64_R_SYM(entry.r_info) * sizeof symbol, sizeof symbol);
        uint64_t value = symbol.st_value + (uint64_t)entry.r_addend;
        memcpy(bytes + entry.r_offset, &value, width);
    }
}

/* Code that was not loaded has no address, and DWARF that is compressed cannot be relocated. */
static bool is_wanted(const struct object *object, const Elf64_Shdr *section)
{
    if (section->sh_flags & SHF_EXECINSTR)
        return section->sh_addr != 0;
    return section->sh_type == SHT_SYMTAB || section->sh_type == SHT_DYNSYM ||
           section->sh_type == SHT_STRTAB ||
           (is_dwarf(object, section) &&
            !(section->sh_flags & SHF_COMPRESSED && object->header.e_type == ET_REL));
}

static void each_section(const struct object *object, uint32_t type,
                         void (*visit)(const struct object *, const Elf64_Shdr *))
{
    for (size_t i = 1; i < object->header.e_shnum; i++) {
        Elf64_Shdr section = section_at(object, i);
        if (section.sh_type == type)
            visit(object, &section);
    }
}

bool swvi_jit_object_link(char *bytes, size_t size)
{
    struct object object = {.size = size};
    object.bytes = bytes;
    Elf64_Ehdr *header = &object.header;
    if (size < sizeof *header)
        return false;
    memcpy(header, bytes, sizeof *header);
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_ident[EI_DATA] != ELFDATA2LSB || !header->e_shnum ||
        !part(&object, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)))
        return false;
    if (header->e_type == ET_REL) {
        each_section(&object, SHT_SYMTAB, place_symbols);
        each_section(&object, SHT_RELA, relocate);
    }
    for (size_t i = 1; i < header->e_shnum; i++) {
        Elf64_Shdr section = section_at(&object, i);
        if (!is_wanted(&object, &section))
            section = (Elf64_Shdr){0};
        memcpy(section_place(&object, i), &section, sizeof section);
    }
    header->e_type = ET_EXEC;
    header->e_phnum = 0;
    header->e_phoff = 0;
    memcpy(bytes, header, sizeof *header);
    return true;
}
