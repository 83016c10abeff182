/* Taking clients on and off, and the calls that concern the owner as a whole. */
#include "runtime/signals/hooks.h"
#include "runtime/signals/owner.h"

static pthread_mutex_t clients_lock = PTHREAD_MUTEX_INITIALIZER;

/* A thread may hold one of these open long after its client has gone, so it stays taken. */
static uint64_t ever_kept_open;

void swvi_signals_before_filter(bool keep_still)
{
    if (!swvi_signals_in_own_process())
        return;
    swvi_threads_lock();
    swvi_threads_are_barred = true;
    swvi_signals.keeps_still = keep_still;
    swvi_threads_unlock();
}

void swvi_signals_after_fork(void)
{
    if (swvi_signals.keeps_still)
        return;
    swvi_signals.pid = (pid_t)SYSTEM(getpid);
    clients_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    swvi_threads_after_fork();
    swvi_visits_after_fork();
}

/* Before any thread has a stack of ours, we go in front of the handlers that would land on it. */
void swvi_signals_lend_stacks(void)
{
    if (!atomic_exchange(&swvi_signals.lends_stacks, true))
        swvi_actions_adopt_others();
}

static void add_up_clients(void)
{
    uint64_t taken = 0, keep_open = 0;
    bool follows_threads = false;
    for (int role = 0; role < CLIENT_COUNT; role++) {
        const struct swvi_signal_client *client = swvi_signals.clients[role];
        if (client) {
            taken |= client->signals;
            keep_open |= client->keep_open;
            follows_threads |= client->follows_threads;
        }
    }
    if (swvi_signals.hooked)
        ever_kept_open |= keep_open;
    swvi_signals.taken =
        taken | ever_kept_open | (swvi_signals.uses_spare ? SIGNAL_BIT(SPARE_SIGNAL) : 0);
    FOR_EACH_SIGNAL(number, keep_open & ~swvi_signals.keep_open)
        swvi_action_adopt(number); /* before any thread holds it open */
    swvi_signals.keep_open = keep_open;
    swvi_signals.follows_threads = follows_threads;
}

int swvi_signals_serve(enum swvi_client_role role, const struct swvi_signal_client *client)
{
    int error = swvi_births_prepare();
    if (error)
        return error;
    if (!swvi_signals_in_own_process())
        swvi_signals_after_fork(); /* this is a child of _Fork, which runs no fork handlers */
    if (client && client->follows_threads)
        swvi_signals_lend_stacks();
    pthread_mutex_lock(&clients_lock);
    uint64_t taken_before = swvi_signals.taken;
    swvi_signals.clients[role] = client;
    add_up_clients();
    FOR_EACH_SIGNAL(number, client && !client->is_idle ? client->signals : 0)
        swvi_action_adopt(number);
    FOR_EACH_SIGNAL(number, taken_before & ~swvi_signals.taken)
        swvi_action_release(number);
    swvi_actions_update_sample_mask();
    pthread_mutex_unlock(&clients_lock);
    return 0;
}

int swvi_signals_take_faults(void)
{
    static const struct swvi_signal_client recovery = {
        .signals = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS),
        .keep_open = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS)};
    swvi_signals_hook_objects();
    return swvi_signals_serve(CLIENT_RECOVERY, &recovery);
}

void swvi_signals_note_interposed(void *(*find_next)(const char *name))
{
    /* A constructor may have had imports redirected already. No call is to be hooked twice. */
    if (swvi_signals.hooked)
        swvi_hooks_point_at(find_next);
    swvi_signals.interposed = swvi_signals.hooked = true;
}

bool swvi_signals_hook_objects(void)
{
    if (swvi_signals.interposed)
        return true;
    if (swvi_hooks_rebind())
        swvi_signals.hooked = true;
    if (swvi_signals.lends_stacks && swvi_signals_in_own_process())
        swvi_actions_adopt_others();
    return swvi_signals.hooked;
}

void swvi_signals_before_exit(void)
{
    for (int role = 0; role < CLIENT_COUNT; role++) {
        const struct swvi_signal_client *client = swvi_signals.clients[role];
        if (client && client->before_exit)
            client->before_exit();
    }
}

void swvi_signals_before_kill(pid_t pid, int number)
{
    const struct swvi_signal_client *crash = swvi_signals.clients[CLIENT_CRASH];
    if (crash)
        crash->before_kill(pid, number);
}

uint64_t swvi_signals_before_exec(void)
{
    swvi_actions_show_ignored(true);
    return swvi_mask_close();
}

void swvi_signals_after_exec(uint64_t closed)
{
    swvi_mask_reopen(closed);
    swvi_actions_show_ignored(false);
}
