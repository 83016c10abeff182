/* The work that needs a thread of another process to be stopped. */
#ifndef SWV_CLI_ATTACH_INJECT_H
#define SWV_CLI_ATTACH_INJECT_H

#include "cli/attach/stub.h"
#include "cli/attach/target.h"

/* False on a processor for which none of this is written. */
extern const bool swvi_can_inject;

/*
 * Starts a thread in the process, which runs the stub. Fill in the orders from `secret` on. While
 * the thread that started ours is still held, `meanwhile` is called, if that was the only one: the
 * process cannot fork then.
 */
bool swvi_inject(struct swvi_target *target, struct swvi_stub_orders *orders,
                 void (*meanwhile)(void *user), void *user);

/* Starts a thread on the GUEST_REHOUSE of the agent that the process holds. */
bool swvi_rehouse(struct swvi_target *target);

/*
 * Opens SIGURG in each thread that blocks all signals, as the hooks would have, and passes the
 * thread on. `held_offset` is where it notes that, from its thread pointer.
 */
void swvi_open_masks(struct swvi_target *target, int64_t held_offset,
                     void (*each)(pid_t tid, void *user), void *user);

/* Calls the function while the thread is stopped. Returns false if it could not be. */
bool swvi_hold_still(struct swvi_target *target, pid_t tid, void (*function)(void *user),
                     void *user);

#endif
