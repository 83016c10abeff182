/* What `record --alloc` adds to the command line and to the summary. */
#ifndef SWV_CLI_RECORD_ALLOCATIONS_H
#define SWV_CLI_RECORD_ALLOCATIONS_H

#include "cli/record/session.h"

/* Bytes, with an optional k, m or g. Exits with a usage error if it is no interval. */
uint32_t swvi_parse_interval(const char *option, const char *text);

/* Exits with a usage error if the options are for sampling time; else sets the timer's. */
void swvi_allocations_check(swv_sampler_options *sampler);

/* Before the recording is opened. The interval is 0 if time is sampled. */
void swvi_allocations_prepare(struct swvi_session *session, uint32_t interval);

/* Notes what a process has allocated without being counted. */
void swvi_allocations_note(struct swvi_images *images, const char *process,
                           const struct swvi_alloc_status *status);

#endif
