#include "profile/live/feed.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "runtime/sampler/ring.h"

static int copy_frames(struct swvi_feed *feed, const swv_sample *sample)
{
    size_t count = sample->stack->frame_count;
    if (!swvi_array_reserve(&feed->frames, &feed->frame_capacity, count, sizeof *feed->frames))
        return -ENOMEM;
    const swv_frame *frame = NULL;
    for (size_t i = 0; i < count; i++)
        feed->frames[i] = *(frame = swv_stack_next(sample->stack, frame));
    return 0;
}

/* Whether the innermost function that a VM knows is written in C. */
static bool is_in_builtin(const struct swvi_source_stack *resolved)
{
    for (size_t i = 0; i < resolved->count && resolved->frames[i].kind == SWV_KIND_NATIVE; i++)
        if (resolved->frames[i].vm_name && resolved->frames[i].flags & SWV_FRAME_PHYSICAL)
            return true;
    return false;
}

/*
 * A capture takes generated code for C unless a VM or a registration says otherwise, and a built-in
 * function for the interpreter unless the VM's walk has named it.
 */
static uint8_t activity_of(const swv_stack *stack, const struct swvi_source_stack *resolved)
{
    if ((stack->activity == SWV_ACTIVITY_INTERPRETER || stack->activity == SWV_ACTIVITY_JIT) &&
        is_in_builtin(resolved))
        return SWV_ACTIVITY_NATIVE;
    bool is_generated = resolved->count && resolved->frames[0].kind == SWV_KIND_JIT;
    return stack->activity == SWV_ACTIVITY_NATIVE && is_generated && !resolved->frames[0].vm
               ? SWV_ACTIVITY_JIT
               : stack->activity;
}

static struct swvi_source_file find_source(const swv_source_frame *frame, void *user)
{
    struct swvi_feed *feed = user;
    return swvi_source_files_find(&feed->source_files, feed->process, frame);
}

int swvi_feed_sample(const swv_sample *sample, void *user)
{
    struct swvi_feed *feed = user;
    int error = copy_frames(feed, sample);
    if (!error)
        error = swvi_resolve_sample(feed->process, sample->time_ns, feed->frames,
                                    sample->stack->frame_count, &feed->resolved);
    if (error)
        return error;
    swvi_late_names_see(&feed->late_names, sample->time_ns, &feed->resolved);
    struct swvi_label labels[SWV_MAX_SAMPLE_LABELS];
    for (size_t i = 0; i < sample->label_count; i++)
        labels[i] = (struct swvi_label){sample->labels[i].key, sample->labels[i].value};
    struct swvi_sample resolved = {.pid = sample->pid,
                                   .tid = sample->tid,
                                   .process_name = feed->process_name,
                                   .thread_name = sample->thread_name,
                                   .time_ns = sample->time_ns,
                                   .weight = sample->weight,
                                   .stack_flags = sample->stack->flags | feed->more_stack_flags,
                                   .end = sample->stack->end,
                                   .activity = activity_of(sample->stack, &feed->resolved),
                                   .labels = labels,
                                   .label_count = sample->label_count,
                                   .frames = feed->resolved.frames,
                                   .frame_count = feed->resolved.count,
                                   .frames_last = true,
                                   .find_source = find_source,
                                   .user = feed};
    return feed->block ? swvi_blocks_made(&feed->blocks, feed->block, feed->writer, &resolved,
                                          feed->resolved.frames)
                       : swvi_writer_add(feed->writer, &resolved);
}

void swvi_feed_release(struct swvi_feed *feed)
{
    if (feed->process)
        swvi_process_close(feed->process);
    free(feed->blocks.items);
    free(feed->frames);
    free(feed->resolved.frames);
    swvi_source_files_clear(&feed->source_files);
}

struct swvi_run swvi_run_begin(const char *command, uint32_t hz, uint32_t clock)
{
    static const char *const clocks[] = {[SWV_CLOCK_CPU] = "CPU time",
                                         [SWV_CLOCK_TIMER] = "CPU timer",
                                         [SWV_CLOCK_WALL] = "wall time"};
    return (struct swvi_run){.command = command,
                             .clock = clocks[clock],
                             .wall = clock == SWV_CLOCK_WALL,
                             .period_ns = NS_PER_SECOND / (hz ? hz : DEFAULT_HZ),
                             .start_ns = swvi_clock_ns(CLOCK_MONOTONIC),
                             .start_unix_ns = swvi_clock_ns(CLOCK_REALTIME)};
}

