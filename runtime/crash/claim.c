/* Finding the copy that owns crash reporting, and forwarding to it. */
#include "base/copies.h"
#include "runtime/crash/altstack.h"
#include "runtime/crash/crash.h"

static const struct swvi_crash_service ours = {
    .size = sizeof ours,
    .install = swvi_crash_install,
    .uninstall = swvi_crash_uninstall,
    .thread_attach = swvi_crash_attach_thread,
    .dump_threads = swvi_dump_threads,
    .create_thread = swvi_crash_create_thread,
    .create_c11_thread = swvi_crash_create_c11_thread,
    .set_action = swvi_signal_set_action,
    .set_handler = swvi_signal_set_handler,
    .before_exit = swvi_fault_before_exit,
    .before_kill = swvi_fault_before_kill,
    .set_altstack = swvi_altstack_set,
    .before_wait = swvi_mask_before_wait,
};

const struct swvi_crash_service *swvi_crash_owner = &ours;

__attribute__((constructor(SWVI_CLAIM_PRIORITY))) static void claim(void)
{
    static struct swvi_crash_service fallbacks = {.size = sizeof fallbacks};
    swvi_crash_owner = swvi_copies_join(SWVI_SERVICE_CRASH, &ours, &fallbacks);
}

int swv_crash_install(const swv_crash_options *options)
{
    return swvi_crash_owner->install(options, false);
}

void swv_crash_uninstall(void)
{
    swvi_crash_owner->uninstall();
}

int swv_crash_thread_attach(void)
{
    return swvi_crash_owner->thread_attach();
}
