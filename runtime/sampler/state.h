/* What the handler shares with the code that starts and stops it. */
#ifndef SWV_RUNTIME_SAMPLER_STATE_H
#define SWV_RUNTIME_SAMPLER_STATE_H

#include "base/clock.h"
#include "base/util.h"
#include "runtime/sampler/service.h"
#include "runtime/signals/threads.h"
#include "weave/labels.h"

struct swvi_run_state {
    struct swvi_run_desc desc;
    uint64_t period_ns, tick_ns;
    uint64_t perf_period_ns; /* or 0, if the ticks come often enough */
    pid_t pid;
    uint64_t salt; /* differs in every run, so that ids sent to an earlier ring count as unsent */
    _Atomic uint64_t timer_count;
    uint64_t blocked_ns;       /* that threads have spent with our signal blocked */
    atomic_bool has_adopted;   /* a thread that the recorder found */
    atomic_bool is_unwatched;  /* the wall clock's watcher could not start */
    uintptr_t watcher_routine; /* by which its threads are known */
};

/* A thread's CPU time as the kernel's tick has sampled it. */
struct swvi_tick_times {
    uint64_t user_ns, system_ns;
};

struct swvi_perf {
    struct perf_event_mmap_page *page; /* of an event that the process has opened; or NULL */
    bool is_wanted;                    /* the event is open, or the recorder has been asked */
    bool is_on; /* and it is known to signal, so ticks leave user time to it */
    bool refused, waited_often;
    uint32_t switches, waits, resting_ticks, rest_after_blocking;
    uint64_t periods; /* since `waits` was noted */
    uint64_t ahead;   /* signals to pass over, since more came than were due */
};

/* What one run knows of a thread. The handler owns it while the run lasts. */
struct swvi_meter {
    bool has_timer, given_up;
    bool has_account;         /* of its time off the CPU */
    bool paused;              /* while the thread blocks our signal */
    uint64_t paused_at_ns;    /* its CPU time then */
    uint64_t blocked_at_ns;   /* one more than the run's clock when it began to block; or 0 */
    uint64_t seen_blocked_ns; /* its CPU time when /proc last showed the signal blocked; or 0 */
    uint64_t dormant_ns;      /* one more than its CPU time at its last look, if dormant; or 0 */
    int timer;
    struct swvi_perf perf;
    uint32_t beats, quiet_ticks; /* the ring's, and the ticks since they last changed */
    uint32_t signals;            /* of the timer */
    uint64_t origin_ns;          /* the CPU time from which periods count, less a random phase */
    uint64_t phase_ns;
    uint64_t charged; /* periods accounted for since then */
    uint64_t carried; /* of those, the ones that wait for the next sample */
    uint64_t put_off; /* rises when a capture is put off, and falls when one is made */
    struct swvi_tick_times ticks;
    uint64_t not_before_ns, last_cost_ns, named_ns;
    size_t sample_size; /* of the last sample, which stays in the thread's buffer; or 0 */
};

/* The sampler's part of a thread's entry, which is never unmapped and serves another thread later.
 */
struct swvi_thread {
    pid_t tid;
    /* Set before the handler loads swvi_current_run, which the end of a run clears before it loads
     * this. */
    atomic_bool in_handler;
    struct swvi_event_table *table;
    struct swvi_event_slot *slot; /* in that table; NULL if there is no recorder */
    uintptr_t routine;
    bool uses_spare; /* its clocks raise SPARE_SIGNAL */
    struct swvi_meter meter;
    struct swvi_sample_record *sample; /* the last one */
    size_t sample_room;
    struct swvi_account *account; /* see off_cpu.h */
};

#define SAMPLE_BYTES(depth) \
    (sizeof(struct swvi_sample_record) + 2 * (size_t)(depth) * sizeof(uint64_t))

static inline struct swvi_thread *swvi_thread_of(struct swvi_thread_entry *entry)
{
    _Static_assert(sizeof(struct swvi_thread) <= sizeof entry->sampler_data, "it must fit");
    return (struct swvi_thread *)entry->sampler_data;
}

static inline int swvi_signal_of(const struct swvi_thread *thread)
{
    return thread->uses_spare ? SPARE_SIGNAL : SAMPLE_SIGNAL;
}

/* The labels come last, on pages that stay untouched unless tasks have some. */
#define BUFFER_BYTES(depth) (SWV_CAPTURE_BYTES(depth) + sizeof(struct swvi_task_labels))

struct swvi_buffer {
    void *memory;
    atomic_bool taken;
};

/* One version of a thread's labels, ready to be sent. */
struct swvi_labels {
    uint64_t hash;
    uint32_t count, size;
    char text[LABELS_BYTES(SWV_MAX_LABELS)];
};

struct swvi_sampler_tls {
    struct swvi_thread *thread;
    _Atomic(const struct swvi_labels *) labels; /* switched whole, so the handler sees no half */
};

extern SIGNAL_SAFE_TLS struct swvi_sampler_tls swvi_sampler_tls;
extern _Atomic(struct swvi_run_state *) swvi_current_run;
extern atomic_bool swvi_signal_seen;
extern atomic_bool swvi_tasks_have_labels;
extern const struct swvi_sampler_service swvi_our_sampler;

