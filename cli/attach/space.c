#include "cli/attach/space.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "symbols/maps.h"

/* Bounds on what damaged memory can make us read. */
#define MOST_ENTRIES 4096
#define MOST_UNWIND_BYTES (256U << 20)

bool swvi_space_read(const struct swvi_space *space, uintptr_t from, void *to, size_t size)
{
    return pread(space->memory, to, size, (off_t)from) == (ssize_t)size;
}

bool swvi_space_write(const struct swvi_space *space, uintptr_t to, const void *from, size_t size)
{
    return pwrite(space->memory, from, size, (off_t)to) == (ssize_t)size;
}

bool swvi_space_refresh(struct swvi_space *space)
{
    FILE *maps = swvi_maps_open(space->tid);
    if (!maps)
        return false;
    space->region_count = 0;
    uintptr_t module_start = 0, last_end = 0;
    ino_t inode = 0;
    for (struct mapping mapping; swvi_maps_next(maps, &mapping);) {
        if (!swvi_array_reserve(&space->regions, &space->region_capacity, space->region_count + 1,
                                sizeof *space->regions))
            break;
        bool is_vdso = strcmp(mapping.path, "[vdso]") == 0;
        /* Some linkers begin several segments of a small file in its first page. */
        bool goes_on = mapping.inode == inode && mapping.start == last_end;
        last_end = mapping.end;
        if (is_vdso || (mapping.inode && !mapping.offset && !goes_on)) {
            module_start = mapping.start;
            inode = mapping.inode;
        }
        space->regions[space->region_count++] = (struct swvi_region){
            .start = mapping.start,
            .end = mapping.end,
            .module_start = is_vdso || (inode && mapping.inode == inode) ? module_start : 0,
            .is_code = mapping.executable,
            .is_main_stack = strcmp(mapping.path, "[stack]") == 0};
    }
    fclose(maps);
    return space->region_count > 0;
}

int swvi_space_open(struct swvi_space *space, pid_t tid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", tid);
    *space = (struct swvi_space){.tid = tid, .memory = open(path, O_RDWR | O_CLOEXEC)};
    if (space->memory < 0)
        return -errno;
    return swvi_space_refresh(space) ? 0 : -ESRCH;
}

void swvi_space_close(struct swvi_space *space)
{
    for (struct swvi_far_module *module = space->modules, *next; module; module = next) {
        next = module->next;
        free((void *)module->unwind.data);
        free(module);
    }
    free(space->regions);
    if (space->memory >= 0)
        close(space->memory);
    *space = (struct swvi_space){.memory = -1};
}

static int compare_to_region(const void *address, const void *element)
{
    const struct swvi_region *region = element;
    return *(const uintptr_t *)address < region->start ? -1
                                                       : *(const uintptr_t *)address >= region->end;
}

const struct swvi_region *swvi_space_region(const struct swvi_space *space, uintptr_t address)
{
    return bsearch(&address, space->regions, space->region_count, sizeof *space->regions,
                   compare_to_region);
}

/* The loader adds the bias to these entries, unless they are read-only. */
static void read_dynamic(const struct swvi_space *space, struct swvi_far_module *module)
{
    Elf64_Dyn entry;
    for (size_t i = 0; i < MOST_ENTRIES; i++) {
        if (!swvi_space_read(space, module->dynamic + i * sizeof entry, &entry, sizeof entry) ||
            entry.d_tag == DT_NULL)
            return;
        uintptr_t table = entry.d_un.d_ptr + (entry.d_un.d_ptr < module->start ? module->bias : 0);
        if (entry.d_tag == DT_SYMTAB)
            module->symbols = table;
        else if (entry.d_tag == DT_STRTAB)
            module->names = table;
        else if (entry.d_tag == DT_GNU_HASH)
            module->gnu_hash = table;
        else if (entry.d_tag == DT_HASH)
            module->old_hash = table;
    }
}

static void describe(const struct swvi_space *space, struct swvi_far_module *module)
{
    Elf64_Ehdr file;
    Elf64_Phdr headers[64];
    if (!swvi_space_read(space, module->start, &file, sizeof file) ||
        memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_ident[EI_CLASS] != ELFCLASS64 ||
        file.e_phnum > ARRAY_LENGTH(headers) ||
        !swvi_space_read(space, module->start + file.e_phoff, headers,
                         file.e_phnum * sizeof *headers))
        return;
    const Elf64_Phdr *end = headers + file.e_phnum, *first = headers;
    while (first < end && first->p_type != PT_LOAD)
        first++;
    module->bias = first < end ? module->start - (first->p_vaddr - first->p_offset) : 0;
    for (const Elf64_Phdr *header = headers; header < end; header++) {
        if (header->p_type == PT_LOAD && header->p_flags & PF_X)
            module->code_end = module->bias + header->p_vaddr + header->p_memsz;
        if (header->p_type == PT_DYNAMIC)
            module->dynamic = module->bias + header->p_vaddr;
        if (header->p_type == PT_GNU_EH_FRAME)
            module->unwind_header = module->bias + header->p_vaddr;
    }
    for (const Elf64_Phdr *header = headers; header < end; header++) {
        uintptr_t start = module->bias + header->p_vaddr;
        if (header->p_type == PT_LOAD && module->unwind_header - start < header->p_filesz)
            module->unwind_segment_end = start + header->p_filesz;
    }
    if (module->dynamic)
        read_dynamic(space, module);
}

