#include "runtime/agent/vms.h"

#include <errno.h>
#include <unistd.h>

#include "base/util.h"
#include "hosts/attach.h"

static void list_finding(const struct swvi_finding *finding, void *user)
{
    struct swvi_first_vms *vms = user;
    if (vms->count < ARRAY_LENGTH(vms->found))
        vms->found[vms->count++] = *finding;
}

/* The loader lists the executable first. */
static int note_executable(struct dl_phdr_info *object, size_t size, void *user)
{
    (void)size;
    struct swvi_first_vms *vms = user;
    vms->executable_bias = object->dlpi_addr;
    return 1;
}

void swvi_agent_attach_vms(struct swvi_first_vms *vms)
{
    vms->count = 0;
    swvi_attach_all(list_finding, vms);
    dl_iterate_phdr(note_executable, vms);
    struct swvi_binary agent;
    bool is_found = swvi_binary_at((uintptr_t)swvi_agent_attach_vms, &agent);
    vms->agent_bias = is_found ? agent.module.bias : vms->executable_bias;
}

/* A runtime that we do not support at all is passed over, or every Perl script would print a line.
 */
static void print_refusal(const struct swvi_finding *finding, void *user)
{
    (void)user;
    if (finding->result == -ENOTSUP)
        dprintf(STDERR_FILENO, "stackweave: reports will lack the frames of %s: %s\n",
                finding->name, finding->reason);
}

void swvi_agent_attach_vms_for_reports(void)
{
    swvi_attach_all(print_refusal, NULL);
}
