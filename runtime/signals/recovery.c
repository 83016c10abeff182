/* Fault recovery as a client of the owner of signals. The loads themselves are in base/. */
#include <errno.h>

#include <stackweave/faults.h>

#include "runtime/crash/service.h"
#include "runtime/signals/service.h"

int swv_fault_recovery_install(void)
{
    /* A copy of release 1.0 that owns crash reports keeps its own handlers in the kernel. */
    if (swvi_crash_owner_is_1_0)
        return -EBUSY;
    int error = swvi_signals_owner->take_faults();
    return error ? error : swv_fault_recovery_declare();
}
