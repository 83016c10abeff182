/* Starting and stopping the agent: from the environment as it is loaded, or by a call. */
#include <errno.h>
#include <stdlib.h>

#include <stackweave/faults.h>

#include "native/indexing/debug_frame.h"
#include "runtime/agent/agent.h"
#include "runtime/agent/environment.h"
#include "runtime/agent/jits.h"
#include "runtime/agent/protocol.h"
#include "runtime/agent/vms.h"
#include "runtime/crash/service.h"

static bool recording, catching;

int stackweave_agent_start(const char *invitation, const char *catch_options)
{
    if (invitation && recording && swvi_agent_is_abandoned()) {
        swvi_agent_stop_recording();
        recording = false;
    }
    if ((invitation && recording) || (catch_options && catching))
        return -EBUSY;
    /* First, since attaching a VM already captures, and the process may be in a sandbox. */
    if (invitation || catch_options) {
        swv_fault_recovery_install();
        swvi_agent_listen_to_jits();
    }
    int record_error = invitation ? swvi_agent_start_recording(invitation) : 0;
    int catch_error = catch_options ? swvi_agent_start_catching(catch_options) : 0;
    recording |= invitation && !record_error;
    catching |= catch_options && !catch_error;
    if (catch_options && catching && !recording) /* recording has attached them already */
        swvi_agent_attach_vms_for_reports();
    return record_error ? record_error : catch_error;
}

void stackweave_agent_stop(void)
{
    if (recording)
        swvi_agent_stop_recording();
    if (catching)
        swvi_crash_owner->withdraw();
    recording = catching = false;
}

__attribute__((constructor)) static void on_load(void)
{
    int saved_errno = errno;
    swvi_agent_interpose();
    const char *inspect = getenv(INSPECT_VARIABLE), *invitation = getenv(INVITATION_VARIABLE);
    const char *catch_options = secure_getenv(CATCH_VARIABLE);
    if (inspect) {
        swv_fault_recovery_install();
        swvi_agent_inspect_and_exit((int)strtol(inspect, NULL, 10));
    }
    if (catch_options)
        swvi_environment_remember(CATCH_VARIABLE "=", catch_options);
    int error = stackweave_agent_start(invitation, catch_options);
    if (invitation && (recording || (error != -EINVAL && error != -ECONNREFUSED)))
        swvi_environment_remember(INVITATION_VARIABLE "=", invitation);
    const char *debug_dirs = secure_getenv(DEBUG_DIRS_VARIABLE);
    if (debug_dirs && (recording || catching))
        swvi_environment_remember(DEBUG_DIRS_VARIABLE "=", debug_dirs);
    dlerror(); /* what we failed to find is not the host's error */
    errno = saved_errno;
}
