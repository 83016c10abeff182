/* A libFuzzer target: whatever the reader accepts must be safe to export and report. */
#include "hosts/table.h"
#include "profile/diff/page.h"
#include "profile/diff/text.h"
#include "profile/merge.h"
#include "profile/recording/recording.h"
#include "profile/report/report.h"
#include "profile/report/summary.h"

#include <stdlib.h>

/* The hosts are not linked in. One changed byte of a seed's path gives the other answer. */
bool swvi_is_vm_alone(const char *file)
{
    return *file == 'l';
}

static void compare(const swv_profile *before, const swv_profile *after,
                    const struct report_options *options)
{
    struct comparison comparison;
    struct diff_options diff = {{"old", "new"}, options->show, options->width % 2};
    if (swvi_comparison_init(&comparison, before, after, &diff) == 0) {
        swvi_diff_print_tables(&comparison, options);
        swvi_diff_write_page(&comparison, &(struct sink){.stream = options->stream});
    }
    swvi_comparison_free(&comparison);
}

/* Each input is added to and compared with the one before, which is mostly a slight variant. */
static void hold_against_previous(swv_profile *profile, const struct report_options *options)
{
    static swv_profile *previous;
    struct merge *merge = swvi_merge_create();
    swv_profile *sum = NULL;
    if (previous && swvi_merge_add(merge, previous, "a", NULL) == 0 &&
        swvi_merge_add(merge, profile, "b", NULL) == 0 &&
        swvi_merge_finish(merge, &sum, NULL) == 0) {
        swvi_summary_print(sum, options->stream);
        compare(previous, profile, options);
    }
    swvi_merge_destroy(merge);
    swv_profile_destroy(sum);
    swv_profile_destroy(previous);
    previous = profile;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    swv_profile *profile;
    if (swvi_recording_parse(data, size, "input", &profile, NULL) < 0)
        return 0;

    /* Like a small disk, which stops exports that a huge weight would make long. */
    static char output[1 << 17];
    FILE *stream = fmemopen(output, sizeof output, "w");
    uint32_t show = size % 8;
    for (uint32_t format = SWV_FORMAT_PPROF; format >= SWV_FORMAT_RECORDING; format--) {
        rewind(stream);
        swv_save_options options = {.size = sizeof options, .format = format, .show = show};
        if (swv_profile_write(profile, stream, &options, NULL) < 0 ||
            format != SWV_FORMAT_RECORDING)
            continue;
        swv_profile *copy;
        if (swvi_recording_parse((uint8_t *)output, (size_t)ftell(stream), "copy", &copy, NULL) !=
                0 ||
            swv_profile_sample_count(copy) != swv_profile_sample_count(profile))
            abort();
        swv_profile_destroy(copy);
    }
    struct report_options options = {.stream = stream, .show = show, .detail = size / 8 % 4};
    options.width = size % 120;
    swvi_summary_print(profile, stream);
    swvi_report_hottest(profile, &options);
    swvi_report_tree(profile, &options);
    swvi_report_callers(profile, "s", &options);
    hold_against_previous(profile, &options);
    fclose(stream);
    return 0;
}
