/* Writing .eh_frame for other tools. */
#ifndef SWV_CFI_WRITE_H
#define SWV_CFI_WRITE_H

#include "cfi/eh_frame.h"

/*
 * A buffer being written. If `data` is NULL, bytes are only counted, so a writer runs twice: once
 * to learn the size, and once to fill the buffer.
 */
struct swvi_byte_sink {
    uint8_t *data;
    size_t size;
    /*
     * If 0, pointers are absolute, so the bytes may move. Otherwise they are relative, as if the
     * bytes lay here, within 2 GiB of the code; personality routines are then left out.
     */
    uintptr_t address;
};

/* bytes may be NULL, for zeros. */
void swvi_put(struct swvi_byte_sink *out, const void *bytes, size_t length);

/* Each writes a CIE and an FDE, and returns the FDE's offset. Four zero bytes end a section. */

/* From valid rows, of which there is at least one. The FDE begins where the first row does. */
size_t swvi_eh_write_rows(struct swvi_byte_sink *out, uintptr_t start, size_t length,
                          const swv_layout_row *rows, size_t count);

/* From an FDE that was read from the section. It keeps its personality routine and its LSDA. */
size_t swvi_eh_write_copy(struct swvi_byte_sink *out, const struct swvi_section *section,
                          const struct swvi_fde *fde);

#endif
