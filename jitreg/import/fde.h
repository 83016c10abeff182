/* Taking one FDE out of another JIT's unwind data, which may be damaged or gone. Signal-safe. */
#ifndef SWV_JITREG_IMPORT_FDE_H
#define SWV_JITREG_IMPORT_FDE_H

#include "base/memory.h"
#include "cfi/eh_frame.h"

/* A copy of an FDE and its CIE, as a section of their own. */
struct swvi_lone_fde {
    struct swvi_section section;
    struct swvi_fde fde;
};

/* Where a record of .eh_frame lies in the host's memory. */
struct swvi_eh_record {
    uintptr_t address, size; /* with its length field */
    uintptr_t id_offset;     /* of the field after the length */
    uintptr_t cie;           /* the address of an FDE's CIE; 0 in a CIE */
};

/* What a section's pointers count from. */
struct swvi_eh_bases {
    uintptr_t shift; /* where the bytes were meant to stand, less where they do */
    uintptr_t text;  /* for pointers that are relative to the code's section */
};

/* False at the terminator, and where there is no record. */
bool swvi_eh_record_at(struct swvi_memory *memory, uintptr_t address,
                       struct swvi_eh_record *record);

/* The room that the copy of an FDE needs, or 0 if it has no CIE. */
size_t swvi_lone_fde_size(struct swvi_memory *memory, const struct swvi_eh_record *fde);

/* Copies an FDE into `bytes`, and reads its heading. False if it is damaged, or does not fit. */
bool swvi_lone_fde_copy(struct swvi_memory *memory, const struct swvi_eh_record *fde,
                        struct swvi_eh_bases bases, uint8_t *bytes, size_t room,
                        struct swvi_lone_fde *lone);

#endif
