#include "cli/selection.h"

#include "cli/cli.h"
#include "profile/names.h"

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

const char *swvi_recording_operand(int argc, char **argv)
{
    if (optind == argc)
        swvi_usage_error("%s needs a recording: a .swv file from 'stackweave record'", argv[0]);
    if (optind + 1 < argc)
        swvi_usage_error("%s takes one recording, but '%s' follows '%s'", argv[0], argv[optind + 1],
                         argv[optind]);
    return argv[optind];
}

void swvi_refuse_stdout_into(const char *recording)
{
    struct stat input, output;
    if (stat(recording, &input) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
        S_ISREG(input.st_mode) && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
        swvi_usage_error("standard output is the recording itself; send it elsewhere");
}

swv_profile *swvi_selection_open(const struct selection *selection, const char *path)
{
    swv_profile *profile = NULL;
    swv_profile_error error = {.size = sizeof error};
    swvi_status("reading %s", path);
    int result = swv_profile_open(path, &profile, &error);
    swvi_status_clear();
    if (result > 0)
        swvi_warn("%s", error.text);
    uint64_t count = swv_profile_sample_count(profile);
    if (result < 0 || swvi_profile_filter(profile, &selection->filter, &error) < 0) {
        swvi_error("%s", error.text);
        swv_profile_destroy(profile);
        return NULL;
    }
    if (!swv_profile_sample_count(profile))
        swvi_warn(count ? "no sample of %s passes the filters" : "%s has no samples", path);
    return profile;
}