struct swvi_run swvi_run_after(const struct swvi_run *run)
{
    struct swvi_run next = *run;
    next.start_ns += run->duration_ns;
    /* The real clock may have been set meanwhile. */
    next.start_unix_ns =
        swvi_clock_ns(CLOCK_REALTIME) - (swvi_clock_ns(CLOCK_MONOTONIC) - next.start_ns);
    next.duration_ns = next.lost = next.unseen_ns = 0;
    return next;
}

swv_sampler_stats swvi_stats_since(const swv_sampler_stats *now, const swv_sampler_stats *then)
{
    swv_sampler_stats since = *now;
    since.samples -= then->samples;
    since.weight -= then->weight;
    since.lost -= then->lost;
    since.cpu_ns = now->cpu_ns > then->cpu_ns ? now->cpu_ns - then->cpu_ns : 0;
    return since;
}

void swvi_run_update(struct swvi_run *run, const swv_sampler_stats *stats)
{
    uint64_t seen_ns = (stats->weight + stats->lost) * run->period_ns;
    run->duration_ns = swvi_clock_ns(CLOCK_MONOTONIC) - run->start_ns;
    run->lost = stats->lost;
    bool is_cpu_time = !run->wall && !run->interval;
    run->unseen_ns = is_cpu_time && stats->cpu_ns > seen_ns ? stats->cpu_ns - seen_ns : 0;
}

void swvi_note_troubles(struct swvi_writer *writer, uint32_t troubles)
{
    static const struct {
        uint32_t trouble;
        const char *text;
    } notes[] = {
        {SWV_TROUBLE_NO_PERF, "perf events were refused, so samples came once a kernel tick and "
                              "weigh more. They are refused for a process that is another user's, "
                              "is not dumpable or is in another pid namespace, and to an embedded "
                              "sampler under seccomp; `stackweave doctor` checks the rest."},
        {SWV_TROUBLE_UNREACHED,
         "Some threads were sampled late or not at all: they were started past our "
         "hooks, and could not be reached without a perf event."},
        {SWV_TROUBLE_RAW_THREAD,
         "Some threads were not sampled: a raw clone made them, so a signal "
         "handler cannot safely run on them."},
        {SWV_TROUBLE_NO_TIMER, "Some threads were not sampled: they could get no timer. Raise "
                               "`ulimit -i`, or allow timer_create."},
        {SWV_TROUBLE_BLOCKED, "Some threads were not sampled while they kept SIGURG blocked."},
        {SWV_TROUBLE_SIGNAL_TAKEN,
         "Sampling ended early: the program replaced the handler of SIGURG."},
        {SWV_TROUBLE_SMALL_STACK, "Some threads were not sampled: their alternate signal stack is "
                                  "too small for a signal frame."},
        {SWV_TROUBLE_NO_MEMORY,
         "Some threads were not sampled, to leave the program its address space: it has a limit "
         "(`ulimit -v` or `-d`), or over 4096 threads."},
        {SWV_TROUBLE_MEMORY_LOCK, "Sampling ended early, so that the program could lock its memory "
                                  "within `ulimit -l`."},
        {SWV_TROUBLE_OLD_LABELS, "A library of the program holds release 1.0 of stackweave. Labels "
                                 "that are set through it are missing."},
        {SWV_TROUBLE_SLOW, "Some stacks took too long to capture at this rate, so their samples "
                           "are fewer and weigh more."},
        {SWV_TROUBLE_SWITCHING, "Some threads wait and wake so often that a perf event would slow "
                                "them, so their samples came once a kernel tick and weigh more."},
        {SWV_TROUBLE_BEHIND, "At times samples came faster than they could be read, so those are "
                             "fewer and weigh more."},
        {SWV_TROUBLE_WAITS_HIDDEN,
         "Some waiting time has no stack: /proc does not show where the threads of a process "
         "stand if it is emulated, has changed user or is not dumpable. In the last two cases, "
         "`stackweave record` as root sees them."},
        {SWV_TROUBLE_NO_WATCHER,
         "Waiting time has no stack, and is counted only as threads end: the thread that follows "
         "it could not run, for a seccomp filter, a new pid namespace or a limit on threads."},
        {SWV_TROUBLE_CORRUPT, "Some samples were dropped: the program wrote over their buffer."},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(notes); i++)
        if (troubles & notes[i].trouble)
            swvi_writer_note(writer, notes[i].text);
}
