/* Ready-made layouts. */
#ifndef SWV_JITREG_SHAPE_H
#define SWV_JITREG_SHAPE_H

#include <stackweave/code.h>

/*
 * Gives a desc that has a shape the rows that it stands for; the caller frees *out, which is NULL
 * if it has none. Errors as for swv_code_register.
 */
int swvi_shape_expand(swv_code_desc *desc, swv_layout_row **out);

#endif
