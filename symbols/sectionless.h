/*
 * A binary with no section headers, as sstrip leaves it. Its program headers and its dynamic
 * section still tell where most things are. From those we make the missing headers, so that every
 * reader of sections can stay as it is.
 */
#ifndef SWV_SYMBOLS_SECTIONLESS_H
#define SWV_SYMBOLS_SECTIONLESS_H

#include "symbols/image.h"

/* Replaces such an image by a copy in memory that has sections. Any other stays as it is. */
void swvi_sectionless_mend(struct image *image);

#endif
