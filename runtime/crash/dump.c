/* The stacks of all threads, taken one after another. */
#include <errno.h>
#include <sys/prctl.h>

#include "runtime/crash/report.h"
#include "runtime/signals/threads.h"
#include "runtime/signals/work_stack.h"

/* Enough for a thousand threads with long stacks. */
#define DUMP_WIRE_ROOM (32 << 20)

struct dump {
    struct swvi_report *report;
    const void *context;
    int fd;
    int error;
};

static void walk(void *argument)
{
    struct dump *dump = argument;
    swvi_report_capture(dump->report, dump->context, 0);
}

static void capture(void *dump)
{
    swvi_call_with_faults_open(walk, dump);
}

/* The thread may have little stack left. */
static void visit(ucontext_t *context, void *user)
{
    struct dump *dump = user;
    dump->context = context;
    swvi_call_on_work_stack(dump->report->guest_stack, sizeof dump->report->guest_stack, capture,
                            dump);
}

static void print_thread(struct swvi_report *report, pid_t tid, const char *name, int error)
{
    swvi_report_add_thread(report, tid, name);
    swvi_line_add(&report->line, error == -EPERM ? ": no stack: it blocks SIGURG, or is in sigwait"
                                 : error == -ENOTSUP ? ": no stack: a raw clone made it"
                                 : error             ? ": no stack: it did not answer"
                                                     : ":");
    swvi_report_note(report);
    if (!error)
        swvi_report_print(report);
}

static void dump_other_thread(pid_t tid, void *user)
{
    struct dump *dump = user;
    if (dump->report->output.error || tid == SYSTEM(gettid))
        return;
    char name[16];
    swvi_thread_name(tid, name);
    int error = swvi_visit(tid, visit, dump);
    if (error != -ESRCH)
        print_thread(dump->report, tid, name, error);
}

static void dump_all(void *argument)
{
    struct dump *dump = argument;
    struct swvi_report *report = dump->report;
    swvi_report_begin(report, dump->fd);
    swvi_line_add(&report->line, "stackweave: all threads of process ");
    swvi_line_decimal(&report->line, (uint64_t)SYSTEM(getpid));
    swvi_output_line(&report->output, &report->line);

    swvi_report_hold_raw(report);
    swvi_report_attach_vms(report);
    char name[16] = "";
    SYSTEM(prctl, PR_GET_NAME, name);
    capture(dump);
    print_thread(report, (pid_t)SYSTEM(gettid), name, 0);
    dump->error = swvi_each_tid(dump_other_thread, dump);
    if (dump->error) {
        swvi_line_add(&report->line, "other threads are missing: cannot open /proc/self/task");
        swvi_report_note(report);
    }
    swvi_report_add_names(report);
    if (report->output.error)
        dump->error = report->output.error;
}

int swvi_dump_threads(const void *context, int fd)
{
    if (fd < 0)
        return -EBADF;
    if (!swvi_visits_begin())
        return -EBUSY;
    uint64_t mask = swvi_set_mask(UINT64_MAX);
    struct dump dump = {swvi_report_create(DUMP_WIRE_ROOM), context, fd, -ENOMEM};
    if (dump.report) {
        swvi_call_on_work_stack(dump.report->stack, sizeof dump.report->stack, dump_all, &dump);
        swvi_report_destroy(dump.report);
    }
    swvi_visits_end();
    swvi_set_mask(mask);
    return dump.error;
}
