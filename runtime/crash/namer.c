/*
 * Giving jobs to the command. A supervisor stands between it and the host: a child that
 * never calls exec can end without SIGCHLD, and the host's wait calls cannot see it. Both share
 * our memory, so a large heap costs nothing, and no fork handler runs.
 */
#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hosts/parcel.h"
#include "runtime/crash/report.h"

struct job {
    struct swvi_report *report;
    const char *name;
    bool wants_reply;
    const char *reply; /* the file as the command left it, mapped; or NULL */
    size_t reply_size;
    const char *failure; /* NULL once the command has succeeded */
};

/* These run on stacks that a sanitizer knows nothing of, and never unwind them. */
#define CHILD __attribute__((no_sanitize_address)) static int

CHILD run_command(void *argument)
{
    const struct job *job = argument;
    const struct swvi_crash_settings *settings = job->report->settings;
    const char *arguments[] = {"stackweave", "catch", job->name, NULL};
    const char *environment[] = {settings->library_path, NULL};
    SYSTEM(execve, settings->command, arguments, environment);
    return 127;
}

/* The frames on stdin, the report's file on stdout and stderr, and nothing else of the host's. */
static bool set_descriptors(const struct swvi_report *report)
{
    int fd = report->output.fd;
    for (int to = STDOUT_FILENO; to <= STDERR_FILENO; to++)
        if ((to == fd ? SYSTEM(fcntl, fd, F_SETFD, 0) : SYSTEM(dup3, fd, to, 0)) < 0)
            return false;
    SYSTEM(close, STDIN_FILENO);
    SYSTEM(close_range, STDERR_FILENO + 1, ~0U, 0);
    return SYSTEM(memfd_create, "stackweave-frames", 0) == STDIN_FILENO &&
           SYSTEM(pwrite64, STDIN_FILENO, report->wire, report->wire_size, 0) ==
               (long)report->wire_size;
}

/* The supervisor shares our memory, so the mapping is ours too, and outlives it. */
static void map_reply(struct job *job)
{
    struct stat status = {0};
    if (SYSTEM(fstat, STDIN_FILENO, &status) < 0)
        return;
    long reply = SYSTEM(mmap, 0, status.st_size, PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0);
    if (reply < 0)
        return;
    job->reply = (const char *)reply;
    job->reply_size = (size_t)status.st_size;
}

CHILD supervise(void *argument)
{
    struct job *job = argument;
    struct swvi_report *report = job->report;
    uint64_t limit = swvi_crash_now_ms() + report->settings->timeout_ms;
    __sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (!set_descriptors(report))
        return 0;
    char *stack = report->guest_stack + sizeof report->guest_stack / 2;
    int child = clone(run_command, stack, CLONE_VM | CLONE_VFORK | SIGCHLD, job);
    if (child < 0)
        return 0;
    int status = -1;
    while (SYSTEM(wait4, child, &status, WNOHANG) == 0) {
        if (swvi_crash_now_ms() > limit) {
            SYSTEM(kill, child, SIGKILL);
            job->failure = "the time limit passed";
            return 0;
        }
        swvi_crash_nap_us(2000);
    }
    if (!status && job->wants_reply)
        map_reply(job);
    job->failure = status ? "the stackweave command failed" : NULL;
    return 0;
}

static bool may_start_processes(const struct swvi_report *report)
{
    const struct swvi_crash_settings *settings = report->settings;
    return !report->output.error && settings->signals && !(settings->flags & SWV_CRASH_RAW_ONLY);
}

static void run_job(struct job *job)
{
    job->failure = "the stackweave command was not found";
    if (!job->report->settings->command)
        return;
    job->failure = "no process could be started";
    int child = clone(supervise, STACK_TOP(job->report->guest_stack), CLONE_VM | CLONE_VFORK, job);
    if (child > 0)
        SYSTEM(wait4, child, NULL, __WCLONE);
}

bool swvi_report_attach_vms(struct swvi_report *report)
{
    const struct link_map *last = swvi_crash.last_at_start;
    if (!last || !last->l_next || !may_start_processes(report))
        return false;
    struct job job = {.report = report, .name = JOB_FIND_VMS, .wants_reply = true};
    run_job(&job);
    if (!job.reply)
        return false;
    bool attached = false;
    const struct swvi_parcel *parcel;
    for (size_t at = 0; (parcel = swvi_parcel_next(job.reply, job.reply_size, &at));)
        attached |= swvi_parcel_adopt(parcel) == 0;
    SYSTEM(munmap, job.reply, job.reply_size);
    return attached;
}

void swvi_report_add_names(struct swvi_report *report)
{
    if (!may_start_processes(report))
        return;
    struct job job = {.report = report, .name = JOB_ADD_NAMES};
    run_job(&job);
    if (!job.failure && !report->wire_full)
        return;
    swvi_line_add(&report->line, "stackweave: names are missing: ");
    swvi_line_add(&report->line, job.failure ? job.failure : "there are too many frames");
    swvi_output_line(&report->output, &report->line);
}
