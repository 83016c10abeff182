/*
 * The unwind data that other JITs give to __register_frame and its kin. It has a set of its own,
 * which a walk asks only where nothing else describes a frame. So it cannot clash with code that a
 * host registers with us.
 */
#ifndef SWV_JITREG_IMPORT_FRAMES_H
#define SWV_JITREG_IMPORT_FRAMES_H

#include "jitreg/import/fde.h"
#include "jitreg/tree.h"

/* One block from malloc. Readers find it complete and constant. */
struct swvi_imported_function {
    struct swvi_range range;
    uintptr_t key;    /* of its registration */
    uintptr_t record; /* where its FDE was */
    struct swvi_lone_fde lone;
    uint8_t bytes[];
};

extern struct swvi_tree swvi_imported_tree;

/* Counts up before any function leaves the set. */
extern _Atomic uint64_t swvi_imports_dropped;

/* The function that holds address, or NULL. Inside a read or a write; signal-safe. */
static inline const struct swvi_imported_function *swvi_imported_find(uintptr_t address)
{
    return (const struct swvi_imported_function *)swvi_tree_find(&swvi_imported_tree, address);
}

enum swvi_frames_form {
    FRAMES_SECTION, /* records, up to a terminator */
    FRAMES_ONE_FDE, /* or a section, if the first record is a CIE */
    FRAMES_TABLE,   /* pointers to sections, up to a null one */
    FRAMES_NONE     /* nothing is copied, and only the taker is kept */
};

struct swvi_frames {
    uintptr_t begin; /* also the key by which they are withdrawn */
    enum swvi_frames_form form;
    uintptr_t text_base;
    uintptr_t taker; /* the caller's own note */
};

/*
 * Copies each sound FDE, in the place of any older ones for the same addresses. What is damaged or
 * finds no memory is passed over. Neither call does anything inside a read or a write.
 */
void swvi_import_frames(const struct swvi_frames *frames);

/* Returns the `taker` of what was imported under this key, or 0. */
uintptr_t swvi_withdraw_frames(uintptr_t begin);

#endif
