#include "symbols/jit_object.h"

#include "symbols/elf_bytes.h"

static bool is_dwarf(const struct elf_bytes *object, const Elf64_Shdr *section)
{
    return strncmp(elf_bytes_name(object, section), ".debug_", strlen(".debug_")) == 0;
}

/* DWARF's sections refer to each other by offsets, even where a JIT has loaded them too. */
static void place_symbols(const struct elf_bytes *object, const Elf64_Shdr *table)
{
    char *entries = elf_bytes_contents(object, table);
    for (size_t i = 0; entries && i < table->sh_size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol;
        memcpy(&symbol, entries + i * sizeof symbol, sizeof symbol);
        Elf64_Shdr section = elf_bytes_section(object, symbol.st_shndx);
        /* Some JITs write addresses already. */
        bool is_placed = symbol.st_value > section.sh_size &&
                         symbol.st_value - section.sh_addr <= section.sh_size;
        if (!is_placed && !is_dwarf(object, &section))
            symbol.st_value += section.sh_addr;
        memcpy(entries + i * sizeof symbol, &symbol, sizeof symbol);
    }
}

/* The width of a plain address or offset. Other relocations are for variables, and are left. */
static size_t width_of(const struct elf_bytes *object, uint32_t type)
{
    if (object->header.e_machine == EM_X86_64)
        return type == R_X86_64_64 ? 8 : type == R_X86_64_32 || type == R_X86_64_32S ? 4 : 0;
    return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
}

static void relocate(const struct elf_bytes *object, const Elf64_Shdr *table)
{
    Elf64_Shdr target = elf_bytes_section(object, table->sh_info);
    Elf64_Shdr symbols = elf_bytes_section(object, table->sh_link);
    char *bytes = elf_bytes_contents(object, &target);
    if (!bytes || !is_dwarf(object, &target))
        return;
    Elf64_Rela entry;
    for (size_t i = 0; elf_bytes_entry(object, table, i, &entry, sizeof entry); i++) {
        Elf64_Sym symbol;
        size_t width = width_of(object, (uint32_t)ELF64_R_TYPE(entry.r_info));
        if (!elf_bytes_entry(object, &symbols, ELF64_R_SYM(entry.r_info), &symbol, sizeof symbol) ||
            entry.r_offset > target.sh_size || width > target.sh_size - entry.r_offset)
            continue;
        uint64_t value = symbol.st_value + (uint64_t)entry.r_addend;
        memcpy(bytes + entry.r_offset, &value, width);
    }
}

/* Code that was not loaded has no address, and DWARF that is compressed cannot be relocated. */
static bool is_wanted(const struct elf_bytes *object, const Elf64_Shdr *section)
{
    if (section->sh_flags & SHF_EXECINSTR)
        return section->sh_addr != 0;
    return section->sh_type == SHT_SYMTAB || section->sh_type == SHT_DYNSYM ||
           section->sh_type == SHT_STRTAB ||
           (is_dwarf(object, section) &&
            !(section->sh_flags & SHF_COMPRESSED && object->header.e_type == ET_REL));
}

static void each_section(const struct elf_bytes *object, uint32_t type,
                         void (*visit)(const struct elf_bytes *, const Elf64_Shdr *))
{
    for (size_t i = 1; i < object->header.e_shnum; i++) {
        Elf64_Shdr section = elf_bytes_section(object, i);
        if (section.sh_type == type)
            visit(object, &section);
    }
}

bool swvi_jit_object_link(char *bytes, size_t size)
{
    struct elf_bytes object;
    if (!elf_bytes_open(&object, bytes, size))
        return false;
    Elf64_Ehdr *header = &object.header;
    if (header->e_type == ET_REL) {
        each_section(&object, SHT_SYMTAB, place_symbols);
        each_section(&object, SHT_RELA, relocate);
    }
    for (size_t i = 1; i < header->e_shnum; i++) {
        Elf64_Shdr section = elf_bytes_section(&object, i);
        if (!is_wanted(&object, &section))
            section = (Elf64_Shdr){0};
        elf_bytes_set_section(&object, i, &section);
    }
    header->e_type = ET_EXEC;
    header->e_phnum = 0;
    header->e_phoff = 0;
    memcpy(bytes, header, sizeof *header);
    return true;
}
