#include "native/module.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/notes.h"
#include "base/object.h"
#include "jitreg/lookup.h"
#include "native/calls.h"
#include "native/supplement.h"

struct swvi_module swvi_startup_modules[MAX_STARTUP_MODULES];
_Atomic size_t swvi_startup_count;
size_t swvi_link_map_headers;

void swvi_module_describe(struct swvi_module *module, const Elf64_Phdr *headers, size_t count,
                          uintptr_t bias, const char *path)
{
    *module = (struct swvi_module){.headers = headers, .header_count = (uint16_t)count};
    swvi_object_describe(&module->info, headers, count, bias, path);
}

const struct swvi_module *swvi_module_permanent(uintptr_t address)
{
    size_t count = atomic_load_explicit(&swvi_startup_count, memory_order_acquire);
    const struct swvi_module *first = swvi_startup_modules;
    if (!count)
        return NULL;
    for (size_t half; (half = count / 2); count -= half)
        first += first[half].info.start <= address ? half : 0;
    return swvi_module_holds(first, address) ? first : NULL;
}

/* Whether this is an ELF header whose program headers lie in the same page. */
static bool is_plain_header(const Elf64_Ehdr *elf)
{
    return memcmp(elf->e_ident, ELFMAG, SELFMAG) == 0 && elf->e_phoff <= PROBE_UNIT &&
           elf->e_phnum <= (PROBE_UNIT - elf->e_phoff) / sizeof(Elf64_Phdr);
}

/*
 * _dl_find_object gives a library's range from its ELF header on. For the main program it gives
 * only one segment, so those headers come from the auxiliary vector. Headers that a tool has moved
 * out of the first page may not be mapped at all, and then only the loader has a copy.
 */
static const Elf64_Phdr *program_headers(const struct dl_find_object *object, size_t *count)
{
    const struct link_map *map = object->dlfo_link_map;
    if (!map->l_prev && !map->l_name[0]) {
        *count = getauxval(AT_PHNUM);
        return (const Elf64_Phdr *)getauxval(AT_PHDR);
    }
    const Elf64_Ehdr *elf = object->dlfo_map_start;
    if (is_plain_header(elf)) {
        *count = elf->e_phnum;
        return (const Elf64_Phdr *)((const char *)elf + elf->e_phoff);
    }
    if (!swvi_link_map_headers)
        return NULL;
    const struct swvi_loader_headers *kept = (void *)((uintptr_t)map + swvi_link_map_headers);
    *count = kept->count;
    return kept->headers;
}

static NOINLINE bool has_elf_header(const struct dl_find_object *object)
{
    struct swvi_memory memory = {0};
    char magic[SELFMAG];
    return swvi_read_wild(&memory, magic, (uintptr_t)object->dlfo_map_start, sizeof magic) &&
           !memcmp(magic, ELFMAG, sizeof magic);
}

/*
 * dlclose unmaps a library before _dl_find_object stops reporting it, and meanwhile a JIT may map
 * code at that address. A frame can be in such code only while the loader's state is RT_DELETE, so
 * in that state the ELF header is checked before the answer is believed.
 */
static ALWAYS_INLINE bool find_object(uintptr_t address, struct dl_find_object *object)
{
    if (__atomic_load_n(&_r_debug.r_state, __ATOMIC_ACQUIRE) == RT_DELETE &&
        (_dl_find_object((void *)address, object) != 0 || !has_elf_header(object)))
        return false;
    return _dl_find_object((void *)address, object) == 0 && object->dlfo_link_map;
}

/*
 * Where libraries keep their build IDs, so that a walk need not search their headers. A hint is an
 * address in a library's first page, with the ID's size in the top byte. The bytes are read anew
 * each time, so a hint that has outlived its library cannot give that library's id.
 */
#define HINT_BITS 8
#define HINT_SIZE_SHIFT 56

static _Atomic uint64_t *hint_of(uintptr_t start)
{
    static _Atomic uint64_t hints[1 << HINT_BITS];
    return &hints[start * 0x9e3779b97f4a7c15U >> (64 - HINT_BITS)];
}

static bool in_first_page(uintptr_t start, uintptr_t address, size_t size)
{
    return size && size <= UINT8_MAX && address - start <= PROBE_UNIT - size;
}

