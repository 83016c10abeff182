/* The capture that a sampler makes. */
#ifndef SWV_WEAVE_SAMPLE_H
#define SWV_WEAVE_SAMPLE_H

#include "native/sleeper.h"
#include "weave/labels.h"
#include "weave/named.h"

/* Either may be NULL. Copies of different versions share this layout. */
struct swvi_sample_parts {
    struct swvi_task_labels *labels; /* VMs are asked for their tasks' labels, and add to these */
    const struct swvi_named *named;  /* for swv_walk_is_named */
};

/* As swv_capture. ucontext must not be NULL. */
int swvi_capture_sample(const void *ucontext, const swv_capture_options *options, void *buffer,
                        size_t buffer_size, const swv_stack **stack,
                        const struct swvi_sample_parts *parts);

/* The same for another thread: see native/sleeper.h. */
int swvi_capture_sleeper(const struct swvi_sleeper *sleeper, const swv_capture_options *options,
                         void *buffer, size_t buffer_size, const swv_stack **stack,
                         const struct swvi_sample_parts *parts);

#endif
