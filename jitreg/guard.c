#include "jitreg/guard.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/util.h"
#include "jitreg/lookup.h"

#define SHARD_BITS 4
#define SHARDS (1U << SHARD_BITS)

/* The bits of a swvi_grace that stand for phase 0. Bit 2 * shard + phase is one counter. */
#define PHASE_BITS 0x55555555U

/* Added to the depth of a thread that forked inside a read. */
#define FORKED 0x80000000U

/*
 * The reader counters, one for each phase. They are spread over several cache lines, so that
 * threads seldom share a line.
 */
static struct {
    _Alignas(64) _Atomic uint32_t readers[2];
} shards[SHARDS];

static _Alignas(64) _Atomic uint32_t phase;
_Atomic uint64_t swvi_override_epoch;

/*
 * How many reads this thread is inside. A handler leaves the count as it found it, so updates need
 * not be atomic. The variable's address also serves as the thread's identity.
 */
static SIGNAL_SAFE_TLS volatile uint32_t depth;

static _Alignas(64) _Atomic uintptr_t writer;
static _Atomic uint32_t contended;

static uintptr_t self(void)
{
    return (uintptr_t)&depth;
}

static void forget_readers(void)
{
    for (unsigned i = 0; i < 2 * SHARDS; i++)
        atomic_store(&shards[i / 2].readers[i % 2], 0);
    depth = 0;
}

void swvi_read_begin(struct swvi_read *read)
{
    size_t shard = self() * 0x9e3779b97f4a7c15U >> (64 - SHARD_BITS);
    _Atomic uint32_t *counter =
        &shards[shard].readers[atomic_load_explicit(&phase, memory_order_relaxed)];
    read->state[0] = (uintptr_t)counter;
    depth++;
    atomic_fetch_add(counter, 1);
}

void swvi_read_end(struct swvi_read *read)
{
    atomic_fetch_sub_explicit((_Atomic uint32_t *)read->state[0], 1, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(--depth == FORKED))
        forget_readers();
}

bool swvi_reading(void)
{
    return depth != 0;
}

bool swvi_writing(void)
{
    return atomic_load_explicit(&writer, memory_order_relaxed) == self();
}

int swvi_write_begin(bool may_wait)
{
    if (may_wait && swvi_reading())
        return -EDEADLK;
    for (;;) {
        uintptr_t owner = 0;
        if (atomic_compare_exchange_strong(&writer, &owner, self()))
            return 0;
        if (!may_wait)
            return -EAGAIN;
        if (owner == self())
            return -EDEADLK;
        atomic_store(&contended, 1);
        if (atomic_load(&writer))
            swvi_syscall(SYS_futex, (long)&contended, FUTEX_WAIT_PRIVATE, 1, 0, 0, 0);
    }
}

void swvi_write_end(void)
{
    atomic_store(&writer, 0);
    if (atomic_load(&contended) && atomic_exchange(&contended, 0))
        swvi_syscall(SYS_futex, (long)&contended, FUTEX_WAKE_PRIVATE, INT_MAX, 0, 0, 0);
}

bool swvi_grace_poll(swvi_grace *grace)
{
    swvi_grace busy = 0;
    for (unsigned i = 0; i < SHARDS; i++)
        for (unsigned side = 0; side < 2; side++)
            if (UNLIKELY(atomic_load(&shards[i].readers[side])))
                busy |= 1U << (2 * i + side);
    *grace &= busy;
    if (!*grace)
        return true;
    uint32_t other = !atomic_load_explicit(&phase, memory_order_relaxed);
    if (!(*grace & PHASE_BITS << other))
        atomic_store_explicit(&phase, other, memory_order_relaxed);
    return false;
}

void swvi_grace_wait(void)
{
    struct timespec pause = {.tv_nsec = 10000};
    for (swvi_grace grace = SWVI_GRACE_BEGIN; !swvi_grace_poll(&grace);) {
        swvi_syscall(SYS_nanosleep, (long)&pause, 0, 0, 0, 0, 0);
        if (pause.tv_nsec < 1000000)
            pause.tv_nsec *= 2;
    }
}

bool swvi_guard_forked(void)
{
    /*
     * The counters still hold the reads of threads that did not survive the fork, mixed with this
     * thread's own. If this thread is inside a read, they are cleared when its last read ends.
     */
    if (depth)
        depth |= FORKED;
    else
        forget_readers();
    uintptr_t owner = atomic_load(&writer);
    if (!owner || owner == self())
        return false;
    atomic_store(&writer, 0);
    return true;
}
