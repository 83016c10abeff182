#include "cli/record/allocations.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "cli/cli.h"
#include "hosts/table.h"

/* The timer sends no sample. It finds the VMs that are loaded late or were there before us. */
#define TIMER_HZ 100

uint32_t swvi_parse_interval(const char *option, const char *text)
{
    static const char prefixes[] = "kmg";
    char *end;
    double bytes = strtod(text, &end);
    const char *prefix = *end ? strchr(prefixes, tolower((unsigned char)*end)) : NULL;
    if (prefix) {
        bytes *= 1U << 10 * (prefix - prefixes + 1);
        end += 1 + (end[1] == 'i');
    }
    end += *end == 'B' || *end == 'b';
    if (!isdigit((unsigned char)*text) || *end || bytes < LEAST_INTERVAL || bytes > MOST_INTERVAL)
        swvi_usage_error("%s takes a size from %u bytes to 1g, such as 4096 or 64k, not '%s'",
                         option, LEAST_INTERVAL, text);
    return (uint32_t)bytes;
}

void swvi_allocations_check(swv_sampler_options *sampler)
{
    if (sampler->clock == SWV_CLOCK_WALL)
        swvi_usage_error("--alloc samples bytes and --wall samples time; record them in two runs");
    if (sampler->hz)
        swvi_usage_error("--alloc samples bytes, so -F does not apply; use --alloc-interval");
    sampler->clock = SWV_CLOCK_TIMER;
    sampler->hz = TIMER_HZ;
}

void swvi_allocations_prepare(struct swvi_session *session, uint32_t interval)
{
    session->images.interval = session->run.interval = interval;
    if (interval) {
        session->run.period_ns = 1;
        session->run.clock = "bytes allocated";
    }
}

void swvi_allocations_note(struct swvi_images *images, const char *process,
                           const struct swvi_alloc_status *status)
{
    static const struct {
        uint32_t trouble;
        const char *text;
    } notes[] = {
        {ALLOC_OWN_MALLOC, "has malloc linked into its executable, so those bytes are not counted"},
        {ALLOC_NO_REDIRECT, "may not write to the symbols of its malloc, so some calls of it are "
                            "not counted, and some freed blocks may seem live"},
        {ALLOC_UNTRACKED, "had too many sampled blocks to follow, so some freed ones seem live. "
                          "Raise --alloc-interval"},
        {ALLOC_FREES_LOST, "freed sampled blocks faster than that could be read, so some seem "
                           "live. Raise --alloc-interval"}};
    for (size_t i = 0; i < ARRAY_LENGTH(notes); i++)
        if (status->troubles & notes[i].trouble)
            swvi_images_note(images, "%s %s.", process, notes[i].text);
    for (size_t row = 0; row < swvi_host_count; row++)
        if (status->uncounted_hosts >> row & 1)
            swvi_images_note(images,
                             "The objects in the heap of %s are not counted, only what it and its "
                             "libraries take from malloc.",
                             swvi_hosts[row]->name);
}
