#include "cli/attach/enlist.h"

#include <errno.h>

#include "cli/attach/inject.h"
#include "cli/attach/status.h"
#include "cli/attach/visit.h"
#include "cli/record/images.h"
#include "symbols/jit_files/identity.h"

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

static void adopt(pid_t tid, void *visit)
{
    struct swvi_guest_request request = {.task = GUEST_ADOPT,
                                         .tid = (pid_t)swvi_status_number(tid, "NSpid")};
    swvi_visit_ask(visit, &request, -1, &(struct swvi_guest_answer){0});
}

static bool start_sampling(struct swvi_visit *visit, const struct swvi_invitation *invitation)
{
    struct swvi_target *target = visit->target;
    struct swvi_guest_request request = {.task = GUEST_RECORD, .invitation = *invitation};
    memcpy(request.name, target->name, sizeof request.name);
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
    return is_sampled;
}
