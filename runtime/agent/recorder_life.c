#include "runtime/agent/recorder_life.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/clock.h"

#define LOOK_EVERY_NS (500 * NS_PER_MS)

static _Atomic pid_t recorder;
static _Atomic uint64_t looked_ns;

/* Anybody may read a process's CPU clock, and that takes no descriptor. */
static long read_clock_of(pid_t pid)
{
    struct timespec time;
    return SYSTEM(clock_gettime, (clockid_t)(~(unsigned)pid << 3 | 2U), &time);
}

void swvi_recorder_meet(int connection)
{
    struct ucred peer = {0};
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    recorder = peer.pid && read_clock_of(peer.pid) == 0 ? peer.pid : 0;
    looked_ns = swvi_clock_ns(CLOCK_MONOTONIC);
}

void swvi_recorder_check(struct swvi_ring *ring)
{
    uint64_t now_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    if (now_ns < looked_ns + LOOK_EVERY_NS)
        return;
    looked_ns = now_ns;
    if (recorder && !ring->forbidden && read_clock_of(recorder) == -EINVAL)
        ring->closed = 1;
}
