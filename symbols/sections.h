/*
 * Getting a file's debug sections ready for libdw. Left alone, it reads and inflates every one of
 * them as it opens the file, which is most of what naming a short recording costs.
 */
#ifndef SWV_SYMBOLS_SECTIONS_H
#define SWV_SYMBOLS_SECTIONS_H

#include "symbols/image.h"

/*
 * Hides the sections that naming never consults, and inflates the others into memory that the image
 * owns. A section that cannot be inflated stays as it is, for libdw to read or to reject.
 */
void swvi_sections_prepare(struct image *image);

#endif