static void leave_hint(uintptr_t start, const swv_module *info)
{
    uintptr_t at = (uintptr_t)info->build_id;
    uint64_t hint = info->start == start && in_first_page(start, at, info->build_id_size)
                        ? at | (uint64_t)info->build_id_size << HINT_SIZE_SHIFT
                        : 0;
    if (atomic_load_explicit(hint_of(start), memory_order_relaxed) != hint)
        atomic_store_explicit(hint_of(start), hint, memory_order_relaxed);
}

static bool describe_object(const struct dl_find_object *object, struct swvi_module *module)
{
    size_t count;
    const Elf64_Phdr *headers = program_headers(object, &count);
    if (!headers)
        return false;
    swvi_module_describe(module, headers, count, object->dlfo_link_map->l_addr,
                         object->dlfo_link_map->l_name);
    leave_hint((uintptr_t)object->dlfo_map_start, &module->info);
    return true;
}

const struct swvi_module *swvi_module_find(uintptr_t address, struct swvi_module *scratch)
{
    const struct swvi_module *permanent = swvi_module_permanent(address);
    if (permanent)
        return permanent;
    struct dl_find_object object;
    bool found = find_object(address, &object) && describe_object(&object, scratch);
    return found && swvi_module_holds(scratch, address) ? scratch : NULL;
}

static NOINLINE uint64_t id_without_hint(const struct dl_find_object *object, uintptr_t address)
{
    struct swvi_module module;
    return !swvi_module_permanent(address) && describe_object(object, &module) ? module.info.id : 0;
}

void swvi_library_find(uintptr_t address, struct swvi_library *library)
{
    struct dl_find_object object;
    if (!find_object(address, &object))
        return;
    uintptr_t start = (uintptr_t)object.dlfo_map_start;
    uint64_t hint = atomic_load_explicit(hint_of(start), memory_order_relaxed);
    uintptr_t at = hint & (((uint64_t)1 << HINT_SIZE_SHIFT) - 1);
    size_t size = hint >> HINT_SIZE_SHIFT;
    uint64_t id = in_first_page(start, at, size)
                      ? swvi_object_id_from_build(start, (const uint8_t *)at, size)
                      : id_without_hint(&object, address);
    if (id)
        *library = (struct swvi_library){start, (uintptr_t)object.dlfo_map_end - start, id};
}

bool swvi_module_text(const struct swvi_module *module, uintptr_t address, uintptr_t *start,
                      uintptr_t *end)
{
    const Elf64_Phdr *segment =
        swvi_segment_find(module->headers, module->header_count, address - module->info.bias, 1);
    if (!segment || !(segment->p_flags & PF_X))
        return false;
    *start = module->info.bias + segment->p_vaddr;
    *end = *start + segment->p_filesz;
    return true;
}

static enum swvi_place place_by_loader(struct swvi_memory *memory, const struct link_map *map,
                                       uintptr_t address)
{
    struct swvi_loader_headers kept;
    Elf64_Phdr header;
    uintptr_t bias;
    if (!swvi_link_map_headers ||
        !swvi_read_wild(memory, &kept, (uintptr_t)map + swvi_link_map_headers, sizeof kept) ||
        !swvi_read_wild(memory, &bias, (uintptr_t)&map->l_addr, sizeof bias) ||
        kept.count > PROBE_UNIT / sizeof header)
        return PLACE_NO_MODULE;
    for (size_t i = 0; i < kept.count; i++) {
        if (!swvi_read_wild(memory, &header, (uintptr_t)kept.headers + i * sizeof header,
                            sizeof header))
            return PLACE_NO_MODULE;
        if (swvi_segment_find(&header, 1, address - bias, 1))
            return header.p_flags & PF_X ? PLACE_CODE : PLACE_DATA;
    }
    return PLACE_DATA;
}

