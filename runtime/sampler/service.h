/* The calls of the one copy of the core that samples this process: see base/copies.h. */
#ifndef SWV_RUNTIME_SAMPLER_SERVICE_H
#define SWV_RUNTIME_SAMPLER_SERVICE_H

#include <sys/types.h>

#include "runtime/sampler/ring.h"
#include "runtime/signals/signals.h"

#define SAMPLE_SIGNAL SIGURG

struct swvi_run_desc {
    struct swvi_ring *ring;
    struct swvi_sampling sampling;
    pid_t skipped_tid; /* or 0 */
    bool has_recorder; /* that counts the ring's beats */
    bool just_forked;  /* there is one thread, and it will probably exec */
    void (*before_capture)(struct swvi_ring *ring); /* in the handler; may be NULL */
    void (*after_capture)(struct swvi_ring *ring, const swv_stack *stack); /* likewise */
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
    void (*enable_task_labels)(void);
    /*
     * Around a call that fails, or aborts, in a process with threads that it does not know of: the
     * wall clock's threads end, and new ones inherit the caller's rights. If the first returns
     * true, the second must follow. Without `may_return`, this process and its forks get no more of
     * them.
     */
    bool (*step_aside)(bool only_if_rights_differ);
    void (*step_back)(bool may_return);
};

const struct swvi_sampler_service *swvi_sampler_service(void);

/* After a run into the ring has ended: waits until the recorder has closed its perf events. */
void swvi_perf_await_all(struct swvi_ring *ring);

/*
 * For the agent as it records: has copies of release 1.0 forward to that sampler, so that their
 * labels reach it and they start no other. False if one of them has claimed the service first.
 */
bool swvi_sampler_offer_to_1_0(void);

/*
 * A sampler's ring. Its reader may be in another library than the sampler, so this gives NULL if
 * their versions differ.
 */
static inline struct swvi_ring *swvi_sampler_ring(swv_sampler *sampler)
{
    struct swvi_ring *ring = *(struct swvi_ring **)sampler;
    return ring->magic == RING_MAGIC ? ring : NULL;
}

/* Its set, for a reader that names functions from their scripts; or NULL. */
static inline struct swvi_named *swvi_sampler_named(swv_sampler *sampler)
{
    struct swvi_ring *ring = swvi_sampler_ring(sampler);
    return ring ? &ring->named : NULL;
}

/* Checks a caller's options, which may be NULL, and fills in the defaults. Returns 0 or an error.
 */
int swvi_sampling_from(const swv_sampler_options *theirs, struct swvi_sampling *sampling);

#endif
