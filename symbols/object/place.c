#include "symbols/object/place.h"

#include <errno.h>
#include <stdlib.h>

#include <stackweave/vm.h>

/* Our own mark, in our copy of a section's header. No compiler sets this bit. */
#define PLACED_BY_WEAK (UINT64_C(1) << 63)

/* A linker may rewrite the instruction around a relocation, and several for thread-local data. */
enum {
    REACH_BACK = 4,
    REACH = 8,
    THREAD_LOCAL_REACH = 20
};

struct placing {
    const struct elf_bytes *object;
    const swv_object_desc *desc;
    uint32_t *relocations; /* for each section, the number of its table; or 0 */
};

static bool wants_place(const Elf64_Shdr *section)
{
    return section->sh_flags & SHF_EXECINSTR && section->sh_size && !section->sh_addr;
}

static void place_by_section(const struct placing *placing, uint32_t index)
{
    const swv_object_desc *desc = placing->desc;
    Elf64_Shdr section = elf_bytes_section(placing->object, index);
    if (!desc->section_address || !wants_place(&section))
        return;
    section.sh_addr = (uintptr_t)desc->section_address(elf_bytes_name(placing->object, &section),
                                                       index, desc->user);
    elf_bytes_set_section(placing->object, index, &section);
}

/* Puts the object's own bytes back wherever the linker may have changed the loaded ones. */
static void undo_relocations(const struct placing *placing, uint32_t index, char *loaded,
                             const char *own, size_t size)
{
    Elf64_Shdr table = elf_bytes_section(placing->object, placing->relocations[index]);
    Elf64_Rela entry;
    for (size_t i = 0; elf_bytes_entry(placing->object, &table, i, &entry, sizeof entry); i++) {
        if (entry.r_offset >= size)
            continue;
        uint64_t type = ELF64_R_TYPE(entry.r_info);
        size_t reach =
            type == R_X86_64_TLSGD || type == R_X86_64_TLSLD ? THREAD_LOCAL_REACH : REACH;
        size_t from = entry.r_offset > REACH_BACK ? entry.r_offset - REACH_BACK : 0;
        size_t to = size - entry.r_offset > reach ? entry.r_offset + reach : size;
        memcpy(loaded + from, own + from, to - from);
    }
}

/* Returns 0 if the section's code is at its address, -ESTALE if it is not, or -ENOMEM. */
static int check_code(const struct placing *placing, uint32_t index, const Elf64_Shdr *section)
{
    const char *own = elf_bytes_contents(placing->object, section);
    if (!own)
        return 0;
    char *loaded = malloc(section->sh_size);
    if (!loaded)
        return -ENOMEM;
    bool is_same;
    if (swv_read_wild(loaded, section->sh_addr, section->sh_size)) {
        undo_relocations(placing, index, loaded, own, section->sh_size);
        is_same = memcmp(loaded, own, section->sh_size) == 0;
    } else {
        /* Execute-only code and sandboxes let us read nothing, so the host's word must do. */
        is_same =
            !(section->sh_flags & PLACED_BY_WEAK) && !swv_read_wild(loaded, section->sh_addr, 1);
    }
    free(loaded);
    return is_same ? 0 : -ESTALE;
}

static int place_by_symbol(const struct placing *placing, const Elf64_Sym *symbol, const char *name)
{
    Elf64_Shdr section = elf_bytes_section(placing->object, symbol->st_shndx);
    if (!wants_place(&section))
        return 0;
    uintptr_t address = (uintptr_t)placing->desc->symbol_address(name, placing->desc->user);
    if (!address)
        return 0;
    bool is_weak = ELF64_ST_BIND(symbol->st_info) == STB_WEAK;
    section.sh_addr = address - symbol->st_value;
    section.sh_flags |= is_weak ? PLACED_BY_WEAK : 0;
    int error = check_code(placing, symbol->st_shndx, &section);
    if (!error)
        elf_bytes_set_section(placing->object, symbol->st_shndx, &section);
    return is_weak && error == -ESTALE ? 0 : error;
}

static int place_by_symbols(const struct placing *placing, const Elf64_Shdr *table, int binding)
{
    const struct elf_bytes *object = placing->object;
    Elf64_Sym symbol;
    int error = 0;
    for (size_t i = 0; !error && elf_bytes_entry(object, table, i, &symbol, sizeof symbol); i++)
        if (symbol.st_info == ELF64_ST_INFO(binding, STT_FUNC))
            error = place_by_symbol(placing, &symbol,
                                    elf_bytes_string(object, table->sh_link, symbol.st_name));
    return error;
}

int swvi_object_place(const struct elf_bytes *object, const swv_object_desc *desc)
{
    if (object->header.e_type != ET_REL)
        return 0;
    uint32_t count = object->header.e_shnum;
    struct placing placing = {object, desc, calloc(count, sizeof *placing.relocations)};
    if (!placing.relocations)
        return -ENOMEM;
    Elf64_Shdr symbols = {0};
    for (uint32_t i = 1; i < count; i++) {
        Elf64_Shdr section = elf_bytes_section(object, i);
        if (section.sh_type == SHT_RELA && section.sh_info < count)
            placing.relocations[section.sh_info] = i;
        if (section.sh_type == SHT_SYMTAB && desc->symbol_address)
            symbols = section;
        place_by_section(&placing, i);
    }
    int error = place_by_symbols(&placing, &symbols, STB_GLOBAL);
    if (!error)
        error = place_by_symbols(&placing, &symbols, STB_WEAK);
    free(placing.relocations);
    return error;
}

bool swvi_object_may_share(const struct elf_bytes *object, uint64_t address)
{
    for (size_t i = 1; i < object->header.e_shnum; i++) {
        Elf64_Shdr section = elf_bytes_section(object, i);
        if (section.sh_flags & PLACED_BY_WEAK && address - section.sh_addr < section.sh_size)
            return true;
    }
    return false;
}
