/* What a stop does to the system call that a thread is in, and how that is made good. */
#ifndef SWV_CLI_ATTACH_CALLS_H
#define SWV_CLI_ATTACH_CALLS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A thread, as /proc shows it without a stop. */
struct swvi_glimpse {
    bool is_running;
    long number; /* of the call that it sleeps in, or -1 */
    uintptr_t arguments[6], sp, pc;
    uint64_t taken_ns;
    uint64_t sleeps;          /* how often it has gone to sleep */
    uint64_t asleep_since_ns; /* on CLOCK_MONOTONIC, and never too early; or 0 */
};

/* Returns 0 or a negative errno value. The last three fields are set only where they matter. */
int swvi_glimpse(pid_t tid, struct swvi_glimpse *glimpse);

/* Whether a thread that has been stopped was still in the sleep that was glimpsed. */
bool swvi_glimpse_held(pid_t tid, const struct swvi_glimpse *glimpse);

/* What it costs to stop the thread now, from the least to the most. */
enum swvi_stop_cost {
    STOP_FREE,      /* the kernel goes on with the call */
    STOP_RUNNING,   /* it loses the time */
    STOP_MENDED,    /* the call fails or returns early, and we make it again for what is left */
    STOP_LENGTHENS, /* its timeout may start over */
    STOP_CUTS,      /* it would return early */
    STOP_COSTS
};

enum swvi_stop_cost swvi_stop_cost(pid_t tid, const struct swvi_glimpse *glimpse);

/* What libc may be holding while it makes a call. */
enum swvi_call_kind {
    CALL_OTHER, /* anything; or there is no call */
    CALL_PLAIN, /* input, output or a wait: at most a stream's lock */
    CALL_LOCK   /* it waits for a lock, which may be one of its own */
};

enum swvi_call_kind swvi_call_kind(pid_t tid, long number, const uintptr_t arguments[6]);

/* A timeout that the kernel forgets when the call is interrupted. */
struct swvi_timeout {
    int argument;     /* its index, or -1 */
    bool is_timespec; /* a pointer to one; else milliseconds */
};

struct swvi_timeout swvi_call_timeout(long number);

/* How a call that moves bytes names them, if it goes on until all have been moved. */
enum swvi_transfer {
    TRANSFER_NONE,
    TRANSFER_BUFFER,  /* its second and third arguments are an address and a size */
    TRANSFER_VECTOR,  /* they are an array of struct iovec, and its length */
    TRANSFER_MESSAGE, /* the second is a struct msghdr */
    TRANSFER_RANDOM,  /* the first and second are an address and a size */
    TRANSFER_FILE,    /* the fourth is a size, and the kernel keeps the place */
};

enum swvi_transfer swvi_call_transfer(pid_t tid, long number, const uintptr_t arguments[6]);

#endif
