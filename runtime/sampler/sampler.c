/* The public calls: a ring in the process's own memory, with its reader. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sparse.h"
#include "base/util.h"
#include "runtime/sampler/reader.h"
#include "runtime/sampler/service.h"

struct swv_sampler {
    struct swvi_ring *ring; /* first, for swvi_sampler_named; absent in a child process */
    struct swvi_reader *reader;
    pid_t pid;
    uint32_t hz;
    bool skips, stopped;
    clockid_t skipped_clock;
    uint64_t start_cpu_ns, final_cpu_ns;
};

static int read_options(const swv_sampler_options *theirs, swv_sampler_options *options)
{
    int error = swvi_copy_sized(options, sizeof *options, theirs);
    if (error)
        return error;
    options->size = sizeof *options;
    uint32_t only = SWV_CAPTURE_NATIVE_ONLY | SWV_CAPTURE_VM_ONLY;
    if (options->flags & ~(uint32_t)SWV_SAMPLER_SKIP_CALLER || options->reserved ||
        options->capture_flags & ~(only | SWV_CAPTURE_UNCACHED))
        return -EOPNOTSUPP;
    if (options->hz > SWV_MAX_HZ || options->clock > SWV_CLOCK_WALL ||
        options->max_depth > SWV_MAX_DEPTH || (options->capture_flags & only) == only)
        return -EINVAL;
    return 0;
}

int swvi_sampling_from(const swv_sampler_options *theirs, struct swvi_sampling *sampling)
{
    swv_sampler_options options;
    int error = read_options(theirs, &options);
    if (error)
        return error;
    *sampling =
        (struct swvi_sampling){.hz = options.hz ? options.hz : DEFAULT_HZ,
                               .clock = options.clock,
                               .max_depth = options.max_depth ? options.max_depth : DEFAULT_DEPTH,
                               .capture_flags = options.capture_flags,
                               .unwinder = options.unwinder,
                               .max_scan = options.max_scan};
    swv_decoder_load();
    return options.unwinder ? swv_unwinder_load((int)options.unwinder) : 0;
}

static uint64_t cpu_ns(const swv_sampler *sampler)
{
    uint64_t skipped = sampler->skips ? swvi_clock_ns(sampler->skipped_clock) : 0;
    return swvi_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - skipped;
}

static int create_ring(swv_sampler *sampler)
{
    void *ring = swvi_map_sparse(sizeof *sampler->ring, 0);
    if (!ring)
        return -ENOMEM;
    madvise(ring, sizeof *sampler->ring, MADV_DONTFORK);
    madvise(ring, sizeof *sampler->ring, MADV_NOHUGEPAGE);
    sampler->ring = ring;
    sampler->ring->magic = RING_MAGIC;
    sampler->reader = swvi_reader_create(ring, (uint32_t)sampler->pid, NULL);
    return sampler->reader ? 0 : -ENOMEM;
}

static int begin(swv_sampler *sampler, const swv_sampler_options *theirs)
{
    swv_sampler_options options;
    struct swvi_run_desc run = {0};
    int error = read_options(theirs, &options);
    if (!error)
        error = swvi_sampling_from(&options, &run.sampling);
    if (!error)
        error = create_ring(sampler);
    if (error)
        return error;
    sampler->hz = run.sampling.hz;
    sampler->skips = options.flags & SWV_SAMPLER_SKIP_CALLER;
    pthread_getcpuclockid(pthread_self(), &sampler->skipped_clock);
    sampler->start_cpu_ns = cpu_ns(sampler);
    run.ring = sampler->ring;
    run.skipped_tid = sampler->skips ? gettid() : 0;
    return swvi_sampler_service()->begin(&run);
}

int swv_sampler_start(const swv_sampler_options *options, swv_sampler **out)
{
    if (!out)
        return -EINVAL;
    swv_sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return -ENOMEM;
    sampler->pid = getpid();
    swv_modules_index();
    int error = begin(sampler, options);
    if (error) {
        sampler->stopped = true;
        swv_sampler_destroy(sampler);
        return error;
    }
    *out = sampler;
    return 0;
}

int swv_sampler_drain(swv_sampler *sampler, swv_sample_fn *each, void *user)
{
    if (!sampler || !each)
        return -EINVAL;
    if (sampler->pid != getpid())
        return -ECHILD;
    swvi_sampler_service()->scan(sampler->ring);
    return swvi_reader_drain(sampler->reader, each, user);
}

int swv_sampler_stats_get(const swv_sampler *sampler, swv_sampler_stats *stats)
{
    if (!sampler || !stats || stats->size < sizeof stats->size)
        return -EINVAL;
    if (sampler->pid != getpid())
        return -ECHILD;
    uint64_t now_ns = sampler->stopped ? sampler->final_cpu_ns : cpu_ns(sampler);
    swv_sampler_stats all = {.size = stats->size,
                             .period_ns = NS_PER_SECOND / sampler->hz,
                             .cpu_ns = now_ns - sampler->start_cpu_ns};
    swvi_reader_stats(sampler->reader, &all);
    memcpy(stats, &all, stats->size < sizeof all ? stats->size : sizeof all);
    return 0;
}

void swv_sampler_stop(swv_sampler *sampler)
{
    if (!sampler || sampler->stopped || sampler->pid != getpid())
        return;
    swvi_sampler_service()->end(sampler->ring);
    sampler->final_cpu_ns = cpu_ns(sampler);
    sampler->stopped = true;
}

void swv_sampler_destroy(swv_sampler *sampler)
{
    if (!sampler)
        return;
    swv_sampler_stop(sampler);
    if (sampler->ring && sampler->pid == getpid())
        munmap(sampler->ring, sizeof *sampler->ring);
    swvi_reader_free(sampler->reader);
    free(sampler);
}

int swv_sampler_thread_attach(void)
{
    swv_thread_attach(); /* if it fails, the first walk learns the bounds */
    return swvi_sampler_service()->add_thread((uintptr_t)__builtin_return_address(0));
}

int swv_label_set(const char *key, const char *value)
{
    return swvi_sampler_service()->label_set(key, value);
}

void swv_task_labels_enable(void)
{
    swvi_sampler_service()->enable_task_labels();
}
