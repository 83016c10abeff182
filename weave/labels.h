/* Room in which a capture asks VMs for the labels of the tasks that the thread is running. */
#ifndef SWV_WEAVE_LABELS_H
#define SWV_WEAVE_LABELS_H

#include "base/labels.h"

/* Too large for a handler's stack. Copies of different versions share this layout. */
struct swvi_task_labels {
    struct swvi_sample_labels found; /* the caller empties it */
    char unchecked[LABELS_BYTES(SWV_MAX_LABELS)];
    uintptr_t workspace[2048]; /* for the frames that the capture's own buffer has no room for */
};

#endif
