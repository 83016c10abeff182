/* The calls of hosts.h, and the status that the public calls give of what they found. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/each_module.h"
#include "hosts/attach.h"
#include "hosts/table.h"

void swvi_tally_add(const struct swvi_finding *finding, void *user)
{
    struct swvi_tally *tally = user;
    swv_host_status *status = &tally->status;
    if (finding->result == 0) {
        size_t used = strlen(status->name);
        snprintf(status->name + used, sizeof status->name - used, "%s%s", used ? ", " : "",
                 finding->name);
        tally->attached++;
        return;
    }
    size_t used = strlen(status->reason);
    snprintf(status->reason + used, sizeof status->reason - used, "%s%s%s%s: %s", used ? "; " : "",
             finding->file, *finding->file ? ": " : "", finding->name, finding->reason);
    if (!tally->first_error)
        tally->first_error = finding->result == -ENOSYS ? -ENOTSUP : finding->result;
}

int swvi_tally_result(struct swvi_tally *tally, const char *absent)
{
    if (tally->attached)
        return tally->attached;
    if (tally->first_error)
        return tally->first_error;
    snprintf(tally->status.reason, sizeof tally->status.reason, "%s", absent);
    return -ENOENT;
}

int swv_hosts_attach(swv_host_status *status)
{
    if (status && status->size < sizeof *status)
        return -EINVAL;
    struct swvi_tally tally = {.status.size = status ? status->size : 0};
    swvi_attach_all(swvi_tally_add, &tally);
    int result = swvi_tally_result(&tally, "no VM is loaded");
    if (status)
        *status = tally.status;
    return result;
}

struct listener {
    swv_hosts_fn *each;
    void *user;
};

static int list_if_vm(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size;
    const struct listener *listener = user;
    struct swvi_binary binary = swvi_binary_of(info);
    int row = swvi_recognise(&binary, NULL);
    if (row < 0)
        return 0;
    const struct swvi_host *host = swvi_hosts[row];
    int state = !host->describe ? -ENOTSUP : swvi_is_adopted(&binary.module) ? 0 : -ENOENT;
    listener->each(&binary.module, host->name, state, listener->user);
    return 0;
}

void swv_hosts_list(swv_hosts_fn *each, void *user)
{
    if (each)
        swvi_each_module(list_if_vm, &(struct listener){each, user});
}
