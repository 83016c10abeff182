/* The calls of the one copy of the core that samples this process: see base/copies.h. */
#ifndef SWV_RUNTIME_SAMPLER_SERVICE_H
#define SWV_RUNTIME_SAMPLER_SERVICE_H

#include <sys/auxv.h>
#include <sys/types.h>

#include "runtime/sampler/ring.h"
#include "runtime/signals/signals.h"

/* Ignored by default, so one that outlives exec, or a host's reset of its handlers, is harmless. */
#define SAMPLE_SIGNAL SIGURG

struct swvi_run_desc {
    struct swvi_ring *ring;
    struct swvi_sampling sampling;
    pid_t skipped_tid; /* or 0 */
    bool has_recorder; /* that counts the ring's beats */
    bool just_forked;  /* there is one thread, and it will probably exec */
    void (*before_capture)(struct swvi_ring *ring); /* in the handler; may be NULL */
};

struct swvi_sampler_service {
    size_t size;
    /* Returns 0, -EBUSY, -EPROTO (the ring is of another version) or why there is no timer. */
    int (*begin)(const struct swvi_run_desc *run);
    /* Ends the run that writes to this ring, if it still lasts. Then nothing touches the ring. */
    void (*end)(const struct swvi_ring *ring);
    /* Starts on new threads and forgets dead ones. Ends the run if the host took the signal. */
    void (*scan)(const struct swvi_ring *ring);
    /* routine is the function that the thread was started on, or 0. */
    int (*add_thread)(uintptr_t routine);
    /* Stops sampling the calling thread for the rest of the run, because of an SWV_TROUBLE_*. */
    void (*give_up_thread)(uint32_t trouble);
    /* As sigaction, for the handler to which we pass the signals that are not ours. */
    void (*swap_host_action)(const struct sigaction *action, struct sigaction *old);
    /* Gives the calling thread an alternate stack again, unless it has one: its size. Signal-safe.
     */
    size_t (*lend_stack)(void);
    int (*label_set)(const char *key, const char *value);
};

const struct swvi_sampler_service *swvi_sampler_service(void);

/* The kernel accepts alternate stacks that its own frame does not fit, and kills at the first
 * signal. */
static inline bool swvi_holds_signal_frame(size_t stack_size)
{
    /* The largest frame of a thread that has not asked for AMX, and the handler's first calls. */
    const size_t ordinary = 5120, handler = 512, frame = getauxval(AT_MINSIGSTKSZ);
    return stack_size >= (frame && frame < ordinary ? frame : ordinary) + handler;
}

/* Checks a caller's options, which may be NULL, and fills in the defaults. Returns 0 or an error.
 */
int swvi_sampling_from(const swv_sampler_options *theirs, struct swvi_sampling *sampling);

#endif
