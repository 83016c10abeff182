/*
 * The wall clock. A thread's real time is its CPU time, which the CPU clocks sample as they always
 * do, and its time off the CPU, which is the difference of two clocks. A thread of ours, the
 * *watcher*, polls the others and decides which stack that time goes to. No signal is sent for it.
 *
 *   off_cpu.c   A thread's account of that time, and the samples that are made of it.
 *   polling.c   One round of the watcher over all threads.
 *   sighting.c  What /proc, or else the recorder, tells of a thread.
 *   watcher.c   The watcher's life.
 */
#ifndef SWV_RUNTIME_SAMPLER_OFF_CPU_H
#define SWV_RUNTIME_SAMPLER_OFF_CPU_H

#include "native/sleeper.h"
#include "runtime/sampler/state.h"

#define UNKNOWN_DELAY UINT64_MAX

/* The lock of the list of threads guards all but `queued_ns`. */
struct swvi_account {
    size_t bytes;   /* of this mapping */
    uint64_t owner; /* differs for each thread and run that it serves; 0 while it serves none */
    bool was_polled;
    bool is_asleep;                       /* at the last poll; `sample` then has its stack */
    uint64_t polled_ns, cpu_ns, delay_ns; /* real, CPU and run-queue time at the last poll */
    uint64_t waits;                       /* its voluntary switches, when they were last read */
    int64_t owed_ns;                      /* off the CPU, and not yet given to a stack */
    uint64_t held_ns;                     /* given to `sample`, and not yet sent */
    _Atomic uint64_t queued_ns;           /* for the thread's next running sample to take */
    uint64_t spare_waiting_ns, spare_queued_ns; /* less than a period, left from the last sample */
    uint64_t captured_ns, named_ns;
    struct swvi_sleeper sleeper; /* its pc is 0 if the kernel does not tell */
    size_t sample_size;
    struct swvi_sample_record sample[];
};

/* off_cpu.c: signal-safe. All but the last two need the list of threads locked. */
void swvi_account_open(struct swvi_run_state *run, struct swvi_thread *thread);
void swvi_account_close(struct swvi_run_state *run, struct swvi_thread *thread);
/* Adds the time since the last poll to what is owed. Returns whether the thread has run. */
bool swvi_account_advance(const struct swvi_run_state *run, struct swvi_account *account,
                          uint64_t now_ns, uint64_t cpu_ns);
/* Takes from what is owed, but no more than there is. */
uint64_t swvi_account_take(struct swvi_account *account, uint64_t most_ns);
/* Makes `sample` one with no frames. */
void swvi_account_clear_stack(const struct swvi_run_state *run, struct swvi_account *account);
/* Sends what is held as waiting time, and `queued_ns` as time on the run queue, at `sample`. */
void swvi_account_send(const struct swvi_run_state *run, struct swvi_account *account,
                       uint64_t queued_ns);
/* After a running sample, whose stack then also gets the thread's time on the run queue. */
void swvi_account_send_queued(const struct swvi_run_state *run, struct swvi_thread *thread);
/* Sends what is held for every thread, since _exit runs no destructor. */
void swvi_accounts_send_all(void);

/* What the watcher works with. */
struct swvi_poller {
    struct swvi_run_state *run;
    int tasks;           /* a descriptor of /proc/self/task, or -1 */
    uint64_t refused_ns; /* when the recorder last had no answer */
    uint64_t hold_ns;    /* the longest that waiting time is held back */
    _Atomic int capture; /* enum swvi_capture_phase */
    void *buffer;        /* of BUFFER_BYTES */
    struct swvi_labels labels;
    char text[TASK_TEXT_BYTES];
};

/* A capture waits for the loader's lock, which the host may keep for as long as it likes. */
enum swvi_capture_phase {
    CAPTURE_NONE,
    CAPTURE_UNDER_WAY,
    CAPTURE_ABANDONED /* the run may have ended, so the watcher must touch nothing more */
};

/* polling.c. With `flush`, nothing stays held back. Returns false if a capture was abandoned. */
bool swvi_poll_threads(struct swvi_poller *poller, bool flush);

/* sighting.c */
/* Returns 0, -EAGAIN (it is runnable), -EACCES (it is blocked, who knows where) or -ESRCH. */
int swvi_sight_thread(struct swvi_poller *poller, pid_t tid, struct swvi_sleeper *sleeper);
/* Its time on the run queue up to when it last got a CPU, or UNKNOWN_DELAY. */
uint64_t swvi_sight_delay(struct swvi_poller *poller, pid_t tid);
uint64_t swvi_sight_waits(struct swvi_poller *poller, pid_t tid);
/* False if the thread has ended. */
bool swvi_sight_name(struct swvi_poller *poller, pid_t tid, char name[static RING_NAME_BYTES]);
/* Whether main has left by pthread_exit, and only this many other threads live. */
bool swvi_sight_main_left_with(struct swvi_poller *poller, unsigned others);

/* watcher.c: none is signal-safe, and the list of threads must not be locked. */
void swvi_watcher_start(struct swvi_run_state *run);
void swvi_watcher_stop(void);
void swvi_watcher_after_fork(void);
/* As in swvi_sampler_service. */
bool swvi_watcher_step_aside(bool only_if_rights_differ);
void swvi_watcher_step_back(bool may_return);
/* The routine of the watcher's threads, by which their entries are known. */
void *swvi_watcher_routine(void *argument);

#endif