struct swvi_far_module *swvi_space_module(struct swvi_space *space, uintptr_t code)
{
    const struct swvi_region *region = swvi_space_region(space, code);
    if (!region || !region->is_code || !region->module_start)
        return NULL;
    struct swvi_far_module *module = space->modules;
    while (module && module->start != region->module_start)
        module = module->next;
    if (module || !(module = malloc(sizeof *module)))
        return module;
    *module = (struct swvi_far_module){.next = space->modules, .start = region->module_start};
    describe(space, module);
    return space->modules = module;
}

/* 0 if it cannot be read, which ends every chain. */
static uint32_t word_at(const struct swvi_space *space, uintptr_t table, size_t index)
{
    uint32_t word;
    return swvi_space_read(space, table + index * sizeof word, &word, sizeof word) ? word : 0;
}

static bool is_definition(const struct swvi_space *space, const struct swvi_far_module *module,
                          uint32_t index, const char *name, Elf64_Sym *symbol)
{
    char text[64];
    size_t size = strlen(name) + 1;
    return swvi_space_read(space, module->symbols + index * sizeof *symbol, symbol,
                           sizeof *symbol) &&
           symbol->st_shndx != SHN_UNDEF && size <= sizeof text &&
           swvi_space_read(space, module->names + symbol->st_name, text, size) &&
           memcmp(text, name, size) == 0;
}

static bool find_by_gnu_hash(const struct swvi_space *space, const struct swvi_far_module *module,
                             const char *name, Elf64_Sym *symbol)
{
    struct {
        uint32_t buckets, first_hashed, filter_words, filter_shift;
    } head;
    if (!swvi_space_read(space, module->gnu_hash, &head, sizeof head) || !head.buckets)
        return false;
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash += (hash << 5) + (uint8_t)*at;
    uintptr_t buckets = module->gnu_hash + sizeof head + head.filter_words * sizeof(uint64_t);
    uint32_t index = word_at(space, buckets, hash % head.buckets);
    for (size_t left = index ? MOST_ENTRIES : 0; left; left--, index++) {
        uint32_t link = word_at(space, buckets, (size_t)head.buckets + index - head.first_hashed);
        if ((link | 1) == (hash | 1) && is_definition(space, module, index, name, symbol))
            return true;
        if (link & 1)
            break;
    }
    return false;
}

static bool find_by_old_hash(const struct swvi_space *space, const struct swvi_far_module *module,
                             const char *name, Elf64_Sym *symbol)
{
    uint32_t hash = 0, buckets = word_at(space, module->old_hash, 0);
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (uint8_t)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint32_t index = buckets ? word_at(space, module->old_hash, 2 + hash % buckets) : 0;
    for (size_t left = MOST_ENTRIES; index && left; left--) {
        if (is_definition(space, module, index, name, symbol))
            return true;
        index = word_at(space, module->old_hash, 2 + (size_t)buckets + index);
    }
    return false;
}

uintptr_t swvi_space_symbol(const struct swvi_space *space, const struct swvi_far_module *module,
                            const char *name, size_t *size)
{
    Elf64_Sym symbol;
    if (module->gnu_hash ? !find_by_gnu_hash(space, module, name, &symbol)
                         : !module->old_hash || !find_by_old_hash(space, module, name, &symbol))
        return 0;
    if (size)
        *size = symbol.st_size;
    return module->bias + symbol.st_value;
}

/* The records follow their index, or else come just before it. */
static void copy_unwind_data(const struct swvi_space *space, struct swvi_far_module *module)
{
    uint8_t head[16];
    struct swvi_section section = {head, sizeof head, .address = module->unwind_header};
    struct swvi_eh_header header = {0};
    if (!module->unwind_segment_end || !swvi_space_read(space, section.address, head, sizeof head))
        return;
    swvi_eh_header_read(&section, 0, &header);
    if (header.eh_frame && header.eh_frame < section.address)
        section.address = header.eh_frame;
    section.size = module->unwind_segment_end - section.address;
    uint8_t *copy = section.size <= MOST_UNWIND_BYTES ? malloc(section.size) : NULL;
    module->unwind.data = section.data = copy;
    if (copy && swvi_space_read(space, section.address, copy, section.size) &&
        swvi_eh_header_read(&section, module->unwind_header - section.address, &header) == 0) {
        module->unwind = section;
        module->index = header;
    }
}

bool swvi_space_function(const struct swvi_space *space, struct swvi_far_module *module,
                         uintptr_t address, struct swvi_fde *fde)
{
    if (!module->has_copied)
        copy_unwind_data(space, module);
    module->has_copied = true;
    uintptr_t start;
    uintptr_t record =
        module->index.count ? swvi_eh_header_search(&module->index, address, &start) : 0;
    return record && swvi_eh_read_fde(&module->unwind, record - module->unwind.address, fde) == 0 &&
           address - fde->start < fde->length;
}
