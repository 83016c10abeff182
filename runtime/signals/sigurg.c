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

/* The details of pthread_sigqueue's signal are those of sigqueue's, so only the note tells. */
bool swvi_signal_is_for_thread(const siginfo_t *info)
{
    const struct swvi_thread_entry *self = swvi_own_entry;
    return info->si_code == SI_TKILL ||
           (info->si_code == SI_QUEUE && info->si_signo == SIGURG && self &&
            self->hosts_sigurg != NONE && self->sigurg_has_value &&
            self->sigurg_value.sival_ptr == info->si_value.sival_ptr);
}

int swvi_sigurg_send(pid_t tid, const union sigval *value, int (*send)(void *call), void *call)
{
    struct swvi_thread_entry *target =
        swvi_signals.taken & SIGNAL_BIT(SIGURG) ? swvi_entry_of(tid) : NULL;
    if (!target || target->blocks_sigurg || (target == swvi_own_entry && !value) ||
        !swvi_signals_in_own_process())
        return send(call);
    uint64_t mask = swvi_change_mask(SIG_BLOCK, ASYNC_SIGNALS);
    target->sigurg_has_value = value != NULL;
    if (value) {
        target->sigurg_value = *value;
        target->sigurg_sender = (uid_t)SYSTEM(getuid); /* pthread_sigqueue makes this call too */
    }
    target->hosts_sigurg = SENDING;
    int result = send(call);
    atomic_compare_exchange_strong(&target->hosts_sigurg, &(int){SENDING}, result ? NONE : SENT);
    swvi_set_mask(mask);
    return result;
}

static NOINLINE void queue_again(const struct swvi_thread_entry *self)
{
    siginfo_t info = {.si_signo = SIGURG, .si_code = SI_QUEUE};
    info.si_pid = swvi_signals.pid;
    info.si_uid = self->sigurg_sender;
    info.si_value = self->sigurg_value;
    swvi_signal_send_again(SIGURG, &info, true);
}

void swvi_sigurg_after_ours(struct swvi_thread_entry *self)
{
    for (int naps = 0; self->hosts_sigurg == SENDING && naps < MAX_NAPS; naps++)
        swvi_nap_us(50);
    if (self->hosts_sigurg != SENT)
        return;
    if (self->sigurg_has_value)
        queue_again(self);
    else
        SYSTEM(tgkill, swvi_signals.pid, self->tid, SIGURG);
}

void swvi_sigurg_forget(struct swvi_thread_entry *entry)
{
    entry->hosts_sigurg = NONE;
}
