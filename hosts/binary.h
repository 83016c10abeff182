/*
 * An executable or a shared object, as a host is shown it. Its segments are in this process's
 * memory either way: loaded and ready to run, or only mapped from the file. In one that is only
 * mapped, nothing has been relocated or constructed, so pointers in its data are not to be trusted.
 */
#ifndef SWV_HOSTS_BINARY_H
#define SWV_HOSTS_BINARY_H

#include <link.h>

#include <stackweave/capture.h>

#include "base/dynamic.h"

/* A set of names, which knows them by a hash of their first four bytes alone. */
#define PREFIX_BITS 15

struct swvi_prefixes {
    bool is_filled;
    uint64_t bits[(1 << PREFIX_BITS) / 64];
};

static inline uint32_t swvi_prefix_hash(const char *name)
{
    uint32_t prefix = 0;
    for (unsigned i = 0; i < sizeof prefix && name[i]; i++)
        prefix |= (uint32_t)(uint8_t)name[i] << 8 * i;
    return prefix * 0x9e3779b1U >> (32 - PREFIX_BITS);
}

static inline void swvi_prefixes_add(struct swvi_prefixes *set, const char *name)
{
    uint32_t hash = swvi_prefix_hash(name);
    set->bits[hash / 64] |= (uint64_t)1 << hash % 64;
}

static inline bool swvi_prefixes_may_hold(const struct swvi_prefixes *set, const char *name)
{
    uint32_t hash = swvi_prefix_hash(name);
    return set->bits[hash / 64] >> hash % 64 & 1;
}

struct swvi_binary {
    swv_module module; /* its path is "" for this process's executable */
    bool runnable;     /* its functions may be called */

    /* The rest is for the functions below. */
    struct swvi_dynamic dynamic;
    struct swvi_binary_file {
        void *bytes; /* all of it, mapped; or NULL */
        size_t size;
        const Elf64_Sym *symbols; /* its full symbol table, if it has one */
        size_t symbol_count;
        const char *names;
        size_t names_size;
    } file;
    struct swvi_binary_file debug; /* its debug file, if that gave `file` its symbols */
    /* If not NULL, a search of the full table that fails fills this, and spares most later ones. */
    struct swvi_prefixes *prefixes;
    void *segments; /* what swvi_binary_map mapped, or NULL */
    size_t segments_size;
    /* If not NULL, this is asked first, for addresses that an embedder has given us. */
    void *(*find_given)(const void *given, const char *name);
    const void *given;
};

/* The address of a function or a variable that the binary itself defines, or NULL. */
void *swvi_binary_find(const struct swvi_binary *binary, const char *name);

/* The same among its exported symbols alone, which needs no search through a large table. */
void *swvi_binary_find_exported(const struct swvi_binary *binary, const char *name);

/* The same as swvi_binary_find, for a writable variable of a known size. It reads few of the names.
 */
void *swvi_binary_find_variable(const struct swvi_binary *binary, const char *name, size_t size);

typedef void swvi_symbol_fn(const char *name, const void *start, size_t size, void *user);

/*
 * Passes on all that it defines: from the full table if there is one, else what it exports. One
 * such pass costs about as much as one swvi_binary_find of a name that is not exported.
 */
void swvi_binary_each_symbol(const struct swvi_binary *binary, swvi_symbol_fn *each, void *user);

/* Whether these bytes are part of the binary and come from its file, and so can be read. */
bool swvi_binary_holds(const struct swvi_binary *binary, const void *bytes, size_t length);

/*
 * Where a pointer in the binary's data leads, whether or not that has been relocated. NULL unless
 * both are within the binary. It may search all the relocations, so it is for a few pointers.
 */
const void *swvi_binary_follow(const struct swvi_binary *binary, const void *pointer);

/* The slot of its global offset table through which it uses an exported variable, or NULL. */
const void *swvi_binary_find_slot(const struct swvi_binary *binary, const char *name);

/* Whether its constants hold these bytes. It may read all of them, which is slow in a large one. */
bool swvi_binary_has_constant(const struct swvi_binary *binary, const void *bytes, size_t length);

/* Hosts need none of the rest. */

/* One that the loader lists. It is not runnable, since another thread may yet unload it. */
struct swvi_binary swvi_binary_of(const struct dl_phdr_info *info);

/* The loaded one that holds an address. The caller sees to it that it stays loaded. */
bool swvi_binary_at(uintptr_t address, struct swvi_binary *binary);

/* The one behind a handle from dlopen. */
bool swvi_binary_of_handle(void *handle, struct swvi_binary *binary);

/* Adds the symbols that a loaded one does not export, if its file is still the same build. */
void swvi_binary_open_file(struct swvi_binary *binary);

/*
 * Maps a file's segments for reading, and runs nothing of it. A damaged file can make later calls
 * fault, so do this in a process made for the purpose. Returns false unless it is an ELF object.
 */
bool swvi_binary_map(const char *path, struct swvi_binary *binary);

/* After either of the last two: takes the symbols of its debug file, if there is one. */
void swvi_binary_open_debug_file(struct swvi_binary *binary);

/* Whether the file has a full symbol table, or a debug file that has one. */
bool swvi_file_has_symbols(const char *path);

/* Unmaps what these have mapped. */
void swvi_binary_close(struct swvi_binary *binary);

#endif
