/* The dynamic section of an ELF object in memory. */
#ifndef SWV_BASE_DYNAMIC_H
#define SWV_BASE_DYNAMIC_H

#include <elf.h>
#include <stddef.h>
#include <stdint.h>

struct swvi_dynamic {
    const Elf64_Dyn *entries; /* NULL if the object has no dynamic section */
    const Elf64_Phdr *headers;
    size_t header_count;
    uintptr_t bias;
};

struct swvi_dynamic swvi_dynamic_of(const Elf64_Phdr *headers, size_t count, uintptr_t bias);

/* The next entry with this tag after `previous`, or the first if that is NULL; or NULL. */
const Elf64_Dyn *swvi_dynamic_next(const struct swvi_dynamic *dynamic, Elf64_Sxword tag,
                                   const Elf64_Dyn *previous);

/* The value of the first entry with this tag, or 0. */
uint64_t swvi_dynamic_value(const struct swvi_dynamic *dynamic, Elf64_Sxword tag);

/* The table that the entry with this tag points to, or NULL. */
const void *swvi_dynamic_table(const struct swvi_dynamic *dynamic, Elf64_Sxword tag);

/* The dynamic symbol of this name, or NULL. It may be an undefined one that has an address. */
const Elf64_Sym *swvi_dynamic_symbol(const struct swvi_dynamic *dynamic, const char *name);

/* How many dynamic symbols there are, which only a hash table tells. */
size_t swvi_dynamic_symbol_count(const struct swvi_dynamic *dynamic);

/* The version that the symbol with this index is imported in, such as "GLIBC_2.34"; or NULL. */
const char *swvi_dynamic_needed_version(const struct swvi_dynamic *dynamic, size_t symbol);

#endif
