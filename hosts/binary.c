/*
 * Finding loaded binaries and their symbols. dlsym is not used: it needs a handle, and asking for
 * one can run an object's constructors early.
 */
#include "hosts/binary.h"

#include <dlfcn.h>
#include <string.h>

#include "base/object.h"

struct swvi_binary swvi_binary_of(const struct dl_phdr_info *info)
{
    struct swvi_binary binary = {
        .dynamic = swvi_dynamic_of(info->dlpi_phdr, info->dlpi_phnum, info->dlpi_addr)};
    swvi_object_describe(&binary.module, info->dlpi_phdr, info->dlpi_phnum, info->dlpi_addr,
                         info->dlpi_name);
    return binary;
}

bool swvi_binary_holds(const struct swvi_binary *binary, const void *bytes, size_t length)
{
    return swvi_segment_find(binary->dynamic.headers, binary->dynamic.header_count,
                             (uintptr_t)bytes - binary->module.bias, length);
}

static bool segments_hold(const struct swvi_binary *binary, const void *bytes, size_t length,
                          uint32_t flags, size_t *searched)
{
    for (size_t i = 0; i < binary->dynamic.header_count; i++) {
        const Elf64_Phdr *header = &binary->dynamic.headers[i];
        if (header->p_type != PT_LOAD || header->p_flags != flags)
            continue;
        ++*searched;
        if (memmem((const void *)(binary->module.bias + header->p_vaddr), header->p_filesz, bytes,
                   length))
            return true;
    }
    return false;
}

bool swvi_binary_has_constant(const struct swvi_binary *binary, const void *bytes, size_t length)
{
    size_t searched = 0;
    /* Some linkers put constants in the segment of the code, and make no other that is read-only.
     */
    return segments_hold(binary, bytes, length, PF_R, &searched) ||
           (!searched && segments_hold(binary, bytes, length, PF_R | PF_X, &searched));
}

struct query {
    uintptr_t address;
    struct swvi_binary *binary;
};

static int match_address(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size;
    struct query *query = user;
    if (!swvi_segment_find(info->dlpi_phdr, info->dlpi_phnum, query->address - info->dlpi_addr, 1))
        return 0;
    *query->binary = swvi_binary_of(info);
    query->binary->runnable = true;
    return 1;
}

bool swvi_binary_at(uintptr_t address, struct swvi_binary *binary)
{
    return dl_iterate_phdr(match_address, &(struct query){address, binary});
}

bool swvi_binary_of_handle(void *handle, struct swvi_binary *binary)
{
    struct link_map *map;
    return dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 &&
           swvi_binary_at((uintptr_t)map->l_ld, binary);
}

static void *if_inside(const struct swvi_binary *binary, uintptr_t address)
{
    return address >= binary->module.start && address < binary->module.end ? (void *)address : NULL;
}

/* A label in assembly language has no type. */
static bool is_definition(const Elf64_Sym *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF &&
           (type == STT_FUNC || type == STT_OBJECT || type == STT_NOTYPE);
}

void *swvi_binary_find_exported(const struct swvi_binary *binary, const char *name)
{
    const Elf64_Sym *symbol = swvi_dynamic_symbol(&binary->dynamic, name);
    return symbol && is_definition(symbol)
               ? if_inside(binary, binary->module.bias + symbol->st_value)
               : NULL;
}

/* The table of names is known to end with a NUL. */
static const char *name_of(const struct swvi_binary_file *file, const Elf64_Sym *symbol)
{
    return is_definition(symbol) && symbol->st_name < file->names_size
               ? file->names + symbol->st_name
               : "";
}

static void *find_in_file(const struct swvi_binary *binary, const char *name)
{
    const struct swvi_binary_file *file = &binary->file;
    struct swvi_prefixes *prefixes = binary->prefixes;
    if (prefixes && prefixes->is_filled && !swvi_prefixes_may_hold(prefixes, name))
        return NULL;
    for (size_t i = 0; i < file->symbol_count; i++) {
        const char *other = name_of(file, &file->symbols[i]);
        if (prefixes && !prefixes->is_filled)
            swvi_prefixes_add(prefixes, other);
        if (*other == *name && strcmp(other, name) == 0)
            return if_inside(binary, binary->module.bias + file->symbols[i].st_value);
    }
    if (prefixes)
        prefixes->is_filled = true;
    return NULL;
}

static bool is_read_only(const struct swvi_binary *binary, uintptr_t in_file)
{
    const Elf64_Phdr *segment =
        swvi_segment_find(binary->dynamic.headers, binary->dynamic.header_count, in_file, 1);
    return segment && !(segment->p_flags & PF_W);
}