static inline void swvi_trouble(const struct swvi_run_state *run, uint32_t trouble)
{
    atomic_fetch_or(&run->desc.ring->troubles, trouble);
}

/* clocks.c: signal-safe. */
/* Without `with_perf`, the thread gets its perf event at its first tick. */
int swvi_clocks_start(struct swvi_run_state *run, struct swvi_thread *thread, bool with_perf);
void swvi_clocks_stop(struct swvi_run_state *run, struct swvi_thread *thread);
/* On the thread itself. Between these it gets no signal, and its time is charged to no stack. */
void swvi_clocks_pause(struct swvi_thread *self);
void swvi_clocks_resume(const struct swvi_run_state *run, struct swvi_thread *self);
/* The periods that a signal of the thread's timer stands for; often 0 beside a perf event. */
uint64_t swvi_clocks_weigh(struct swvi_run_state *run, struct swvi_thread *self, int overruns);
/* The same for a signal of its perf event: 1, or 0. */
uint64_t swvi_clocks_weigh_perf(const struct swvi_run_state *run, struct swvi_thread *self);
/* The periods whose perf signals merged into one during a capture that took this long. */
uint64_t swvi_clocks_weigh_capture(const struct swvi_run_state *run, struct swvi_thread *self,
                                   uint64_t cost_ns);
/*
 * When a thread or the run ends: the periods since the last sample that belong to it. If there are
 * too many for that, `suspect` is the SWV_TROUBLE_* that would explain it, or 0.
 */
uint64_t swvi_clocks_settle(struct swvi_run_state *run, struct swvi_thread *thread,
                            uint32_t suspect);
/* When a run begins: what an earlier one, or the parent process, left unsampled is not ours. */
void swvi_clocks_forget(void);
/* Whether the last thread that ran the same routine ended within a period. */
bool swvi_thread_is_likely_short(const struct swvi_thread *thread);

/* dormant.c: in the handler. The first is for each signal while the ring is dormant. */
void swvi_dormant_stay(const struct swvi_run_state *run, struct swvi_thread *self);
/* For the first signal after that. Returns the periods that it stands for. */
uint64_t swvi_dormant_wake(const struct swvi_run_state *run, struct swvi_thread *self);

/* perf.c: signal-safe. Another thread may start the event only before the timer. */
void swvi_perf_start(struct swvi_run_state *run, struct swvi_thread *thread);
/* The recorder's event may signal for a moment longer. */
void swvi_perf_stop(struct swvi_thread *thread);
/* For a thread that is about to block our signal: stops the event, and waits until it is closed. */
void swvi_perf_silence(const struct swvi_run_state *run, struct swvi_thread *thread);
/* These three need the list of threads locked. A slot tells the recorder that we know the thread.
 */
void swvi_perf_begin_run(const struct swvi_run_state *run);
void swvi_perf_take_slot(const struct swvi_run_state *run, struct swvi_thread *thread);
void swvi_perf_leave_slot(struct swvi_thread *thread);
/* Starts the event, or stops it if it costs too much. `periods` have passed since the last tick. */
void swvi_perf_on_tick(struct swvi_run_state *run, struct swvi_thread *self, uint64_t periods);

/* encode.c: signal-safe. All return false or 0 if the ring is full. */
/* `tasks` may be NULL; if it holds any labels, the thread's are added to it. */
bool swvi_sample_send(const struct swvi_run_state *run, struct swvi_thread *self,
                      const swv_stack *stack, struct swvi_sample_labels *tasks, uint64_t time_ns,
                      uint64_t weight);
/* Sends the definitions, and fills in all but the head, the thread and the weight. Returns the
 * size. */
size_t swvi_sample_encode(const struct swvi_run_state *run, struct swvi_sample_record *sample,
                          const swv_stack *stack, struct swvi_sample_labels *tasks);
bool swvi_sample_repeat(const struct swvi_run_state *run, struct swvi_thread *thread,
                        uint64_t weight);

/* handler.c and threads.c: the sampler's calls as a client of the owner of signals. */
bool swvi_sample_was_sent(const siginfo_t *info);
bool swvi_sample_take(int number, siginfo_t *info, ucontext_t *context);
int swvi_thread_changed(struct swvi_thread_entry *entry);
void swvi_thread_ended(struct swvi_thread_entry *entry);
/*
 * Without the lock: adopts the threads that the recorder has found and listed, and `tid` unless it
 * is 0. Forgets adopted threads that have ended.
 */
void swvi_adopt_strangers(pid_t tid);
/* Charges what a thread still owes, and stops its clocks. `suspect` is as for swvi_clocks_settle.
 */
void swvi_thread_finish(struct swvi_run_state *run, struct swvi_thread *thread, uint32_t suspect);

/* buffers.c. Only the last may be called without the lock; clear `taken` to give a buffer back. */
bool swvi_buffers_provide(size_t threads, size_t bytes);
void swvi_buffers_free(void);
void swvi_buffers_after_fork(void);
struct swvi_buffer *swvi_buffer_take(void);

/* labels.c */
int swvi_label_set(const char *key, const char *value);
void swvi_enable_task_labels(void);

#endif