/* The library's first loaded segment begins with the ELF header. */
static enum swvi_place place_in_library(struct swvi_memory *memory,
                                        const struct dl_find_object *object, uintptr_t address)
{
    Elf64_Ehdr elf;
    Elf64_Phdr header;
    uintptr_t start = (uintptr_t)object->dlfo_map_start, bias = 0;
    if (!swvi_read_wild(memory, &elf, start, sizeof elf))
        return PLACE_NO_MODULE;
    if (!is_plain_header(&elf))
        return place_by_loader(memory, object->dlfo_link_map, address);
    for (size_t i = 0, loads = 0; i < elf.e_phnum; i++) {
        if (!swvi_read_wild(memory, &header, start + elf.e_phoff + i * sizeof header,
                            sizeof header))
            return PLACE_NO_MODULE;
        if (header.p_type == PT_LOAD && !loads++)
            bias = start - (header.p_vaddr - header.p_offset);
        if (swvi_segment_find(&header, 1, address - bias, 1))
            return header.p_flags & PF_X ? PLACE_CODE : PLACE_DATA;
    }
    return PLACE_DATA;
}

enum swvi_place swvi_module_place(struct swvi_memory *memory, uintptr_t address)
{
    uintptr_t start, end;
    const struct swvi_module *permanent = swvi_module_permanent(address);
    if (permanent)
        return swvi_module_text(permanent, address, &start, &end) ? PLACE_CODE : PLACE_DATA;
    struct dl_find_object object;
    if (_dl_find_object((void *)address, &object) != 0)
        return PLACE_NO_MODULE;
    return place_in_library(memory, &object, address);
}

bool swvi_module_segment(const struct swvi_module *module, uintptr_t address,
                         struct swvi_section *segment)
{
    const Elf64_Phdr *header =
        swvi_segment_find(module->headers, module->header_count, address - module->info.bias, 1);
    if (!header)
        return false;
    uintptr_t start = module->info.bias + header->p_vaddr;
    *segment = (struct swvi_section){
        .data = (const uint8_t *)start, .size = header->p_filesz, .address = start};
    return true;
}

/* A tool that removes .eh_frame_hdr leaves its program header behind, with no size. */
static ALWAYS_INLINE int read_eh_header(const struct swvi_module *module,
                                        struct swvi_section *segment, struct swvi_eh_header *header)
{
    const Elf64_Phdr *index = module->headers, *last = index + module->header_count;
    while (index < last && index->p_type != PT_GNU_EH_FRAME)
        index++;
    if (index == last || !index->p_memsz)
        return -ENOENT;
    uintptr_t address = module->info.bias + index->p_vaddr;
    if (!swvi_module_segment(module, address, segment))
        return -EBADMSG;
    return swvi_eh_header_read(segment, address - segment->address, header);
}

int swvi_module_eh_header(const struct swvi_module *module, struct swvi_eh_header *header)
{
    struct swvi_section segment;
    return read_eh_header(module, &segment, header);
}

/* .eh_frame is in another segment than its index if any of its parts was marked writable. */
static int search_own_index(const struct swvi_module *module, uintptr_t address,
                            struct swvi_section *section, struct swvi_fde *fde)
{
    struct swvi_eh_header header;
    int error = read_eh_header(module, section, &header);
    if (error)
        return error;
    uintptr_t start, record = swvi_eh_header_search(&header, address, &start);
    if (!record)
        return -ENOENT;
    if ((record - section->address >= section->size &&
         !swvi_module_segment(module, record, section)) ||
        swvi_eh_read_fde(section, record - section->address, fde) < 0 || fde->start != start)
        return -EBADMSG;
    return 0;
}

int swvi_module_fde(const struct swvi_module *module, uintptr_t address,
                    struct swvi_section *section, struct swvi_fde *fde)
{
    int error = search_own_index(module, address, section, fde);
    if (LIKELY(!error && address - fde->start < fde->length))
        return 0;
    bool found = swvi_supplement_search(module->info.id, address, !error, section, fde);
    return found && (error != -EBADMSG || address - fde->start < fde->length) ? 0 : error;
}

int swvi_function_range(uintptr_t address, uintptr_t *start, size_t *length)
{
    struct swvi_module scratch;
    struct swvi_section section;
    struct swvi_fde fde;
    if (!start || !length)
        return -EINVAL;
    const struct swvi_module *module = swvi_module_find(address, &scratch);
    struct swvi_read read;
    swvi_read_begin(&read);
    int error = module ? swvi_module_fde(module, address, &section, &fde) : -ENOENT;
    swvi_read_end(&read);
    if (error || address - fde.start >= fde.length)
        return -ENOENT;
    *start = fde.start;
    *length = fde.length;
    return 0;
}
