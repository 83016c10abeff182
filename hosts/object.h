/* A loaded ELF object, and the functions that it defines. */
#ifndef SWV_HOSTS_OBJECT_H
#define SWV_HOSTS_OBJECT_H

#include <link.h>

#include "hosts/backend.h"

struct swvi_object {
    uintptr_t bias;
    const char *path; /* "" for the executable */
    const Elf64_Phdr *headers;
    size_t header_count;
    /* The executable's full symbol table, while it is mapped. */
    const Elf64_Sym *symbols;
    size_t symbol_count;
    const char *names;
    size_t names_size;
    void *file;
    size_t file_size;
};

struct swvi_object swvi_object_of(const struct dl_phdr_info *info);

/* Finds the object that holds an address. */
bool swvi_object_at(uintptr_t address, struct swvi_object *object);

/* An image that finds the object's functions. It points to the object. */
struct swvi_image swvi_object_image(const struct swvi_object *object);

/* Its dynamic symbol of this name, or NULL. It may be an undefined one that has an address. */
const Elf64_Sym *swvi_object_export(const struct swvi_object *object, const char *name);

/* The address of a function that the object itself defines, or NULL. */
void *swvi_object_find(const struct swvi_object *object, const char *name);

/* Maps the executable's symbol table, if it has one, and unmaps it. */
void swvi_object_open_symbols(struct swvi_object *executable);
void swvi_object_close_symbols(struct swvi_object *executable);

#endif
