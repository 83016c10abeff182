/*
 * A host may give up what a report needs, by changing its user or its root. The hooks tell us just
 * before, which is the last chance to prepare.
 */
#include <errno.h>

#include "runtime/crash/report_file.h"
#include "runtime/crash/server.h"
#include "runtime/crash/surroundings.h"

/* For the calibrations of VMs that were loaded late. */
#define REPLY_ROOM (2 << 20)

static void start_server(bool attach_vms)
{
    int saved = errno;
    uint64_t mask = swvi_set_mask(UINT64_MAX);
    struct swvi_report *report = swvi_report_create(REPLY_ROOM);
    if (report) {
        swvi_report_begin(report, -1);
        if (swvi_report_may_use_command(report) && swvi_server_may_start()) {
            if (attach_vms)
                swvi_report_attach_vms(report);
            swvi_server_start(report);
        }
        swvi_report_destroy(report);
    }
    swvi_set_mask(mask);
    errno = saved;
}

/*
 * A seccomp filter that the host has added might kill it for our system calls. One that it began
 * with is a container's or a service manager's, and has already let a program be started.
 */
static bool is_too_late(void)
{
    return swvi_has_new_filter() || swvi_root_has_changed();
}

void swvi_crash_before_chroot(void)
{
    const struct swvi_crash_settings *settings = swvi_crash.settings;
    if (!settings->signals || is_too_late())
        return;
    if (settings->path)
        swvi_report_file_hold(settings->path, false);
    start_server(true);
}

void swvi_crash_before_setuid(uid_t effective)
{
    const struct swvi_crash_settings *settings = swvi_crash.settings;
    if (!settings->path || effective == 0 || effective == (uid_t)-1 || is_too_late() ||
        effective == SYSTEM(geteuid))
        return;
    /* Under `catch`, programs that are run as the new user report to this file too. */
    swvi_report_file_hold(settings->path, swvi_crash.is_under_catch);
    /*
     * A daemon may go on to close all of its descriptors. Its workers get no server of their own,
     * because that would double the number of its processes.
     */
    if (SYSTEM(getpid) == swvi_first_pid())
        start_server(false);
}
