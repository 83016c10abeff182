#include "runtime/agent/loads.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/object.h"
#include "base/util.h"
#include "runtime/agent/handover.h"
#include "runtime/agent/mailbox.h"
#include "runtime/agent/protocol.h"
#include "runtime/agent/sandbox.h"
#include "runtime/alloc/alloc.h"
#include "runtime/signals/system.h"

/* In a page that any fork wipes, also one that runs no fork handlers. */
static struct access {
    _Atomic(struct swvi_ring *) ring;
    _Atomic unsigned users; /* threads that may have read `ring` */
} * shared;

static struct swvi_inbox inbox;
static bool lists_loads;

/*
 * The modules that a forked child lists again. It cannot ask the loader, whose lock another thread
 * may have held at the fork. The lock of dlopen keeps two threads from writing here at once.
 */
static struct swvi_load recent[32];
static size_t recent_count;

static struct swvi_ring *hold_ring(void)
{
    if (!shared || !shared->ring)
        return NULL;
    shared->users++;
    struct swvi_ring *ring = shared->ring;
    if (!ring)
        shared->users--;
    return ring;
}

static void list(struct swvi_ring *ring, const struct swvi_load *load)
{
    uint32_t count = atomic_load_explicit(&ring->loads.count, memory_order_relaxed);
    ring->loads.entries[count % RING_LOADS] = *load;
    atomic_store_explicit(&ring->loads.count, count + 1, memory_order_release);
}

/* The entry to give up for a new one: its own, or the oldest, among those with no VM if any are. */
static struct swvi_load *least_wanted(const struct swvi_load *load)
{
    struct swvi_load *least = recent;
    for (struct swvi_load *each = recent; each < recent + recent_count; each++) {
        if (each->start == load->start)
            return each;
        if (each->exports_vm == least->exports_vm ? each->time_ns < least->time_ns
                                                  : least->exports_vm)
            least = each;
    }
    return recent_count < ARRAY_LENGTH(recent) ? &recent[recent_count++] : least;
}

static uint64_t stamp_of(const swv_module *module)
{
    struct stat status = {0};
    return module->build_id_size || swvi_sandbox_is_entered() ||
                   SYSTEM(newfstatat, AT_FDCWD, module->path, &status, 0) < 0
               ? 0
               : swvi_file_stamp(&status);
}

/* A VM in a module whose path does not fit is found by the first sample that lands in it. */
static bool describe(const struct swvi_binary *binary, struct swvi_load *load)
{
    const swv_module *module = &binary->module;
    size_t path_length = strlen(module->path), most = sizeof load->build_id;
    if (!lists_loads || path_length >= sizeof load->path)
        path_length = 0;
    if (!path_length && module->build_id_size)
        return false;
    *load = (struct swvi_load){.time_ns = swvi_clock_ns(CLOCK_MONOTONIC),
                               .id = module->id,
                               .start = module->start,
                               .end = module->end,
                               .bias = module->bias,
                               .file_stamp = stamp_of(module),
                               .exports_vm = path_length && swvi_recognise(binary, NULL) >= 0,
                               .build_id_size =
                                   module->build_id_size < most ? module->build_id_size : most};
    if (load->build_id_size)
        memcpy(load->build_id, module->build_id, load->build_id_size);
    memcpy(load->path, module->path, path_length);
    return true;
}

static void hand_over(const char *path)
{
    struct swvi_ring *ring = hold_ring();
    if (!ring)
        return;
    if (swvi_hand_over(path, ring))
        swvi_ring_call(ring, RING_CALL_MODULE);
    shared->users--;
}

void swvi_loads_note(uintptr_t address)
{
    struct swvi_binary binary;
    struct swvi_load load;
    if (!shared || !shared->ring || !swvi_binary_at(address, &binary))
        return;
    hand_over(binary.module.path);
    binary.runnable = false;
    swvi_alloc_note_load(&binary);
    struct swvi_ring *ring = describe(&binary, &load) ? hold_ring() : NULL;
    if (!ring)
        return;
    swvi_inbox_poll(&inbox, &ring->mailbox);
    load.is_attached = swvi_inbox_adopt_again(&inbox, &binary) ||
                       (load.build_id_size && swvi_is_adopted(&binary.module));
    list(ring, &load);
    swvi_ring_call(ring, RING_CALL_MODULE);
    shared->users--;
    *least_wanted(&load) = load;
}

void swvi_loads_begin(struct swvi_ring *ring, bool seeks_vms)
{
    lists_loads = seeks_vms;
    swvi_inbox_restart(&inbox);
    if (!shared) {
        void *page =
            mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED)
            return;
        madvise(page, sizeof *shared, MADV_WIPEONFORK);
        shared = page;
    }
    for (struct swvi_load *load = recent; load < recent + recent_count; load++) {
        swv_module module = swvi_module_of_load(load);
        load->is_attached = swvi_is_adopted(&module);
        list(ring, load);
    }
    shared->ring = ring;
}

void swvi_loads_end(void)
{
    if (!shared)
        return;
    shared->ring = NULL;
    while (shared->users)
        swvi_nap_us(50);
}

void swvi_loads_take_mail(struct swvi_ring *ring)
{
    swvi_inbox_poll(&inbox, &ring->mailbox);
}

void swvi_loads_before_fork(void)
{
    int saved_errno = errno;
    struct swvi_ring *ring = hold_ring();
    if (ring) {
        swvi_loads_take_mail(ring);
        shared->users--;
    }
    errno = saved_errno;
}

/* An emulator may not have wiped the page. */
void swvi_loads_after_fork(void)
{
    if (shared) {
        shared->ring = NULL;
        shared->users = 0;
    }
}
