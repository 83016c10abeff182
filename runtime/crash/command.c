/* What the command does for a report: it adds names, and calibrates the VMs of libraries. */
#include <string.h>

#include "hosts/parcel.h"
#include "runtime/crash/job.h"
#include "runtime/crash/lost_files.h"
#include "runtime/crash/server.h"
#include "runtime/crash/surroundings.h"

bool swvi_report_may_use_command(const struct swvi_report *report)
{
    const struct swvi_crash_settings *settings = report->settings;
    return !report->output.error && settings->signals && !(settings->flags & SWV_CRASH_RAW_ONLY);
}

bool swvi_report_attach_vms(struct swvi_report *report)
{
    if (!swvi_crash.is_under_catch || !swvi_report_may_use_command(report))
        return false;
    struct swvi_job job = swvi_job_make(report, JOB_FIND_VMS);
    swvi_job_run(&job);
    if (job.failure)
        return false;
    bool attached = false;
    const struct swvi_parcel *parcel;
    for (size_t at = 0; (parcel = swvi_parcel_next(job.reply, job.reply_size, &at));)
        attached |= swvi_parcel_adopt(parcel) == 0;
    return attached;
}

static void get_names(struct swvi_job *job)
{
    bool confined = swvi_root_has_changed();
    if (!confined || !swvi_server_add_names(job)) {
        swvi_job_run(job);
        if (confined && job->failure)
            job->failure = "the stackweave command cannot be run in the process's new root";
    }
    if (!job->failure && job->report->wire_full)
        job->failure = FAILURE_TOO_LONG;
}

/* After a failure, the raw stack is the only whole one. Otherwise the named one replaces it. */
static void write_names(struct swvi_report *report, const struct swvi_job *job)
{
    const size_t heading = strlen(NAMES_HEADING);
    const char *first = job->reply, *last_newline = memrchr(first, '\n', job->reply_size);
    if (report->is_holding && !job->failure && job->reply_size > heading &&
        memcmp(first, NAMES_HEADING, heading) == 0)
        first += heading;
    else
        swvi_report_release_raw(report);
    if (last_newline)
        swvi_output_bytes(&report->output, first, (size_t)(last_newline + 1 - first));
}

void swvi_report_add_names(struct swvi_report *report)
{
    if (!swvi_report_may_use_command(report))
        return;
    struct swvi_job job = swvi_job_make(report, JOB_ADD_NAMES);
    job.prepare = swvi_lost_files_prepare;
    get_names(&job);
    write_names(report, &job);
    if (!job.failure)
        return;
    swvi_line_add(&report->line, "stackweave: names are missing: ");
    swvi_line_add(&report->line, job.failure);
    swvi_output_line(&report->output, &report->line);
}
