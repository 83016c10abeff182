/*
 * Finding the copy of the library that owns signals, sampling and crash reports: see base/copies.h.
 * The sampler and crash reports are clients of the owner of signals, and must live in its copy. So
 * whichever copy claims one of them offers that owner's, not its own.
 */
#include "base/copies.h"
#include "runtime/crash/crash.h"
#include "runtime/sampler/state.h"
#include "runtime/signals/hooks.h"
#include "runtime/signals/owner.h"

/* Release 1.0 does not pass the flags. */
static sighandler_t set_handler_of_1_0(swvi_signal_fn *next, int number, sighandler_t handler)
{
    return swvi_action_set_handler(next, number, handler,
                                   next == __sysv_signal ? SA_RESETHAND | SA_NODEFER : SA_RESTART);
}

static const struct swvi_crash_service crash = {
    .size = sizeof crash,
    .install = swvi_crash_install,
    .uninstall = swvi_crash_uninstall,
    .thread_attach = swvi_crash_attach_thread,
    .dump_threads = swvi_dump_threads,
    .create_thread = swvi_create_thread,
    .create_c11_thread = swvi_create_c11_thread,
    .set_action = swvi_action_set,
    .set_handler = set_handler_of_1_0,
    .before_exit = swvi_signals_before_exit,
    .before_kill = swvi_signals_before_kill,
    .set_altstack = swvi_stack_set,
    .before_wait = swvi_mask_before_wait,
    .withdraw = swvi_crash_withdraw,
    .before_chroot = swvi_crash_before_chroot,
    .before_setuid = swvi_crash_before_setuid,
};

static const struct swvi_signals_service signals = {
    .size = sizeof signals,
    .sampler = &swvi_our_sampler,
    .crash = &crash,
    .note_interposed = swvi_signals_note_interposed,
    .take_faults = swvi_signals_take_faults,
    .create_thread = swvi_create_thread,
    .create_c11_thread = swvi_create_c11_thread,
    .set_action = swvi_action_set,
    .set_handler = swvi_action_set_handler,
    .set_altstack = swvi_stack_set,
    .set_mask = swvi_mask_set,
    .before_wait = swvi_mask_before_wait,
    .wait = swvi_wait_for_signal,
    .before_masked_wait = swvi_wait_note_mask,
    .ended_a_wait = swvi_wait_was_ended,
    .before_exit = swvi_signals_before_exit,
    .before_kill = swvi_signals_before_kill,
    .before_exec = swvi_signals_before_exec,
    .after_exec = swvi_signals_after_exec,
    .send_sigurg = swvi_sigurg_send,
    .before_filter = swvi_signals_before_filter,
    .before_jump = swvi_mask_before_jump,
    .capture_thread = swvi_capture_thread,
};

const struct swvi_signals_service *swvi_signals_owner = &signals;
const struct swvi_crash_service *swvi_crash_owner = &crash;
bool swvi_crash_owner_is_1_0;
static const struct swvi_sampler_service *sampler_owner = &swvi_our_sampler;

/* A sampler of release 1.0 has a ring of another layout, so it serves only the copies of 1.0. */
const struct swvi_sampler_service *swvi_sampler_service(void)
{
    return sampler_owner;
}

bool swvi_sampler_offer_to_1_0(void)
{
    const void *ours = swvi_signals_owner->sampler;
    return swvi_copies_claim(SWVI_SERVICE_SAMPLER, ours) == ours;
}

static void uninstall_instead(void)
{
    swvi_crash_owner->uninstall();
}

static void ignore_chroot(void)
{
}

static void ignore_setuid(uid_t effective)
{
    (void)effective;
}

__attribute__((constructor(SWVI_CLAIM_PRIORITY))) static void claim(void)
{
    static struct swvi_signals_service signals_fallbacks = {.size = sizeof signals_fallbacks};
    static struct swvi_crash_service crash_fallbacks = {.size = sizeof crash_fallbacks,
                                                        .withdraw = uninstall_instead,
                                                        .before_chroot = ignore_chroot,
                                                        .before_setuid = ignore_setuid};
    swvi_signals_owner = swvi_copies_join(SWVI_SERVICE_SIGNALS, &signals, &signals_fallbacks);
    static struct swvi_sampler_service sampler_fallbacks = {.size = sizeof sampler_fallbacks};
    sampler_owner = swvi_copies_overlay(&sampler_fallbacks, swvi_signals_owner->sampler);
    const void *table = swvi_copies_claim(SWVI_SERVICE_CRASH, swvi_signals_owner->crash);
    swvi_crash_owner_is_1_0 = table != swvi_signals_owner->crash;
    swvi_crash_owner = swvi_copies_overlay(&crash_fallbacks, table);
    if (swvi_signals_owner == &signals)
        swvi_hooks_prepare();
}
