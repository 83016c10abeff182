#include "runtime/crash/server.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "runtime/crash/report_file.h"
#include "runtime/crash/surroundings.h"

#define NAP_US 200

static struct swvi_wire_mailbox *_Atomic mailbox;

/*
 * The lock belongs to the open file, which the mapping keeps open. So it lasts for as long as any
 * process has the mapping, and the server learns that all have gone by waiting for it. The mapping
 * is unlocked before it is accessible, or mlockall(MCL_FUTURE) would fill it in.
 */
static bool make_mailbox(void)
{
    const size_t size = sizeof *mailbox;
    if (SYSTEM(memfd_create, "stackweave-mailbox", 0) != JOB_MAILBOX_FD ||
        SYSTEM(ftruncate, JOB_MAILBOX_FD, size) < 0 || SYSTEM(flock, JOB_MAILBOX_FD, LOCK_EX) < 0)
        return false;
    long start = SYSTEM(mmap, 0, size, PROT_NONE, MAP_SHARED, JOB_MAILBOX_FD, 0);
    if (start < 0)
        return false;
    mailbox = (struct swvi_wire_mailbox *)start;
    SYSTEM(munlock, start, size);
    SYSTEM(madvise, start, size, MADV_DONTDUMP);
    return SYSTEM(mprotect, start, size, PROT_READ | PROT_WRITE) == 0;
}

static bool prepare_descriptors(struct swvi_job *job)
{
    const char *path = job->report->settings->path;
    if (!make_mailbox())
        return false;
    int fd = path ? swvi_report_file_open_to_share(path) : -1;
    if (fd == JOB_REPORT_FILE_FD)
        SYSTEM(fcntl, fd, F_SETFD, 0);
    else if (fd >= 0)
        SYSTEM(dup3, fd, JOB_REPORT_FILE_FD, 0);
    return true;
}

/*
 * The server is an orphan. A host that adopts orphans would get a child that it does not know, and
 * might wait for it for ever. And after unshare(CLONE_NEWPID), the first process that is started
 * becomes the new namespace's init, which the host means to start itself.
 */
static bool would_disturb_host(void)
{
    int adopts = 0;
    struct stat ours = {0}, childrens = {0};
    return SYSTEM(getpid) == 1 || swvi_first_pid() == 1 ||
           SYSTEM(prctl, PR_GET_CHILD_SUBREAPER, &adopts) < 0 || adopts ||
           SYSTEM(newfstatat, AT_FDCWD, "/proc/thread-self/ns/pid", &ours, 0) < 0 ||
           SYSTEM(newfstatat, AT_FDCWD, "/proc/thread-self/ns/pid_for_children", &childrens, 0) <
               0 ||
           !swvi_is_same_file(&ours, &childrens);
}

bool swvi_server_may_start(void)
{
    return !mailbox && !would_disturb_host();
}

void swvi_server_start(struct swvi_report *report)
{
    static atomic_flag starting = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&starting))
        return;
    struct swvi_job job = swvi_job_make(report, JOB_SERVE);
    job.prepare = prepare_descriptors;
    swvi_job_run(&job);
    if (job.failure && mailbox)
        SYSTEM(munmap, atomic_exchange(&mailbox, NULL), sizeof *mailbox);
    atomic_flag_clear(&starting);
}

/* A process may be killed during its turn, so a turn ends by itself at its time limit. */
static bool take_turn(struct swvi_wire_mailbox *box, uint64_t limit_ms)
{
    for (uint64_t now_ms; (now_ms = swvi_now_ms()) < limit_ms; swvi_nap_us(NAP_US)) {
        uint64_t taken_until_ms = box->taken_until_ms;
        if (taken_until_ms < now_ms &&
            atomic_compare_exchange_strong(&box->taken_until_ms, &taken_until_ms, limit_ms))
            return true;
    }
    return false;
}

static void end_turn(struct swvi_wire_mailbox *box, uint64_t limit_ms)
{
    atomic_compare_exchange_strong(&box->taken_until_ms, &limit_ms, 0);
}

/* Returns false if the time limit passes first. Otherwise read the answer, and end the turn. */
static bool ask(struct swvi_wire_mailbox *box, enum swvi_wire_request kind, const char *request,
                size_t size, uint64_t limit_ms)
{
    if (!take_turn(box, limit_ms))
        return false;
    memcpy(box->request, request, size);
    box->request_size = (uint32_t)size;
    box->kind = kind;
    uint32_t ticket = ++box->asked;
    SYSTEM(futex, &box->asked, FUTEX_WAKE, 1);
    for (; box->answered != ticket; swvi_nap_us(NAP_US))
        if (swvi_now_ms() >= limit_ms)
            return false;
    return true;
}

static const char *take_names(const struct swvi_wire_mailbox *box, struct swvi_job *job)
{
    size_t size = box->reply_size;
    size_t room = job->reply_room < sizeof box->reply ? job->reply_room : sizeof box->reply;
    job->reply_size = size < room ? size : room;
    memcpy(job->reply, box->reply, job->reply_size);
    return size > room ? FAILURE_TOO_LONG : box->error ? FAILURE_IN_COMMAND : NULL;
}

bool swvi_server_add_names(struct swvi_job *job)
{
    struct swvi_wire_mailbox *box = mailbox;
    const struct swvi_report *report = job->report;
    uint64_t limit_ms = swvi_now_ms() + report->settings->timeout_ms;
    if (!box)
        return false;
    if (report->wire_size > sizeof box->request) {
        job->failure = FAILURE_TOO_LONG;
    } else if (ask(box, REQUEST_NAMES, report->wire, report->wire_size, limit_ms)) {
        job->failure = take_names(box, job);
        end_turn(box, limit_ms);
    } else {
        job->failure = FAILURE_TOO_SLOW;
    }
    return true;
}

bool swvi_server_has_file(void)
{
    return mailbox && mailbox->has_file;
}

int swvi_server_append(const char *bytes, size_t size, uint64_t patience_ms)
{
    struct swvi_wire_mailbox *box = mailbox;
    uint64_t limit_ms = swvi_now_ms() + patience_ms;
    if (size > sizeof box->request)
        return -EMSGSIZE;
    if (!ask(box, REQUEST_APPEND, bytes, size, limit_ms))
        return -ETIMEDOUT;
    int error = box->error;
    end_turn(box, limit_ms);
    return error;
}
