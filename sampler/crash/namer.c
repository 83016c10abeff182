/*
 * Running the command that adds names. A supervisor stands between it and the host: a child that
 * never calls exec can end without SIGCHLD, and the host's wait calls cannot see it. Both share
 * our memory, so a large heap costs nothing, and no fork handler runs.
 */
#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sampler/crash/report.h"

struct job {
    struct swvi_report *report;
    const char *failure; /* NULL once the command has succeeded */
};

/* These run on stacks that a sanitizer knows nothing of, and never unwind them. */
#define CHILD __attribute__((no_sanitize_address)) static int

CHILD run_command(void *argument)
{
    const struct swvi_crash_settings *settings = ((struct job *)argument)->report->settings;
    const char *arguments[] = {"stackweave", "catch", "--add-names", NULL};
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
    job->failure = status ? "the stackweave command failed" : NULL;
    return 0;
}

static const char *try_naming(struct swvi_report *report)
{
    if (!report->settings->command)
        return "the stackweave command was not found";
    struct job job = {report, "no process could be started"};
    int child = clone(supervise, STACK_TOP(report->guest_stack), CLONE_VM | CLONE_VFORK, &job);
    if (child > 0)
        SYSTEM(wait4, child, NULL, __WCLONE);
    return job.failure ? job.failure : report->wire_full ? "there are too many frames" : NULL;
}

void swvi_report_add_names(struct swvi_report *report)
{
    const struct swvi_crash_settings *settings = report->settings;
    if (report->output.error || !settings->signals || (settings->flags & SWV_CRASH_RAW_ONLY))
        return;
    const char *failure = try_naming(report);
    if (!failure)
        return;
    swvi_line_add(&report->line, "stackweave: names are missing: ");
    swvi_line_add(&report->line, failure);
    swvi_output_line(&report->output, &report->line);
}
