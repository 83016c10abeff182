/*
 * Sampling every thread of this process into a ring of raw stacks. profiler.h builds a profile
 * from them in three calls; this is the part beneath it, which needs libc alone.
 *
 * Samples are taken by a handler of SIGURG, which is ignored by default and so cannot end the
 * process. The handler stays installed, and passes every SIGURG that is not its own to the program.
 * To that end, and to sample threads from their start, the calls that loaded objects make on
 * signals and threads are redirected through this library. A child made by fork is not sampled, and
 * may start a sampler of its own.
 */
#ifndef STACKWEAVE_SAMPLER_H
#define STACKWEAVE_SAMPLER_H

#include <stackweave/capture.h>

SWV_BEGIN_DECLS

#define SWV_MAX_HZ 20000
#define SWV_MAX_DEPTH 2048

enum swv_clock {
    SWV_CLOCK_CPU = 0, /* CPU time: by timers, and by perf events above the kernel's tick rate */
    SWV_CLOCK_TIMER,   /* CPU time by timers alone: at most one sample a tick, weighing more */
    SWV_CLOCK_WALL     /* real time: CPU time, and time spent waiting, which takes no signal */
};

enum {
    SWV_SAMPLER_SKIP_CALLER = 1 << 0 /* leave out the thread that starts it, which will drain it */
};

typedef struct swv_sampler_options {
    size_t size;
    uint32_t hz;            /* sampling periods a second, for each thread; 1000 */
    uint32_t clock;         /* enum swv_clock */
    uint32_t max_depth;     /* room for this many native frames, and as many VM frames; 512 */
    uint32_t capture_flags; /* SWV_CAPTURE_NATIVE_ONLY, VM_ONLY or UNCACHED */
    uint32_t unwinder;      /* enum swv_unwinder; starting loads it */
    uint32_t max_scan;      /* as in swv_capture_options */
    uint32_t flags;         /* SWV_SAMPLER_* */
    uint32_t reserved;
} swv_sampler_options;

typedef struct swv_sample_label {
    const char *key, *value;
    uint64_t reserved[2];
} swv_sample_label;

/* Valid during the callback only. Later versions may add fields at the end. */
typedef struct swv_sample {
    uint64_t time_ns; /* CLOCK_MONOTONIC */
    uint32_t pid, tid;
    const char *thread_name;
    uint32_t weight; /* the sampling periods that it stands for */
    uint32_t label_count;
    const swv_sample_label *labels;
    const swv_stack *stack; /* as from swv_capture, but every sp and cfa is 0 */
} swv_sample;

/* A result other than 0 ends the drain, which returns it and discards the samples left over. */
typedef int swv_sample_fn(const swv_sample *sample, void *user);

enum {
    SWV_TROUBLE_NO_PERF = 1 << 0,      /* perf events were refused, so samples came once a tick */
    SWV_TROUBLE_NO_TIMER = 1 << 1,     /* a thread got no timer: see RLIMIT_SIGPENDING */
    SWV_TROUBLE_BLOCKED = 1 << 2,      /* a thread kept SIGURG blocked */
    SWV_TROUBLE_SIGNAL_TAKEN = 1 << 3, /* the host replaced the handler, so sampling ended */
    SWV_TROUBLE_SMALL_STACK = 1 << 4,  /* raised by release 1.0 only */
    SWV_TROUBLE_SLOW = 1 << 5,         /* captures were spaced out to leave the host its time */
    SWV_TROUBLE_SWITCHING = 1 << 6,    /* a thread waited so often that only ticks sampled it */
    SWV_TROUBLE_CORRUPT = 1 << 7,      /* part of the ring was overwritten, and was passed over */
    SWV_TROUBLE_BEHIND = 1 << 8,    /* the ring was over half full, so captures were spaced out */
    SWV_TROUBLE_NO_MEMORY = 1 << 9, /* a thread was left out, to spare the host's address space */
    SWV_TROUBLE_MEMORY_LOCK = 1 << 10,  /* `record` stopped, so that mlockall could succeed */
    SWV_TROUBLE_RAW_THREAD = 1 << 11,   /* a thread was left out, since a raw clone made it */
    SWV_TROUBLE_UNREACHED = 1 << 12,    /* the recorder found a thread, but could not signal it */
    SWV_TROUBLE_OLD_LABELS = 1 << 13,   /* a copy of release 1.0 keeps its labels to itself */
    SWV_TROUBLE_WAITS_HIDDEN = 1 << 14, /* the kernel did not tell where a blocked thread was */
    SWV_TROUBLE_NO_WATCHER = 1 << 15    /* the wall clock had no thread, so waits have no stacks */
};

