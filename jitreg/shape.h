/* Ready-made layouts. */
#ifndef SWV_JITREG_SHAPE_H
#define SWV_JITREG_SHAPE_H

#include <stackweave/code.h>

/*
 * If desc names a shape, allocates the rows that the shape stands for, and points desc at them. The
 * caller frees *out, which is NULL if there is no shape. Errors as for swv_code_register.
 */
int swvi_shape_expand(swv_code_desc *desc, swv_layout_row **out);

#endif
