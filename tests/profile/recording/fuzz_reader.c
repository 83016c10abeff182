/* A libFuzzer target: whatever the reader accepts must be safe to export and report. */
#include "hosts/table.h"
#include "profile/recording/recording.h"
#include "profile/report/report.h"
#include "profile/report/summary.h"

#include <stdlib.h>

/* The hosts are not linked in. One changed byte of a seed's path gives the other answer. */
bool swvi_is_vm_alone(const char *file)
{
    return *file == 'l';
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
    fclose(stream);
    swv_profile_destroy(profile);
    return 0;
}
