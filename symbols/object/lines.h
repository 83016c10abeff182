/* Turning an object's symbols and DWARF into the names, lines and inlined calls of swv_code_desc.
 */
#ifndef SWV_SYMBOLS_OBJECT_LINES_H
#define SWV_SYMBOLS_OBJECT_LINES_H

#include <stackweave/code.h>

#include "symbols/file.h"

struct object_lines {
    struct file *file;
    address_list changes; /* sorted */
    /* Of the function that was described last. */
    VECTOR(swv_code_line) lines;
    VECTOR(swv_code_inline) inlined;
    struct table calls; /* gives each of `inlined` its number */
};

/* If memory runs out, these set `exhausted` in the pool of the file's resolver. */
void swvi_object_lines_open(struct object_lines *reader, struct file *file);

/* Describes the code in desc's range. The tables last until the next call. */
void swvi_object_describe(struct object_lines *reader, swv_code_desc *desc);

void swvi_object_lines_close(struct object_lines *reader);

#endif
