/* Reading .eh_frame. Signal-safe, and no input makes it read outside the bytes that it is given. */
#ifndef SWV_CFI_EH_FRAME_H
#define SWV_CFI_EH_FRAME_H

#include "cfi/rule.h"

/* Readable bytes that hold unwind data: a module's segment, or a copy of a JIT's section. */
struct swvi_section {
    const uint8_t *data;
    size_t size;
    uintptr_t address; /* where data[0] stood when its pc-relative pointers were written */
};

/* An FDE and what it needs of its CIE. Positions are offsets into the section. */
struct swvi_fde {
    uintptr_t start, length; /* the code that it describes */
    size_t program, program_end;
    size_t cie_program, cie_program_end;
    uint32_t code_align;
    int32_t data_align;
    uint8_t pointer_encoding;
    uint8_t ra_column;
    bool signal;
};

/*
 * Reads the first FDE at or after *offset, and moves *offset past it. Returns 1, 0 at the
 * terminator or the end of the section, or -EBADMSG.
 */
int swvi_eh_next_fde(const struct swvi_section *section, size_t *offset, struct swvi_fde *fde);

/*
 * Runs the FDE's program up to pc. The rule points into the section. With pc at the FDE's last
 * byte, this checks all of the program that can take effect. Returns 0 or -EBADMSG.
 */
int swvi_eh_rule(const struct swvi_section *section, const struct swvi_fde *fde, uintptr_t pc,
                 struct swvi_rule *rule);

/*
 * Searches the .eh_frame_hdr at offset `header` for the last FDE that starts at or before pc,
 * which may end before pc. Returns 0, -ENOENT or -EBADMSG.
 */
int swvi_eh_search(const struct swvi_section *section, size_t header, uintptr_t pc,
                   struct swvi_fde *fde);

#endif
