/* Telling other tools about registered code. */
#ifndef SWV_JITREG_PUBLISH_PUBLISH_H
#define SWV_JITREG_PUBLISH_PUBLISH_H

#include "jitreg/record.h"

/*
 * Prepares all that the tools will be given, without telling them yet. It may load libraries, so
 * call it outside a write. Returns 0, -EOPNOTSUPP, -EINVAL, -ELIBACC or -ENOMEM. Free
 * code->publication even after an error.
 */
int swvi_publish_prepare(swv_code *code, uint32_t tools);

/*
 * Call these inside a write. Only writing perf's files can fail, and that comes first, so there is
 * nothing to withdraw after an error.
 */
int swvi_publish(const swv_code *code);
void swvi_publish_withdraw(const swv_code *code);

/* May be called inside or outside a write. NULL is ignored. */
void swvi_publish_free(struct swvi_publication *publication);

#endif
