/*
 * A recorder that is killed cannot close its rings, so the agent looks whether it still exists.
 * The host would otherwise pay for samples that nobody reads, for as long as it runs.
 */
#ifndef SWV_RUNTIME_AGENT_RECORDER_LIFE_H
#define SWV_RUNTIME_AGENT_RECORDER_LIFE_H

#include "runtime/sampler/ring.h"

/* Learns who the recorder is. One that is outside our pid namespace cannot be watched. */
void swvi_recorder_meet(int connection);

/* Closes the ring if the recorder is gone. It seldom makes a system call. Signal-safe. */
void swvi_recorder_check(struct swvi_ring *ring);

#endif
