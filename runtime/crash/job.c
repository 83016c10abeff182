/*
 * A supervisor process stands between the host and the command. It never calls exec, so it can end
 * without SIGCHLD, and the host's wait calls cannot see it. It shares the host's memory, so a large
 * heap costs nothing, and no fork handler runs.
 *
 * The command's input and output are pipes, which a limit on the size of files does not affect.
 */
#include "runtime/crash/job.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/util.h"

/* The supervisor's descriptors, in the order in which two calls of pipe2 give them. */
enum {
    COMMANDS_INPUT,
    TO_COMMAND,
    FROM_COMMAND,
    COMMANDS_OUTPUT
};

_Static_assert(JOB_MAILBOX_FD == COMMANDS_OUTPUT + 1, "it is the next descriptor to be opened");

/* These run on stacks that a sanitizer knows nothing of, and never unwind them. */
#define CHILD __attribute__((no_sanitize_address)) static int

CHILD run_command(void *argument)
{
    const struct swvi_job *job = argument;
    const struct swvi_crash_settings *settings = job->report->settings;
    const char *arguments[] = {"stackweave", "catch", job->name, NULL};
    const char *environment[] = {settings->lineage, settings->library_path, settings->debug_dirs,
                                 NULL};
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(environment); i++)
        if (environment[i])
            environment[count++] = environment[i];
    environment[count] = NULL;
    SYSTEM(dup3, COMMANDS_OUTPUT, STDOUT_FILENO, 0);
    SYSTEM(dup3, COMMANDS_OUTPUT, STDERR_FILENO, 0);
    SYSTEM(close, COMMANDS_OUTPUT);
    SYSTEM(execve, settings->command, arguments, environment);
    return 127;
}

/* Kernels before 5.9 lack close_range. */
static void close_between(unsigned first, unsigned last)
{
    if (SYSTEM(close_range, first, last, 0) < 0)
        for (unsigned fd = first; fd <= last && fd < 1024; fd++)
            SYSTEM(close, fd);
}

/* The command gets none of the host's descriptors. `kept` closes on exec, or is negative. */
static bool make_pipes(int kept)
{
    if (kept > 0)
        close_between(0, (unsigned)kept - 1);
    close_between(kept > 0 ? (unsigned)kept + 1 : 0, ~0U);
    int ends[4];
    return SYSTEM(pipe2, ends, 0) == 0 && SYSTEM(pipe2, ends + 2, 0) == 0 &&
           SYSTEM(fcntl, TO_COMMAND, F_SETFL, O_NONBLOCK) == 0;
}

/* The run of the command's input that begins at an offset. It is empty at the end. */
static struct swvi_piece input_from(const struct swvi_report *report, size_t offset)
{
    const size_t header = sizeof(struct swvi_wire_header);
    if (offset < header)
        return (struct swvi_piece){report->wire + offset, header - offset};
    for (const struct swvi_wired_image *image = report->images; image; image = image->next) {
        if (offset - header < image->size)
            return (struct swvi_piece){image->records + offset - header,
                                       image->size - (offset - header)};
        offset -= image->size;
    }
    return (struct swvi_piece){report->wire + offset, report->wire_size - offset};
}

/* Sends what the pipe takes. Returns false once all is sent, or the command has stopped reading. */
static bool send_more(const struct swvi_report *report, size_t *sent)
{
    struct swvi_piece rest = input_from(report, *sent);
    long size = SYSTEM(write, TO_COMMAND, rest.bytes, rest.size);
    *sent += size > 0 ? (size_t)size : 0;
    return size == -EAGAIN || (size > 0 && input_from(report, *sent).size);
}

/* Goes on until the command has closed its output. Returns NULL then, or else the failure. */
static const char *exchange(struct swvi_job *job, uint64_t limit_ms)
{
    struct pollfd pipes[] = {{FROM_COMMAND, POLLIN, 0}, {TO_COMMAND, POLLOUT, 0}};
    size_t sent = 0;
    for (uint64_t now_ms; (now_ms = swvi_now_ms()) < limit_ms;) {
        struct timespec left = swvi_from_ns((limit_ms - now_ms) * NS_PER_MS);
        if (SYSTEM(ppoll, pipes, 2, &left) <= 0)
            continue;
        if (pipes[1].revents && !send_more(job->report, &sent)) {
            SYSTEM(close, TO_COMMAND);
            pipes[1].fd = -1;
        }
        if (!pipes[0].revents)
            continue;
        if (job->reply_size == job->reply_room)
            return FAILURE_TOO_LONG;
        long size = SYSTEM(read, FROM_COMMAND, job->reply + job->reply_size,
                           job->reply_room - job->reply_size);
        if (size <= 0)
            return NULL;
        job->reply_size += (size_t)size;
    }
    return FAILURE_TOO_SLOW;
}

static const char *await_exit(int child, uint64_t limit_ms)
{
    int status = -1;
    while (SYSTEM(wait4, child, &status, WNOHANG) == 0) {
        if (swvi_now_ms() > limit_ms) {
            SYSTEM(kill, child, SIGKILL);
            return FAILURE_TOO_SLOW;
        }
        swvi_nap_us(200);
    }
    return status ? FAILURE_IN_COMMAND : NULL;
}

CHILD see_through(struct swvi_job *job, int terminal)
{
    struct swvi_report *report = job->report;
    uint64_t limit_ms = swvi_now_ms() + report->settings->timeout_ms;
    __sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (!make_pipes(terminal) || (job->prepare && !job->prepare(job)))
        return 0;
    char *stack = report->guest_stack + sizeof report->guest_stack / 2;
    int child = clone(run_command, stack, CLONE_VM | CLONE_VFORK | SIGCHLD, job);
    if (child < 0)
        return 0;
    SYSTEM(close, COMMANDS_INPUT);
    SYSTEM(close, COMMANDS_OUTPUT);
    job->failure = exchange(job, limit_ms);
    if (job->failure)
        SYSTEM(kill, child, SIGKILL);
    else
        job->failure = await_exit(child, limit_ms);
    return 0;
}

/* If the host is killed meanwhile, only this process can still write the lines that are held. */
CHILD supervise(void *argument)
{
    struct swvi_job *job = argument;
    struct swvi_report *report = job->report;
    struct swvi_output terminal = report->output;
    terminal.fd = report->held_size ? (int)SYSTEM(fcntl, terminal.fd, F_DUPFD_CLOEXEC,
                                                  JOB_FIRST_LOST_FILE + JOB_MOST_LOST_FILES)
                                    : -1;
    see_through(job, terminal.fd);
    if (terminal.fd >= 0 && SYSTEM(getppid) != job->host) {
        swvi_output_bytes(&terminal, report->held, report->held_size);
        report->held_size = 0;
        report->is_holding = false;
    }
    return 0;
}

struct swvi_job swvi_job_make(struct swvi_report *report, const char *name)
{
    char *end = (char *)report + report->size;
    size_t room = (size_t)(end - (report->wire + report->wire_size)) & ~(size_t)7;
    return (struct swvi_job){
        .report = report, .name = name, .reply = end - room, .reply_room = room};
}

void swvi_job_run(struct swvi_job *job)
{
    job->failure = "the stackweave command was not found";
    if (!job->report->settings->command)
        return;
    job->failure = "no process could be started";
    job->host = (pid_t)SYSTEM(getpid);
    int child = clone(supervise, STACK_TOP(job->report->guest_stack), CLONE_VM | CLONE_VFORK, job);
    if (child > 0)
        SYSTEM(wait4, child, NULL, __WCLONE);
}
