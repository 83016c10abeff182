#include "cli/attach/enlist.h"

#include <errno.h>

#include "cli/attach/inject.h"
#include "cli/attach/status.h"
#include "cli/attach/visit.h"
#include "cli/record/images.h"
#include "runtime/signals/threads.h"
#include "symbols/jit_files/identity.h"

#define MOST_DESCRIPTORS 4096

/* The address is in use already if an earlier process was of the same namespace. */
static bool listen_beside(struct swvi_target *target, struct swvi_listener *listener)
{
    if (swvi_share_namespace(getpid(), swvi_living_thread(target->pid), "net"))
        return true;
    int fd = swvi_target_socket(target);
    int error = fd < 0 ? 0 : swvi_listener_add(listener, fd);
    if (error && error != -EADDRINUSE)
        return swvi_target_fail(target, "cannot listen in its network namespace: %s",
                                strerror(-error));
    return fd >= 0;
}

/* What the hooks would have learnt from its calls of signalfd. A server makes those early. */
static uint64_t signals_read_by_name(pid_t tid)
{
    char path[48];
    struct swvi_ids fds = {0};
    snprintf(path, sizeof path, "/proc/%d/fd", tid);
    swvi_ids_list(&fds, path);
    uint64_t all = 0;
    for (size_t i = 0; i < fds.count && i < MOST_DESCRIPTORS; i++) {
        char text[32] = "";
        snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fds.items[i]);
        if (readlink(path, text, sizeof text - 1) < 0 || strcmp(text, "anon_inode:[signalfd]") != 0)
            continue;
        snprintf(path, sizeof path, "fdinfo/%d", fds.items[i]);
        swvi_proc_field(tid, path, "sigmask", text, sizeof text);
        uint64_t signals = strtoull(text, NULL, 16);
        all |= swvi_is_every_signal(signals) ? 0 : signals;
    }
    free(fds.items);
    return all;
}

static void tell_of_thread(struct swvi_visit *visit, enum swvi_guest_task task, pid_t tid)
{
    struct swvi_guest_request request = {.task = task,
                                         .tid = (pid_t)swvi_status_number(tid, "NSpid")};
    swvi_visit_ask(visit, &request, -1, &(struct swvi_guest_answer){0});
}

static void adopt(pid_t tid, void *visit)
{
    tell_of_thread(visit, GUEST_ADOPT, tid);
}

/* Threads that keep SIGURG blocked in order to read it are sampled by the spare signal. */
static void adopt_readers(struct swvi_visit *visit)
{
    const uint64_t sigurg = SIGNAL_BIT(SIGURG), spare = SIGNAL_BIT(SPARE_SIGNAL);
    struct swvi_ids threads = {0};
    swvi_threads_of(visit->target->pid, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        pid_t tid = threads.items[i];
        if ((swvi_status_signals(tid, "SigBlk") & (sigurg | spare | PASSING_MASK)) == sigurg &&
            swvi_check_libc_thread(tid) == 0)
            tell_of_thread(visit, GUEST_ADOPT_READER, tid);
    }
    free(threads.items);
}

static bool start_sampling(struct swvi_visit *visit, const struct swvi_invitation *invitation)
{
    struct swvi_target *target = visit->target;
    struct swvi_guest_request request = {.task = GUEST_RECORD, .invitation = *invitation};
    memcpy(request.name, target->name, sizeof request.name);
    request.awaited = signals_read_by_name(swvi_living_thread(target->pid));
    struct swvi_jit_process process;
    if (swvi_jit_process_find(target->pid, NULL, &process))
        request.lineage = process.lineage;
    struct swvi_guest_answer answer;
    if (!swvi_visit_ask(visit, &request, -1, &answer))
        return false;
    if (answer.error == -EBUSY)
        return swvi_target_fail(target, "it is being sampled already, by another recorder or by "
                                        "itself; end that first");
    if (answer.error)
        return swvi_target_fail(target, "%s", swvi_sampler_failure((int)answer.error));
    if (request.awaited & SIGNAL_BIT(SIGURG))
        adopt_readers(visit);
    if (answer.value)
        swvi_open_masks(target, answer.value, adopt, visit);
    return true;
}

bool swvi_enlist(struct swvi_target *target, struct swvi_listener *listener, const char *agent_path)
{
    struct swvi_visit visit;
    bool is_sampled = swvi_visit_begin(&visit, target, agent_path) &&
                      listen_beside(target, listener) &&
                      start_sampling(&visit, &listener->invitation);
    swvi_visit_end(&visit);
    if (is_sampled && listener->invitation.sampling.clock == SWV_CLOCK_WALL)
        swvi_rehouse(target);
    return is_sampled;
}