typedef struct swv_sampler_stats {
    size_t size;
    uint64_t period_ns;
    uint64_t samples, weight; /* drained so far */
    uint64_t lost;            /* periods that found the ring full */
    uint64_t cpu_ns;          /* used by the process while it was sampled, less a skipped thread */
    uint32_t troubles;        /* SWV_TROUBLE_* */
    uint32_t reserved;
} swv_sampler_stats;

typedef struct swv_sampler swv_sampler;

/*
 * Starts sampling all threads. With SWV_CLOCK_WALL it keeps two threads, and marks the stacks of
 * time off the CPU SWV_STACK_WAITING or SWV_STACK_QUEUED. Otherwise it keeps none, though in a
 * process with several it starts one for a moment whenever it needs a descriptor. options may be
 * NULL. Returns 0, -EINVAL, -EBUSY (the process is being sampled, perhaps by `stackweave record`),
 * -ENOMEM, timer_create's error, or swv_unwinder_load's.
 */
SWV_API int swv_sampler_start(const swv_sampler_options *options, swv_sampler **out);

/*
 * Passes the samples taken since the last call to `each`, oldest first, and starts sampling the
 * threads that have appeared meanwhile. Call it every 10 to 100 ms, from one thread at a time.
 * A long wait comes in pieces of up to a second, so the newest waiting time may be yet to come.
 * Returns 0, -EINVAL, -ENOMEM, -ECHILD (the sampler is the parent process's) or the callback's.
 */
SWV_API int swv_sampler_drain(swv_sampler *sampler, swv_sample_fn *each, void *user);

/* Fills the fields that stats->size covers; not during a drain. Returns 0, -EINVAL, -ECHILD. */
SWV_API int swv_sampler_stats_get(const swv_sampler *sampler, swv_sampler_stats *stats);

/*
 * Takes no more samples, and waits for those being taken. They can still be drained. No other call
 * on it may be running.
 */
SWV_API void swv_sampler_stop(swv_sampler *sampler);

/* Stops it if need be. No other call on it may be running. */
SWV_API void swv_sampler_destroy(swv_sampler *sampler);

/*
 * As swv_thread_attach, and has the thread sampled from now on, by this sampler and later ones,
 * without waiting for a drain to find it: for threads that live only milliseconds, or run small
 * fibers. It gets an alternate stack unless it has one. There is nothing to undo. Returns 0,
 * -ENOMEM or timer_create's error.
 */
SWV_API int swv_sampler_thread_attach(void);

#define SWV_MAX_LABELS 8         /* of a thread, or of a task */
#define SWV_MAX_SAMPLE_LABELS 32 /* of a sample, from its thread and its tasks together */
#define SWV_MAX_LABEL_KEY 63
#define SWV_MAX_LABEL_VALUE 255

/*
 * Tags the calling thread's samples from now on, whichever sampler takes them, `stackweave record`
 * included. Both strings are copied. A NULL value removes the key. Returns 0, -EINVAL (no key),
 * -ENAMETOOLONG, -ENOSPC (the thread has SWV_MAX_LABELS others) or -ENOMEM.
 */
SWV_API int swv_label_set(const char *key, const char *value);

/*
 * From now on, whichever sampler takes a sample also asks VMs for the labels of the tasks that the
 * thread is running: see `labels` in swv_vm_desc. Call it when a task first gets a label, since the
 * question costs time. There is nothing to undo.
 */
SWV_API void swv_task_labels_enable(void);

SWV_END_DECLS

#endif
