#include "symbols/linkage.h"

#include <stdlib.h>
#include <string.h>

#include "symbols/branch.h"

static uint64_t hash_name(const char *name)
{
    return swvi_hash_bytes(0, name, strlen(name));
}

void swvi_exports_read(struct pool *pool, struct linkage *linkage, const struct image *image)
{
    GElf_Shdr header;
    Elf_Scn *section = swvi_image_section(image, ".dynsym", &header);
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym entry;
    for (int i = 0; section && gelf_getsym(data, i, &entry); i++) {
        const char *name = elf_strptr(image->elf, header.sh_link, entry.st_name);
        bool is_ifunc = GELF_ST_TYPE(entry.st_info) == STT_GNU_IFUNC;
        if (name && entry.st_shndx != SHN_UNDEF && GELF_ST_BIND(entry.st_info) != STB_LOCAL)
            (void)PUSH(pool, linkage->exports,
                       (struct export){hash_name(name), name, entry.st_value, is_ifunc});
    }
    swvi_sort_by_key(linkage->exports.items, linkage->exports.count, sizeof(struct export));
}

const struct export *swvi_exports_next(const struct linkage *linkage, const char *name,
                                       const struct export *previous)
{
    const struct export *all = linkage->exports.items;
    size_t count = linkage->exports.count;
    uint64_t hash = hash_name(name);
    size_t i =
        previous ? (size_t)(previous - all) + 1 : swvi_count_below(all, count, sizeof *all, hash);
    for (; i < count && all[i].hash == hash; i++)
        if (strcmp(all[i].name, name) == 0)
            return &all[i];
    return NULL;
}

static void read_slots(struct pool *pool, struct linkage *linkage, Elf *elf, Elf_Scn *section,
                       const GElf_Shdr *header)
{
    Elf_Scn *table = elf_getscn(elf, header->sh_link);
    Elf_Data *data = elf_getdata(section, NULL), *symbols = elf_getdata(table, NULL);
    GElf_Shdr table_header;
    if (!gelf_getshdr(table, &table_header))
        return;
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
        enum slot_kind kind = swvi_slot_kind(GELF_R_TYPE(relocation.r_info));
        struct import import = {0};
        GElf_Sym entry;
        if (kind == SLOT_IFUNC)
            import.resolver = (uint64_t)relocation.r_addend;
        /* The slot of a variable holds the address of data, so it is never a call's target. */
        if (kind == SLOT_SYMBOL &&
            gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &entry) &&
            GELF_ST_TYPE(entry.st_info) != STT_OBJECT)
            import.name = elf_strptr(elf, table_header.sh_link, entry.st_name);
        if ((import.name || import.resolver) &&
            !swvi_table_get(&linkage->slots, relocation.r_offset, 0))
            swvi_table_put(pool, &linkage->slots, relocation.r_offset, 0,
                           swvi_pool_copy(pool, &import, sizeof import));
    }
}

/* Among aliases, picks the last in the alphabet: strchr, not index; memcmp, not bcmp. */
static const char *ifunc_name(const struct linkage *linkage, uint64_t resolver)
{
    const char *best = NULL;
    for (size_t i = 0; i < linkage->exports.count; i++) {
        const struct export *export = &linkage->exports.items[i];
        if (export->is_ifunc && export->address == resolver && export->name[0] != '_' &&
            (!best || strcmp(export->name, best) > 0))
            best = export->name;
    }
    return best;
}

static void read_stubs(struct pool *pool, struct linkage *linkage, const struct image *image,
                       const char *section_name, struct symtab *symtab)
{
    GElf_Shdr header;
    Elf_Scn *section = swvi_image_section(image, section_name, &header);
    Elf_Data *data = elf_getdata(section, NULL);
    if (!section || !data || !data->d_buf)
        return;
    (void)PUSH(pool, linkage->plt,
               (struct span){.start = header.sh_addr, .end = header.sh_addr + data->d_size});
    for (size_t at = 0; at < data->d_size;) {
        uint64_t slot, address = header.sh_addr + at;
        size_t size =
            swvi_stub_decode((const uint8_t *)data->d_buf + at, data->d_size - at, address, &slot);
        struct import *import = size ? swvi_table_get(&linkage->slots, slot, 0) : NULL;
        at += import ? size : STUB_ALIGNMENT;
        if (!import || swvi_table_get(&linkage->stubs, address, 0))
            continue;
        swvi_table_put(pool, &linkage->stubs, address, 0, import);
        const char *name = import->name ? import->name : ifunc_name(linkage, import->resolver);
        if (name)
            swvi_symtab_add(pool, symtab, &(struct symbol){address, size, name, .is_stub = true});
    }
}

void swvi_imports_read(struct pool *pool, struct linkage *linkage, const struct image *image,
                       struct symtab *symtab)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
            (header.sh_flags & SHF_ALLOC))
            read_slots(pool, linkage, image->elf, section, &header);
    }
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t i = 0; i < ARRAY_LENGTH(sections); i++)
        read_stubs(pool, linkage, image, sections[i], symtab);
    swvi_spans_index(&linkage->plt);
}

void swvi_linkage_free(struct linkage *linkage)
{
    free(linkage->exports.items);
    free(linkage->plt.items);
    swvi_table_free(&linkage->slots);
    swvi_table_free(&linkage->stubs);
    *linkage = (struct linkage){0};
}
