/*
 * The kernel drops a SIGURG that is sent to a thread while another is pending there, and the other
 * may be ours. So the host's sending is noted in the thread's entry. If the thread then gets one of
 * ours before the host's, it sends itself the host's again. Should the first not have been dropped
 * after all, it is still pending, and the two merge.
 */
#include "runtime/signals/owner.h"

enum {
    NONE,
    SENDING,
    SENT
};

/* The sender may be preempted between its note and its system call. */
#define MAX_NAPS 2000

int swvi_sigurg_send(pid_t tid, int (*send)(void *call), void *call)
{
    struct swvi_thread_entry *target = NULL;
    if (swvi_signals.clients[CLIENT_SAMPLER] && swvi_has_handler(swvi_host_action(SIGURG)))
        target = swvi_entry_of(tid);
    if (!target || target == swvi_own_entry || !swvi_signals_in_own_process())
        return send(call);
    uint64_t mask = swvi_change_mask(SIG_BLOCK, ASYNC_SIGNALS);
    target->hosts_sigurg = SENDING;
    int result = send(call);
    atomic_compare_exchange_strong(&target->hosts_sigurg, &(int){SENDING}, result ? NONE : SENT);
    swvi_set_mask(mask);
    return result;
}

void swvi_sigurg_after_ours(struct swvi_thread_entry *self)
{
    for (int naps = 0; self->hosts_sigurg == SENDING && naps < MAX_NAPS; naps++)
        swvi_nap_us(50);
    if (self->hosts_sigurg == SENT)
        SYSTEM(tgkill, swvi_signals.pid, self->tid, SIGURG);
}

void swvi_sigurg_forget(struct swvi_thread_entry *entry)
{
    entry->hosts_sigurg = NONE;
}
