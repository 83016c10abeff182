/*
 * The guard between the registry's readers, which may be signal handlers, and its writers.
 *
 * Invariant. A writer changes what readers can reach only by single atomic stores, each of which
 * leaves a whole state. What it unlinks stays intact until a grace period has passed: until each
 * reader counter has been seen at zero, at some moment after the unlinking store.
 *
 * Memory orders. A reader increments a counter and then loads links; a writer stores a link and
 * then loads the counters. All four are sequentially consistent, so either the writer sees the
 * reader's count or the reader sees the new link. The reader's decrement is a release, which the
 * writer's load of zero acquires: the reader's last access happens before the memory is freed.
 *
 * Progress. Counters come in two phases, and new readers join the current one. A grace period that
 * waits only for the current phase flips it, so a stream of readers cannot hold it up. Safety does
 * not depend on the phase, which is therefore relaxed.
 */
#ifndef SWV_JITREG_GUARD_H
#define SWV_JITREG_GUARD_H

#include <stdbool.h>
#include <stdint.h>

/* Whether this thread is inside a read, and so must not wait for a writer. */
bool swvi_reading(void);

/* Whether this thread is inside a write. That includes a handler that has interrupted a write. */
bool swvi_writing(void);

/* Excludes other writers. Returns 0, -EDEADLK, or -EAGAIN if it would have to wait and may not. */
int swvi_write_begin(bool may_wait);
void swvi_write_end(void);

/*
 * A grace period in progress: one bit for each reader counter that has not been seen at zero yet.
 * Begin with SWVI_GRACE_BEGIN.
 */
typedef uint32_t swvi_grace;
#define SWVI_GRACE_BEGIN UINT32_MAX

/* Returns whether the grace period has passed. Never waits. */
bool swvi_grace_poll(swvi_grace *grace);

/* Waits out a grace period. Call it outside a write, so that a stopped reader stalls only us. */
void swvi_grace_wait(void);

/* In a fork child: forgets other threads. Returns whether one of them was writing. */
bool swvi_guard_forked(void);

#endif
