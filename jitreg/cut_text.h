/*
 * A frame keeps only the start of a long name or source. So that two functions do not become one by
 * this, a digest of what was cut stands in for the definition that the VM did not give. Registered
 * code and reported frames get the same digest from the same texts. Signal-safe.
 */
#ifndef SWV_JITREG_CUT_TEXT_H
#define SWV_JITREG_CUT_TEXT_H

#include <stackweave/vm.h>

#include "base/digest.h"

/* A text is taken to end here at the latest. */
#define SWVI_LONGEST_TEXT 65536

/* The frame's lengths must be set, and are 0 for a text to leave out. Returns 0 if neither is cut.
 */
static inline uint64_t swvi_digest_cut_texts(struct swvi_digest digest, const swv_vm_frame *frame)
{
    const char *texts[] = {frame->name, frame->source};
    const size_t lengths[] = {frame->name_length, frame->source_length};
    const size_t limits[] = {SWV_MAX_NAME, SWV_MAX_SOURCE};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        if (lengths[i] > limits[i])
            swvi_digest_memory(&digest, (uintptr_t)texts[i],
                               lengths[i] < SWVI_LONGEST_TEXT ? lengths[i] : SWVI_LONGEST_TEXT);
    return digest.work ? swvi_digest_result(&digest) : 0;
}

#endif
