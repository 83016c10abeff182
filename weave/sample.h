/* The capture that a sampler makes. */
#ifndef SWV_WEAVE_SAMPLE_H
#define SWV_WEAVE_SAMPLE_H

#include "native/sleeper.h"
#include "weave/labels.h"
#include "weave/named.h"

/* Any may be NULL. Copies of different versions share this layout. */
struct swvi_sample_parts {
    struct swvi_task_labels *labels; /* VMs are asked for their tasks' labels, and add to these */
    const struct swvi_named *named;  /* for swv_walk_is_named */
    const struct swvi_sleeper *sleeper; /* another thread to walk, in place of the context */
};

/* As swv_capture. ucontext may be NULL only if there is a sleeper. */
int swvi_capture_sample(const void *ucontext, const swv_capture_options *options, void *buffer,
                        size_t buffer_size, const swv_stack **stack,
                        const struct swvi_sample_parts *parts);

#endif
