/* The tables of the bytes that were live at the end of a profile of allocations. */
#include "profile/report/report.h"

#include <errno.h>
#include <stdlib.h>

int swvi_report_live(const swv_profile *profile, const struct report_options *options,
                     uint32_t limit)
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

    struct report_options table = *options;
    table.limit = limit;
    table.short_form = true;
    int result = 0;
    if (samples->count > 1) {
        fputc('\n', options->stream);
        result = swvi_report_table(&live, &table);
    }
    if (samples->count > 1 && result == 0 && options->detail == BY_FUNCTION)
        result = swvi_report_script_lines(&live, &table, limit);
    free(samples->items);
    return result;
}
