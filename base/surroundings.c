/* What checked reads learn of the process once, as this copy of the core is loaded. */
#include <unistd.h>

#include "base/copies.h"
#include "base/recovery.h"
#include "base/valgrind.h"

/* For the frames of a VM's callback under the one that asked, and for the fault handler's own. */
#define STACK_BESIDE_SIGNAL_FRAME 4096

static struct swvi_recovery ours = {.size = sizeof ours,
                                    .copy = swvi_recovering_copy,
                                    .copy_failed = swvi_recovering_copy_failed,
                                    .compare = swvi_recovering_compare};

struct swvi_recovery *swvi_recovery = &ours;
bool swvi_routines_are_ours;
bool swvi_under_valgrind;

__attribute__((constructor(SWVI_CLAIM_PRIORITY))) static void learn_surroundings(void)
{
    swvi_under_valgrind = swvi_valgrind(VALGRIND_IS_RUNNING, 0, 0);
    swvi_recovery = (struct swvi_recovery *)swvi_copies_claim(SWVI_SERVICE_RECOVERY, &ours);
    if (swvi_recovery != &ours)
        return;
    swvi_routines_are_ours = true;
    ours.fault_room = (size_t)sysconf(_SC_MINSIGSTKSZ) + STACK_BESIDE_SIGNAL_FRAME;
    ours.began_filtered = swvi_thread_is_filtered();
}
