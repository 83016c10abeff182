/*
 * One binary with its symbols and debug information, which are read on first use. Addresses are
 * those in the file, without the bias of any process.
 */
#ifndef SWV_SYMBOLS_FILE_H
#define SWV_SYMBOLS_FILE_H

#include "symbols/builtins.h"
#include "symbols/debug_info.h"
#include "symbols/linkage.h"
#include "symbols/resolver.h"

#define FILE_IS_LOST \
    "the file was deleted or replaced, or cannot be read, so its frames show as offsets"

/* All that is known of one address. */
struct location {
    uint64_t entry;         /* where its function is entered; 0 if unknown */
    struct scope *function; /* or NULL */
    bool in_plt;
    /* The address is in a part that the compiler moved out of its function, such as "f.cold". */
    bool is_cold;
    uint32_t level_count;
    struct level levels[]; /* innermost first; only the last can lack a name */
};

struct file {
    struct file *next;
    swv_resolver *resolver;
    const char *path;
    struct build_id build_id;
    struct image binary; /* closed if the binary is lost: a debug file may still be found */
    struct image debug, shared_debug, mini_debug;
    const char *debug_path;
    bool linkage_read, loaded, has_symtab;
    bool is_vdso;

    struct linkage linkage;
    struct symtab symtab;
    struct debug_info debug_info;
    Dwarf *shared_dwarf;
    Dwarf_CFI *cfi;
    span_list code;
    VECTOR(uint64_t) starts; /* of the entries in .eh_frame, sorted */

    struct table locations;
    struct table exits; /* the cache of exits.c, by a function's entry */
    /* The caches of merged.c: by a symbol and a function, and by a unit and a name. */
    struct table merged, codeless;
    struct builtins *builtins;
    struct jumpers *jumpers; /* of pieces.c, by the entry of .eh_frame */
    bool jumpers_sought;
    level_list scratch;
};

/* Whether another file may keep a descriptor open. If not, the file is read into memory. */
bool swvi_descriptors_to_spare(const swv_resolver *resolver);

/* Finds or adds the file for an open image, and takes the image over. NULL if memory ran out. */
struct file *swvi_file_for_image(swv_resolver *resolver, struct image *image, const char *path);

/*
 * For a binary that cannot be opened: a file seen before with that build ID, or else a new file
 * that has no image.
 */
struct file *swvi_file_for_build_id(swv_resolver *resolver, struct build_id id, const char *path);

void swvi_file_close(struct file *file);

/* Reads the exports alone, which is cheap. */
const struct linkage *swvi_file_exports(struct file *file);
void swvi_file_load(struct file *file);

/* NULL if memory ran out. */
const struct location *swvi_file_lookup(struct file *file, uint64_t address);

/* Whether a symbol or an entry in .eh_frame begins exactly at the address. */
bool swvi_file_starts_function(struct file *file, uint64_t address);

/* Whether no entry in .eh_frame begins between two addresses. */
bool swvi_file_same_unwind_entry(const struct file *file, uint64_t a, uint64_t b);

/*
 * Whether the code at the address starts with its stack frame already set up, which marks a
 * fragment of a function and not its entry. Also true if the address has no unwind data.
 */
bool swvi_file_starts_fragment(struct file *file, uint64_t address);

#endif
