/*
 * The keeper is the recorder's second thread, which keeps the perf events of all process images.
 * The first thread cannot: it may spend seconds on a program's symbols. The keeper also hears the
 * calls of all images, since no wait takes both futexes and descriptors, and passes them on.
 */
#ifndef SWV_CLI_RECORD_KEEPER_H
#define SWV_CLI_RECORD_KEEPER_H

#include <sys/types.h>

#include "runtime/sampler/ring.h"

struct swvi_keeper;

/* NULL if no thread can be started. */
struct swvi_keeper *swvi_keeper_start(void);

/* Every ring must have been removed. NULL is fine. */
void swvi_keeper_stop(struct swvi_keeper *keeper);

/* An eventfd that the keeper writes to when an image has called; -1 if the keeper is NULL. */
int swvi_keeper_calls(const struct swvi_keeper *keeper);

/* Returns false if the keeper is NULL, or there is no memory. */
bool swvi_keeper_add(struct swvi_keeper *keeper, pid_t pid, struct swvi_ring *ring);

/* Closes the ring's events, if it was added. The ring may then be unmapped. */
void swvi_keeper_remove(struct swvi_keeper *keeper, const struct swvi_ring *ring);

#endif
