/* The list of threads, and the lock that guards it. */
#include <errno.h>
#include <linux/futex.h>
#include <string.h>

#include "base/descriptors.h"
#include "runtime/signals/owner.h"

enum {
    UNLOCKED,
    LOCKED,
    CONTENDED
};

_Atomic(struct swvi_thread_entry *) swvi_thread_entries;
SIGNAL_SAFE_TLS struct swvi_thread_entry *swvi_own_entry;
atomic_bool swvi_threads_are_barred;

static struct swvi_thread_entry *buckets[256], *spare;

/* Not a pthread mutex: the hooks take it, and the host may call those from a signal handler. */
static _Atomic int lock;
static uint64_t mask_outside_lock;

void swvi_threads_lock(void)
{
    uint64_t mask = swvi_change_mask(SIG_BLOCK, ASYNC_SIGNALS);
    if (!atomic_compare_exchange_strong(&lock, &(int){UNLOCKED}, LOCKED))
        while (atomic_exchange(&lock, CONTENDED) != UNLOCKED)
            SYSTEM(futex, &lock, FUTEX_WAIT_PRIVATE, CONTENDED, NULL);
    mask_outside_lock = mask;
}

void swvi_threads_unlock(void)
{
    uint64_t mask = mask_outside_lock;
    if (atomic_exchange(&lock, UNLOCKED) == CONTENDED)
        SYSTEM(futex, &lock, FUTEX_WAKE_PRIVATE, 1);
    swvi_set_mask(mask);
}

struct swvi_thread_entry *swvi_entry_of(pid_t tid)
{
    struct swvi_thread_entry *entry = tid > 0 ? swvi_thread_entries : NULL;
    while (entry && entry->tid != tid)
        entry = entry->next;
    return entry;
}

/* An adopted thread learns of its entry here, and asks to be called when it ends. */
struct swvi_thread_entry *swvi_thread_self(void)
{
    if (swvi_own_entry || !swvi_thread_entries)
        return swvi_own_entry;
    struct swvi_thread_entry *entry = swvi_entry_of((pid_t)SYSTEM(gettid));
    if (entry && swvi_signals.end_key < KEYS_IN_PLACE)
        pthread_setspecific(swvi_signals.end_key, (void *)1);
    return swvi_own_entry = entry;
}

static struct swvi_thread_entry **bucket_of(pid_t tid)
{
    return &buckets[(unsigned)tid % ARRAY_LENGTH(buckets)];
}

static struct swvi_thread_entry *find(pid_t tid)
{
    struct swvi_thread_entry *entry = *bucket_of(tid);
    while (entry && entry->tid != tid)
        entry = entry->link;
    return entry;
}

static void insert(struct swvi_thread_entry *entry, pid_t tid)
{
    swvi_sigurg_forget(entry);
    entry->tid = tid;
    entry->link = *bucket_of(tid);
    *bucket_of(tid) = entry;
}

/* Tells the sampler of a change, or with NULL of a thread that could get no entry. */
int swvi_entry_announce(struct swvi_thread_entry *entry)
{
    const struct swvi_signal_client *sampler = swvi_signals.clients[CLIENT_SAMPLER];
    return sampler ? sampler->thread_changed(entry) : 0;
}

void swvi_entry_end(struct swvi_thread_entry *entry)
{
    const struct swvi_signal_client *sampler = swvi_signals.clients[CLIENT_SAMPLER];
    if (sampler)
        sampler->thread_ended(entry);
}

/* An entry that belongs to no thread yet, or NULL. */
struct swvi_thread_entry *swvi_entry_reserve(void)
{
    if (swvi_threads_are_barred)
        return NULL;
    struct swvi_thread_entry *entry = spare;
    if (entry) {
        spare = entry->link;
    } else if ((entry = swvi_stack_create())) {
        entry->next = swvi_thread_entries;
        swvi_thread_entries = entry;
    } else {
        swvi_entry_announce(NULL);
        return NULL;
    }
    entry->blocks_sigurg = entry->takes_spare = entry->was_signalled = false;
    entry->was_lent_stack = false;
    entry->routine = 0;
    return entry;
}

void swvi_entry_release(struct swvi_thread_entry *entry)
{
    if (entry->tid) {
        struct swvi_thread_entry **place = bucket_of(entry->tid);
        while (*place != entry)
            place = &(*place)->link;
        *place = entry->link;
        entry->tid = 0;
    }
    entry->link = spare;
    spare = entry;
}

/* The thread's entry: the one that a scan has made already, or `reserved`, or a new one, or NULL.
 */
struct swvi_thread_entry *swvi_entry_assign(struct swvi_thread_entry *reserved, pid_t tid)
{
    struct swvi_thread_entry *entry = find(tid);
    if (entry && reserved)
        swvi_entry_release(reserved);
    else if (!entry && (entry = reserved ? reserved : swvi_entry_reserve()))
        insert(entry, tid);
    return entry;
}

struct swvi_thread_entry *swvi_threads_adopt(pid_t tid)
{
    struct swvi_thread_entry *entry = swvi_entry_assign(NULL, tid);
    if (entry)
        swvi_entry_announce(entry);
    return entry;
}

void swvi_threads_forget_dead(bool even_announced)
{
    for (struct swvi_thread_entry *entry = swvi_thread_entries; entry; entry = entry->next) {
        if (entry->tid && (even_announced || !entry->routine) &&
            SYSTEM(tgkill, swvi_signals.pid, entry->tid, 0) == -ESRCH) {
            swvi_entry_end(entry);
            swvi_entry_release(entry);
        }
    }
}

static void on_listed(pid_t tid, void *user)
{
    (void)user;
    swvi_entry_assign(NULL, tid);
}

static size_t count_entries(void)
{
    size_t count = 0;
    for (struct swvi_thread_entry *entry = swvi_thread_entries; entry; entry = entry->next)
        count += entry->tid != 0;
    return count;
}

/* The list is opened only if a thread is missing, since that takes a descriptor. */
void swvi_threads_scan(void)
{
    if (swvi_threads_are_barred)
        return;
    swvi_threads_forget_dead(true);
    if (count_entries() != swvi_thread_count())
        swvi_each_tid(on_listed, NULL);
    for (struct swvi_thread_entry *entry = swvi_thread_entries; entry; entry = entry->next)
        if (entry->tid)
            swvi_entry_announce(entry);
}

/* The fork may have caught another thread half way through a change. */
void swvi_threads_after_fork(void)
{
    lock = UNLOCKED;
    memset(buckets, 0, sizeof buckets);
    spare = NULL;
    for (struct swvi_thread_entry *entry = swvi_thread_entries; entry; entry = entry->next) {
        entry->tid = 0;
        if (entry == swvi_own_entry)
            insert(entry, (pid_t)SYSTEM(gettid));
        else
            swvi_entry_release(entry);
    }
}

/* Returns 0 or the sampler's error. */
int swvi_thread_note_mask(bool blocks_sigurg)
{
    struct swvi_thread_entry *self = swvi_thread_self();
    if (!self)
        return 0;
    swvi_threads_lock();
    self->blocks_sigurg = blocks_sigurg;
    self->takes_spare &= blocks_sigurg;
    int error = swvi_entry_announce(self);
    swvi_threads_unlock();
    return error;
}

void swvi_thread_note_spare(struct swvi_thread_entry *self, bool takes_spare)
{
    swvi_threads_lock();
    self->takes_spare = takes_spare;
    swvi_entry_announce(self);
    swvi_threads_unlock();
}
