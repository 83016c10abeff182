#include "cli/selection.h"

#include "cli/cli.h"
#include "profile/merge.h"
#include "profile/names.h"
#include "profile/output_path.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char **swvi_argument_list(int argc)
{
    const char **list = calloc((size_t)argc, sizeof *list);
    if (!list) {
        swvi_error("out of memory");
        exit(SWVI_EXIT_FAILURE);
    }
    return list;
}

void swvi_selection_init(struct selection *selection, int argc)
{
    *selection = (struct selection){.filter = {.threads = swvi_argument_list(argc),
                                               .processes = swvi_argument_list(argc),
                                               .labels = swvi_argument_list(argc),
                                               .to_ns = UINT64_MAX}};
}

static enum thread_state parse_state(const char *name)
{
    for (enum thread_state state = 0; state < STATE_COUNT; state++)
        if (strcmp(name, swvi_state_name(state)) == 0)
            return state;
    swvi_usage_error("--state takes running, waiting or queued, not '%s'", name);
}

void swvi_selection_take(struct selection *selection, int key, const char *value)
{
    struct filter *filter = &selection->filter;
    switch (key) {
    case OPTION_THREAD:
        filter->threads[filter->thread_count++] = value;
        break;
    case OPTION_PROCESS:
        filter->processes[filter->process_count++] = value;
        break;
    case OPTION_LABEL:
        filter->labels[filter->label_count++] = value;
        break;
    case OPTION_FROM:
        filter->from_ns = swvi_parse_duration_ns("--from", value);
        break;
    case OPTION_TO:
        filter->to_ns = swvi_parse_duration_ns("--to", value);
        break;
    case OPTION_STATE:
        filter->states |= 1U << parse_state(value);
        break;
    case OPTION_LIVE:
        filter->live = true;
        break;
    case OPTION_SCRIPTS:
        selection->show |= SWV_SHOW_SCRIPTS_ONLY;
        break;
    case OPTION_VM_INTERNALS:
        selection->show |= SWV_SHOW_VM_INTERNALS;
        break;
    case OPTION_SCANNED:
        selection->show |= SWV_SHOW_SCANNED;
        break;
    }
    if (filter->from_ns >= filter->to_ns)
        swvi_usage_error("--to must be later than --from, which is 0 by default");
}

void swvi_selection_free(struct selection *selection)
{
    free(selection->filter.threads);
    free(selection->filter.processes);
    free(selection->filter.labels);
}

struct recordings swvi_recording_operands(int argc, char **argv)
{
    if (optind == argc)
        swvi_usage_error("%s needs a recording: a .swv file from 'stackweave record'", argv[0]);
    return (struct recordings){argv + optind, (size_t)(argc - optind)};
}

void swvi_refuse_stdout_into(struct recordings recordings)
{
    struct stat input, output;
    if (fstat(STDOUT_FILENO, &output) != 0 || !S_ISREG(output.st_mode))
        return;
    for (size_t i = 0; i < recordings.count; i++)
        if (stat(recordings.paths[i], &input) == 0 && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            swvi_usage_error("standard output is the recording itself; send it elsewhere");
}

void swvi_refuse_output_into(struct recordings recordings, const char *path)
{
    for (size_t i = 0; i < recordings.count; i++)
        if (swvi_output_paths_collide(path, recordings.paths[i]))
            swvi_usage_error("'%s' is the recording itself; choose another name", path);
}

static swv_profile *open_one(const char *path)
{
    swv_profile *profile = NULL;
    swv_profile_error error = {.size = sizeof error};
    swvi_status("reading %s", path);
    int result = swv_profile_open(path, &profile, &error);
    swvi_status_clear();
    if (result > 0)
        swvi_warn("%s", error.text);
    if (result < 0)
        swvi_error("%s", error.text);
    return profile;
}

static void warn_of_repeats(struct recordings recordings)
{
    int error = 0;
    struct rows files;
    swvi_rows_init(&files, 2 * sizeof(uint64_t), &error);
    for (size_t i = 0; i < recordings.count && !error; i++) {
        struct stat file;
        uint32_t next = files.count;
        if (stat(recordings.paths[i], &file) == 0 &&
            swvi_rows_intern(&files, (uint64_t[]){file.st_dev, file.st_ino}) != next && !error)
            swvi_warn("%s is given again, and counts again", recordings.paths[i]);
    }
    swvi_rows_free(&files);
}

static bool add_recording(struct merge *merge, const char *path)
{
    swv_profile *part = open_one(path);
    if (!part)
        return false;
    swv_profile_error error = {.size = sizeof error};
    int result = swvi_merge_add(merge, part, path, &error);
    if (result < 0)
        swvi_error("%s", error.text);
    swv_profile_destroy(part);
    return result == 0;
}

static swv_profile *open_as_one(struct recordings recordings)
{
    struct merge *merge = swvi_merge_create();
    if (!merge) {
        swvi_error("out of memory");
        return NULL;
    }
    warn_of_repeats(recordings);
    bool good = true;
    for (size_t i = 0; i < recordings.count && good; i++)
        good = add_recording(merge, recordings.paths[i]);
    swv_profile *profile = NULL;
    swv_profile_error error = {.size = sizeof error};
    if (good && swvi_merge_finish(merge, &profile, &error) < 0)
        swvi_error("%s", error.text);
    swvi_merge_destroy(merge);
    return profile;
}

swv_profile *swvi_selection_open(const struct selection *selection, struct recordings recordings)
{
    bool is_one = recordings.count == 1;
    swv_profile *profile = is_one ? open_one(recordings.paths[0]) : open_as_one(recordings);
    if (!profile)
        return NULL;
    const char *name = is_one ? recordings.paths[0] : "the sum of the recordings";
    uint64_t count = swv_profile_sample_count(profile);
    swv_profile_error error = {.size = sizeof error};
    if (swvi_profile_filter(profile, &selection->filter, &error) < 0) {
        swvi_error("%s%s%s", is_one ? name : "", is_one ? ": " : "", error.text);
        swv_profile_destroy(profile);
        return NULL;
    }
    if (!swv_profile_sample_count(profile))
        swvi_warn(count ? "no sample of %s passes the filters" : "%s has no samples", name);
    return profile;
}
