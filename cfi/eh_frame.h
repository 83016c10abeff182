/*
 * Reading .eh_frame, and its elder form .debug_frame. Signal-safe, and no input makes it read
 * outside the bytes that it is given.
 */
#ifndef SWV_CFI_EH_FRAME_H
#define SWV_CFI_EH_FRAME_H

#include "cfi/bytes.h"
#include "cfi/rule.h"

/* Readable bytes that hold unwind data: a module's segment, or a copy of a JIT's section. */
struct swvi_section {
    const uint8_t *data;
    size_t size;
    uintptr_t address;   /* where data[0] stood when its pc-relative pointers were written */
    bool is_debug_frame; /* it has the addresses of its file, and `address` is the module's bias */
    bool has_our_index;  /* so other unwinders may not find it */
};

/* Reads an address of code from the section. */
static inline uintptr_t swvi_eh_code_address(const struct swvi_section *section,
                                             struct bytes *bytes, uint8_t encoding)
{
    return section->is_debug_frame ? section->address + bytes_formatted(bytes, encoding)
                                   : bytes_pointer(bytes, encoding, section->address);
}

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

/* Reads the FDE at exactly this offset. Returns 0, or -EBADMSG if there is none. */
int swvi_eh_read_fde(const struct swvi_section *section, size_t offset, struct swvi_fde *fde);

/* Where the next record begins; 0 if there is no whole record at offset. */
size_t swvi_eh_record_end(const struct swvi_section *section, size_t offset);

/*
 * Runs the FDE's program up to pc. The rule points into the section. With pc at the FDE's last
 * byte, this checks all of the program that can take effect. Returns 0 or -EBADMSG.
 */
int swvi_eh_rule(const struct swvi_section *section, const struct swvi_fde *fde, uintptr_t pc,
                 struct swvi_rule *rule);

/* What an .eh_frame_hdr says. */
struct swvi_eh_header {
    uintptr_t address, eh_frame; /* the second is 0 if it is not given */
    const uint8_t *table;
    size_t count; /* 0 if there is no table, or none in the usual encoding */
};

/* Reads the .eh_frame_hdr at this offset. Returns 0 or -EBADMSG. */
int swvi_eh_header_read(const struct swvi_section *section, size_t offset,
                        struct swvi_eh_header *header);

/*
 * Searches the table for the last FDE that starts at or before pc, which may end before pc. Returns
 * the FDE's address, or 0. *start is where the table says that its code begins.
 */
uintptr_t swvi_eh_header_search(const struct swvi_eh_header *header, uintptr_t pc,
                                uintptr_t *start);

#endif
