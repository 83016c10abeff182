/* From the raw samples of one process image, through symbols, into a recording. */
#ifndef SWV_PROFILE_LIVE_FEED_H
#define SWV_PROFILE_LIVE_FEED_H

#include <stackweave/sampler.h>

#include "profile/live/blocks.h"
#include "profile/live/late_names.h"
#include "profile/live/source_files.h"

/* Set the first three fields and zero the rest. */
struct swvi_feed {
    struct swvi_writer *writer;
    struct swvi_process *process;
    const char *process_name;
    struct swvi_late_names late_names;    /* optional; its user also polls and finishes it */
    uint32_t more_stack_flags;            /* for the next sample, beside those of its capture */
    const struct swvi_block_event *block; /* that the next sample is of, or NULL */
    struct swvi_blocks blocks;            /* its user sets these up and settles them */
    swv_frame *frames;
    size_t frame_capacity;
    struct swvi_source_stack resolved;
    struct swvi_source_files source_files;
};

/* An swv_sample_fn. Its `user` argument is the feed. */
int swvi_feed_sample(const swv_sample *sample, void *user);

/* Frees what the feed has allocated, and closes its process. */
void swvi_feed_release(struct swvi_feed *feed);

/* The facts of a run that begins now. hz and clock are as in swv_sampler_options. */
struct swvi_run swvi_run_begin(const char *command, uint32_t hz, uint32_t clock);

/* The facts of a run that begins where this one ended at its last update. */
struct swvi_run swvi_run_after(const struct swvi_run *run);

/* What has been added to the sums since they were `then`. The troubles are those of `now`. */
swv_sampler_stats swvi_stats_since(const swv_sampler_stats *now, const swv_sampler_stats *then);

/* Brings a run's duration, losses and unseen time up to date. */
void swvi_run_update(struct swvi_run *run, const swv_sampler_stats *stats);

/* Notes what each SWV_TROUBLE_* means for the profile, and what to do about it. */
void swvi_note_troubles(struct swvi_writer *writer, uint32_t troubles);

#endif
