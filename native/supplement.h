/*
 * A module's supplement: the unwind data that its own .eh_frame_hdr does not lead to. The files in
 * indexing/ gather it outside any handler. Readers must be inside the registry's guard.
 */
#ifndef SWV_NATIVE_SUPPLEMENT_H
#define SWV_NATIVE_SUPPLEMENT_H

#include <stdatomic.h>

#include "cfi/index.h"

struct swvi_supplement {
    _Atomic(struct swvi_supplement *) next;
    uint64_t module_id;
    struct swvi_fde_index eh_frame;    /* over the module's memory */
    struct swvi_fde_index debug_frame; /* over a copy from malloc */
    /*
     * The module has no build ID and can be unloaded, so a rebuilt one may come to have its id. An
     * entry of debug_frame then counts only while the code has its code_hash.
     */
    bool checks_code;
};

/* Few modules have one, and only a look-up that has found nothing else comes here. */
extern _Atomic(struct swvi_supplement *) swvi_supplements;

/*
 * Replaces *section and *fde if the module's supplement has an FDE that covers pc, or else one that
 * starts nearer before it. `found` says whether they held one, and the result whether they do now.
 * Signal-safe.
 */
bool swvi_supplement_search(uint64_t module_id, uintptr_t pc, bool found,
                            struct swvi_section *section, struct swvi_fde *fde);

uint32_t swvi_supplement_hash_code(const struct swvi_fde_index *index,
                                   const struct swvi_fde_entry *entry);

#endif
