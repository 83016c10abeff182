#include "base/dynamic.h"

#include <string.h>

#include "base/notes.h"

struct swvi_dynamic swvi_dynamic_of(const Elf64_Phdr *headers, size_t count, uintptr_t bias)
{
    struct swvi_dynamic dynamic = {NULL, headers, count, bias};
    for (const Elf64_Phdr *header = headers; header < headers + count; header++)
        if (header->p_type == PT_DYNAMIC &&
            swvi_segment_find(headers, count, header->p_vaddr, sizeof *dynamic.entries))
            dynamic.entries = (const Elf64_Dyn *)(bias + header->p_vaddr);
    return dynamic;
}

const Elf64_Dyn *swvi_dynamic_next(const struct swvi_dynamic *dynamic, Elf64_Sxword tag,
                                   const Elf64_Dyn *previous)
{
    const Elf64_Dyn *entry = previous ? previous + 1 : dynamic->entries;
    for (; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry;
    return NULL;
}

uint64_t swvi_dynamic_value(const struct swvi_dynamic *dynamic, Elf64_Sxword tag)
{
    const Elf64_Dyn *entry = swvi_dynamic_next(dynamic, tag, NULL);
    return entry ? entry->d_un.d_val : 0;
}

/*
 * The loader adds the bias to these entries in place, but not in a read-only section such as the
 * vDSO's, and nothing has added it in a file that was only mapped. So both readings are tried.
 */
const void *swvi_dynamic_table(const struct swvi_dynamic *dynamic, Elf64_Sxword tag)
{
    uintptr_t value = swvi_dynamic_value(dynamic, tag);
    if (!value)
        return NULL;
    if (swvi_segment_find(dynamic->headers, dynamic->header_count, value - dynamic->bias, 1))
        return (const void *)value;
    if (swvi_segment_find(dynamic->headers, dynamic->header_count, value, 1))
        return (const void *)(value + dynamic->bias);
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

const Elf64_Sym *swvi_dynamic_symbol(const struct swvi_dynamic *dynamic, const char *name)
{
    const Elf64_Sym *symbols = swvi_dynamic_table(dynamic, DT_SYMTAB);
    const char *names = swvi_dynamic_table(dynamic, DT_STRTAB);
    const uint32_t *gnu = swvi_dynamic_table(dynamic, DT_GNU_HASH);
    const uint32_t *old = gnu ? NULL : swvi_dynamic_table(dynamic, DT_HASH);
    uint32_t end = old ? old[1] : 0, index = gnu ? gnu_hash_chain(gnu, name, &end) : 0;
    for (; symbols && names && index < end; index++)
        if (symbols[index].st_value && strcmp(names + symbols[index].st_name, name) == 0)
            return &symbols[index];
    return NULL;
}

size_t swvi_dynamic_symbol_count(const struct swvi_dynamic *dynamic)
{
    const uint32_t *gnu = swvi_dynamic_table(dynamic, DT_GNU_HASH);
    const uint32_t *old = swvi_dynamic_table(dynamic, DT_HASH);
    if (!gnu)
        return old ? old[1] : 0;
    /* The symbols end with the chain that begins last. */
    const uint32_t *buckets = gnu + 4 + 2 * (size_t)gnu[2], *chain = buckets + gnu[0];
    uint32_t last = 0;
    for (const uint32_t *bucket = buckets; bucket < chain; bucket++)
        last = *bucket > last ? *bucket : last;
    if (last < gnu[1])
        return gnu[1];
    while (!(chain[last - gnu[1]] & 1))
        last++;
    return last + 1;
}

const char *swvi_dynamic_needed_version(const struct swvi_dynamic *dynamic, size_t symbol)
{
    const Elf64_Half *versions = swvi_dynamic_table(dynamic, DT_VERSYM);
    const char *names = swvi_dynamic_table(dynamic, DT_STRTAB);
    const char *library = versions && names ? swvi_dynamic_table(dynamic, DT_VERNEED) : NULL;
    for (uint64_t left = swvi_dynamic_value(dynamic, DT_VERNEEDNUM); library && left; left--) {
        const Elf64_Verneed *needs = (const void *)library;
        const char *version = library + needs->vn_aux;
        for (size_t i = 0; i < needs->vn_cnt; i++) {
            const Elf64_Vernaux *need = (const void *)version;
            if (need->vna_other == versions[symbol])
                return names + need->vna_name;
            version += need->vna_next;
        }
        library += needs->vn_next;
    }
    return NULL;
}
