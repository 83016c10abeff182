/* The tables of the bytes that were live at the end of a profile of allocations. */
#include "profile/report/report.h"

#include <errno.h>
#include <stdlib.h>

int swvi_report_live(const swv_profile *profile, const struct report_options *options)
{
    if (!profile->run.interval || profile->run.live_only)
        return 0;
    /* It borrows every table but the samples. */
    swv_profile live = *profile;
    struct rows *samples = &live.tables[SAMPLES];
    samples->items = calloc(samples->count, sizeof(struct sample));
    if (!samples->items)
        return -ENOMEM;
    samples->count = 1;
    for (uint32_t i = 1; i < count_of(profile, SAMPLES); i++)
        if (sample_at(profile, i)->is_live)
            *ROW_AT(samples, struct sample, samples->count++) = *sample_at(profile, i);
    live.run.live_only = true;

    int result = samples->count > 1 ? swvi_report_functions_and_lines(&live, options) : 0;
    free(samples->items);
    return result;
}
