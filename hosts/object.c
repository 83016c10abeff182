/* Not by dlsym: that needs a handle, and asking for one can run an object's constructors early. */
#include "hosts/object.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/notes.h"
#include "hosts/fingerprint.h"

struct swvi_object swvi_object_of(const struct dl_phdr_info *info)
{
    return (struct swvi_object){.bias = info->dlpi_addr,
                                .path = info->dlpi_name,
                                .headers = info->dlpi_phdr,
                                .header_count = info->dlpi_phnum};
}

static bool holds(const struct swvi_object *object, uintptr_t address, size_t length)
{
    return swvi_segment_find(object->headers, object->header_count, address - object->bias, length);
}

struct query {
    uintptr_t address;
    struct swvi_object *object;
};

static int match_address(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size;
    struct query *query = user;
    *query->object = swvi_object_of(info);
    return holds(query->object, query->address, 1);
}

bool swvi_object_at(uintptr_t address, struct swvi_object *object)
{
    return dl_iterate_phdr(match_address, &(struct query){address, object});
}

static const void *dynamic_table(const struct swvi_object *object, Elf64_Sxword tag)
{
    for (size_t i = 0; i < object->header_count; i++) {
        const Elf64_Phdr *header = &object->headers[i];
        if (header->p_type != PT_DYNAMIC)
            continue;
        /* The loader adds the bias in place, unless the segment is read-only. */
        uintptr_t bias = header->p_flags & PF_W ? 0 : object->bias;
        for (const Elf64_Dyn *entry = (const void *)(object->bias + header->p_vaddr);
             entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag && holds(object, bias + entry->d_un.d_ptr, 1))
                return (const void *)(bias + entry->d_un.d_ptr);
    }
    return NULL;
}

/* The symbols that a name's hash leads to. Returns the first, and sets the end. */
static uint32_t gnu_hash_chain(const uint32_t *table, const char *name, uint32_t *end)
{
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (uint8_t)*name;
    const uint32_t *buckets = table + 4 + 2 * (size_t)table[2], *chain = buckets + table[0];
    uint32_t first = *end = table[0] ? buckets[hash % table[0]] : 0;
    if (first && first >= table[1])
        while (!(chain[(*end)++ - table[1]] & 1)) {
        }
    return first;
}

const Elf64_Sym *swvi_object_export(const struct swvi_object *object, const char *name)
{
    const Elf64_Sym *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    const uint32_t *gnu = dynamic_table(object, DT_GNU_HASH), *old = dynamic_table(object, DT_HASH);
    uint32_t end = old ? old[1] : 0, index = gnu ? gnu_hash_chain(gnu, name, &end) : 0;
    for (; symbols && names && index < end; index++)
        if (symbols[index].st_value && strcmp(names + symbols[index].st_name, name) == 0)
            return &symbols[index];
    return NULL;
}

static bool is_function(const Elf64_Sym *symbol)
{
    return symbol && symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
}

void *swvi_object_find(const struct swvi_object *object, const char *name)
{
    const Elf64_Sym *symbol = swvi_object_export(object, name);
    size_t size = strlen(name) + 1;
    for (size_t i = 0; !is_function(symbol) && i < object->symbol_count; i++) {
        const Elf64_Sym *other = &object->symbols[i];
        if (is_function(other) && other->st_name + size <= object->names_size &&
            memcmp(object->names + other->st_name, name, size) == 0)
            symbol = other;
    }
    return is_function(symbol) && holds(object, object->bias + symbol->st_value, 1)
               ? (void *)(object->bias + symbol->st_value)
               : NULL;
}

static void *find_in_object(const struct swvi_image *image, const char *name)
{
    return swvi_object_find(image->source, name);
}

struct swvi_image swvi_object_image(const struct swvi_object *object)
{
    struct swvi_image image = {object->bias, UINTPTR_MAX, 0, find_in_object, object};
    for (size_t i = 0; i < object->header_count; i++) {
        const Elf64_Phdr *header = &object->headers[i];
        uintptr_t start = object->bias + header->p_vaddr;
        if (header->p_type == PT_LOAD && start < image.start)
            image.start = start;
        if (header->p_type == PT_LOAD && start + header->p_memsz > image.end)
            image.end = start + header->p_memsz;
    }
    return image;
}

static const void *file_part(const struct swvi_object *object, uint64_t offset, uint64_t size)
{
    return offset <= object->file_size && size <= object->file_size - offset
               ? (const char *)object->file + offset
               : NULL;
}

static void find_symbol_table(struct swvi_object *object)
{
    const Elf64_Ehdr *file = file_part(object, 0, sizeof *file);
    const Elf64_Shdr *sections =
        file ? file_part(object, file->e_shoff, file->e_shnum * sizeof *sections) : NULL;
    for (size_t i = 0; sections && i < file->e_shnum; i++) {
        if (sections[i].sh_type != SHT_SYMTAB || sections[i].sh_link >= file->e_shnum)
            continue;
        const Elf64_Shdr *names = &sections[sections[i].sh_link];
        object->symbols = file_part(object, sections[i].sh_offset, sections[i].sh_size);
        object->names = file_part(object, names->sh_offset, names->sh_size);
        object->names_size = names->sh_size;
        if (object->symbols && object->names)
            object->symbol_count = sections[i].sh_size / sizeof(Elf64_Sym);
    }
}

void swvi_object_open_symbols(struct swvi_object *executable)
{
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    struct stat status;
    void *file = fstat(fd, &status) == 0
                     ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                     : MAP_FAILED;
    close(fd);
    if (file == MAP_FAILED)
        return;
    executable->file = file;
    executable->file_size = (size_t)status.st_size;
    find_symbol_table(executable);
}

void swvi_object_close_symbols(struct swvi_object *executable)
{
    if (executable->file)
        munmap(executable->file, executable->file_size);
    executable->file = NULL;
    executable->symbol_count = 0;
}

void swvi_fingerprint_take(const struct swvi_image *image, struct swvi_fingerprint *fingerprint)
{
    struct swvi_object object;
    uintptr_t code = (uintptr_t)image->find(image, "lua_newstate");
    *fingerprint = (struct swvi_fingerprint){0};
    if (!swvi_object_at(code, &object) || (uintptr_t)object.headers == getauxval(AT_PHDR))
        return;
    size_t length;
    const uint8_t *bytes = swvi_note_find(object.headers, object.header_count, object.bias, "GNU",
                                          NT_GNU_BUILD_ID, &length);
    if (!bytes || !length) {
        /* Past the first instructions, where a debugger may put a breakpoint. */
        bytes = (const uint8_t *)code + sizeof fingerprint->bytes;
        length = sizeof fingerprint->bytes;
    }
    fingerprint->offset = (uintptr_t)bytes - object.bias;
    fingerprint->length = length < sizeof fingerprint->bytes ? length : sizeof fingerprint->bytes;
    memcpy(fingerprint->bytes, bytes, fingerprint->length);
}
