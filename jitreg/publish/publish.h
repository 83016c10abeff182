/* Telling other tools about registered code. */
#ifndef SWV_JITREG_PUBLISH_PUBLISH_H
#define SWV_JITREG_PUBLISH_PUBLISH_H

#include "jitreg/record.h"

/*
 * Makes the code's publication, which nobody sees yet. It may load libraries, so call it outside a
 * write. Returns 0, -EOPNOTSUPP, -EINVAL, -ELIBACC or -ENOMEM; free it after an error, too.
 */
int swvi_publish_prepare(swv_code *code, uint32_t tools);

/* Inside a write. After an error, which is a file's, nothing needs to be withdrawn. */
int swvi_publish(const swv_code *code);
void swvi_publish_withdraw(const swv_code *code);

/* Anywhere. NULL is ignored. */
void swvi_publish_free(struct swvi_publication *publication);

#endif