/* One that is defined in assembly language may have neither a type nor a size. */
void *swvi_binary_find_variable(const struct swvi_binary *binary, const char *name, size_t size)
{
    const struct swvi_binary_file *file = &binary->file;
    void *exported = swvi_binary_find_exported(binary, name);
    for (size_t i = 0; !exported && i < file->symbol_count; i++) {
        const Elf64_Sym *symbol = &file->symbols[i];
        if ((symbol->st_size == size || !symbol->st_size) &&
            ELF64_ST_TYPE(symbol->st_info) != STT_FUNC && !is_read_only(binary, symbol->st_value) &&
            strcmp(name_of(file, symbol), name) == 0)
            return if_inside(binary, binary->module.bias + symbol->st_value);
    }
    return exported;
}

void *swvi_binary_find(const struct swvi_binary *binary, const char *name)
{
    void *address = binary->find_given ? binary->find_given(binary->given, name) : NULL;
    if (if_inside(binary, (uintptr_t)address))
        return address;
    address = swvi_binary_find_exported(binary, name);
    return address ? address : find_in_file(binary, name);
}

static const Elf64_Rela *relocations(const struct swvi_binary *binary, size_t *count)
{
    const Elf64_Rela *table = swvi_dynamic_table(&binary->dynamic, DT_RELA);
    size_t size = swvi_dynamic_value(&binary->dynamic, DT_RELASZ);
    *count = table && swvi_binary_holds(binary, table, size) ? size / sizeof *table : 0;
    return table;
}

static const Elf64_Sym *symbol_of(const struct swvi_binary *binary, const Elf64_Rela *relocation)
{
    const Elf64_Sym *symbols = swvi_dynamic_table(&binary->dynamic, DT_SYMTAB);
    const Elf64_Sym *symbol = symbols ? symbols + ELF64_R_SYM(relocation->r_info) : NULL;
    return symbol && swvi_binary_holds(binary, symbol, sizeof *symbol) ? symbol : NULL;
}

const void *swvi_binary_follow(const struct swvi_binary *binary, const void *pointer)
{
    uintptr_t value, bias = binary->module.bias;
    if (!swvi_binary_holds(binary, pointer, sizeof value))
        return NULL;
    memcpy(&value, pointer, sizeof value);
    if (!binary->segments)
        return if_inside(binary, value);
    size_t count;
    const Elf64_Rela *table = relocations(binary, &count);
    for (size_t i = 0; i < count; i++) {
        if (table[i].r_offset != (uintptr_t)pointer - bias)
            continue;
        const Elf64_Sym *symbol = symbol_of(binary, &table[i]);
        value = symbol ? symbol->st_value + (uint64_t)table[i].r_addend : 0;
        break;
    }
    /* With packed relocations, or with none, the address in the file's terms stands in place. */
    return value ? if_inside(binary, bias + value) : NULL;
}

const void *swvi_binary_find_slot(const struct swvi_binary *binary, const char *name)
{
    const Elf64_Sym *symbol = swvi_dynamic_symbol(&binary->dynamic, name);
    size_t count;
    const Elf64_Rela *table = relocations(binary, &count);
    for (size_t i = 0; symbol && i < count; i++) {
        uint32_t type = ELF64_R_TYPE(table[i].r_info);
        if ((type == R_X86_64_GLOB_DAT || type == R_AARCH64_GLOB_DAT) &&
            symbol_of(binary, &table[i]) == symbol)
            return if_inside(binary, binary->module.bias + table[i].r_offset);
    }
    return NULL;
}

void swvi_binary_each_symbol(const struct swvi_binary *binary, swvi_symbol_fn *each, void *user)
{
    struct swvi_binary_file table = binary->file;
    if (!table.symbol_count) {
        table.symbols = swvi_dynamic_table(&binary->dynamic, DT_SYMTAB);
        table.symbol_count = swvi_dynamic_symbol_count(&binary->dynamic);
        table.names = swvi_dynamic_table(&binary->dynamic, DT_STRTAB);
        table.names_size = swvi_dynamic_value(&binary->dynamic, DT_STRSZ);
    }
    if (!table.symbols || !table.names || !table.names_size || table.names[table.names_size - 1])
        return;
    for (size_t i = 0; i < table.symbol_count; i++) {
        const Elf64_Sym *symbol = &table.symbols[i];
        const void *start = if_inside(binary, binary->module.bias + symbol->st_value);
        if (start && is_definition(symbol) && symbol->st_name < table.names_size)
            each(table.names + symbol->st_name, start, symbol->st_size, user);
    }
}
