/* Gathering one module's supplement from its memory and its files. */
#ifndef SWV_NATIVE_INDEXING_GATHER_H
#define SWV_NATIVE_INDEXING_GATHER_H

#include "native/module.h"
#include "native/supplement.h"

/* NULL if the module has nothing to add. It must stay loaded meanwhile. */
struct swvi_supplement *swvi_supplement_gather(const struct swvi_module *module);

void swvi_supplement_free(struct swvi_supplement *supplement);

#endif
