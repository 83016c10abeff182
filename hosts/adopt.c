/* Registering calibrated VMs, and keeping them from speaking for a module that has replaced theirs.
 */
#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/arch.h"
#include "base/memory.h"
#include "hosts/calibration.h"
#include "hosts/table.h"

enum state {
    FREE,
    CHANGING, /* only the thread that made it so may touch the slot */
    REGISTERED,
    LEAVING /* its module is gone, but a capture may still be in one of its callbacks */
};

/* The VMs that this copy of the library has attached. */
static struct slot {
    _Atomic int state;
    uintptr_t bias; /* as in the instance, which another thread may unmap */
    const struct swvi_host *host;
    struct swvi_fingerprint fingerprint; /* of no length for the executable, which never leaves */
    struct swvi_instance *instance;      /* mapped, since a handler cannot call malloc */
    size_t data_size;
    swv_walk_fn *walk;
    swv_layout_fn *layout;
    swv_labels_fn *labels;
    swv_resume_fn *resume;
    swv_coroutine_fn *coroutine;
    swv_vm *vm;
    struct swvi_heap heap;
} slots[SWV_MAX_VMS];

static bool claim(struct slot *slot, int from)
{
    return atomic_compare_exchange_strong(&slot->state, &from, CHANGING);
}

static void release(struct slot *slot)
{
    swvi_syscall(SYS_munmap, (long)slot->instance, (long)(sizeof *slot->instance + slot->data_size),
                 0, 0, 0, 0);
    slot->state = FREE;
}

/* Out of line, so that its variables are off the stack before the host's callback runs. */
static NOINLINE bool is_loaded_during(const struct slot *slot, swv_walk *walk)
{
    const struct swvi_fingerprint *fingerprint = &slot->fingerprint;
    uintptr_t bias = slot->instance->bias;
    if (!fingerprint->length)
        return true;
    /* A frame in the module has its build ID at hand. With none, another thread may unload it. */
    const swv_frame *frame;
    for (int index = 0; (frame = swv_walk_frame(walk, index)); index++)
        if (frame->module && frame->module->bias == bias &&
            frame->module->build_id_size == fingerprint->length)
            return memcmp(frame->module->build_id, fingerprint->bytes, fingerprint->length) == 0;
    uint8_t bytes[sizeof fingerprint->bytes];
    return swv_walk_read_wild(walk, bytes, bias + fingerprint->address, fingerprint->length) &&
           memcmp(bytes, fingerprint->bytes, fingerprint->length) == 0;
}

static int walk_if_loaded(swv_walk *walk, void *user)
{
    const struct slot *slot = user;
    return is_loaded_during(slot, walk) ? slot->walk(walk, slot->instance) : 0;
}

static void labels_if_loaded(swv_walk *walk, void *user)
{
    const struct slot *slot = user;
    if (is_loaded_during(slot, walk))
        slot->labels(walk, slot->instance);
}

static bool resume_if_loaded(swv_walk *walk, swv_anchor *anchor, void *user)
{
    const struct slot *slot = user;
    return is_loaded_during(slot, walk) && slot->resume(walk, anchor, slot->instance);
}

static int coroutine_if_loaded(swv_walk *walk, uintptr_t coroutine, void *user)
{
    const struct slot *slot = user;
    return is_loaded_during(slot, walk) ? slot->coroutine(walk, coroutine, slot->instance)
                                        : -ENOENT;
}

/* The host is asked first, since most frames are not its own, and the check may cost a read. */
static bool layout_if_loaded(swv_walk *walk, int index, swv_layout_row *row, void *user)
{
    const struct slot *slot = user;
    return slot->layout(walk, index, row, slot->instance) && is_loaded_during(slot, walk);
}

/*
 * Another build that comes to lie at the same address is another VM. Copies of every version must
 * work this out alike, or two of them in one process would each report the same frames.
 */
static const void *identity(const struct slot *slot, const void *code)
{
    const uint8_t *bytes = slot->fingerprint.bytes;
    return (const void *)((uintptr_t)code ^ (uintptr_t)(bytes[0] << 8 | bytes[1]) << 48);
}

static int register_vm(struct slot *slot)
{
    swv_vm_range ranges[SWV_MAX_VM_RANGES];
    swv_vm_desc desc = {.size = sizeof desc, .flags = SWV_VM_NO_WAIT, .ranges = ranges};
    if (!slot->host->describe(slot->instance, slot->data_size, &desc, ranges) || !desc.range_count)
        return -EINVAL;
    slot->walk = desc.walk;
    slot->layout = desc.layout;
    slot->labels = desc.labels;
    slot->resume = desc.resume;
    slot->coroutine = desc.coroutine;
    desc.walk = desc.walk ? walk_if_loaded : NULL;
    desc.layout = desc.layout ? layout_if_loaded : NULL;
    desc.labels = desc.labels ? labels_if_loaded : NULL;
    desc.resume = desc.resume ? resume_if_loaded : NULL;
    desc.coroutine = desc.coroutine ? coroutine_if_loaded : NULL;
    desc.identity = identity(slot, ranges[0].start);
    desc.user = slot;
    int error = swv_vm_register(&desc, &slot->vm);
    if (error != -E2BIG)
        return error;
    desc.labels = NULL; /* the registry is of release 1.0 */
    desc.resume = NULL;
    desc.coroutine = NULL;
    return swv_vm_register(&desc, &slot->vm);
}

uint64_t swvi_calibration_sum(const struct swvi_calibration *calibration)
{
    uint64_t version = SWV_VERSION_MAJOR << 16 | SWV_VERSION_MINOR << 8 | SWV_VERSION_PATCH;
    const size_t skipped = sizeof calibration->sum;
    return swvi_hash_bytes(version, (const char *)calibration + skipped,
                           sizeof *calibration - skipped + calibration->size);
}

static bool is_sound(const struct swvi_calibration *calibration, size_t size)
{
    return size >= sizeof *calibration && calibration->size <= size - sizeof *calibration &&
           calibration->sum == swvi_calibration_sum(calibration) &&
           calibration->host < swvi_host_count && swvi_hosts[calibration->host]->describe &&
           calibration->fingerprint.length <= sizeof calibration->fingerprint.bytes;
}

static int fill(struct slot *slot, const struct swvi_calibration *calibration, uintptr_t bias)
{
    long memory = swvi_syscall(SYS_mmap, 0, (long)(sizeof *slot->instance + calibration->size),
                               PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory < 0) {
        slot->state = FREE;
        return -ENOMEM;
    }
    uintptr_t program = getauxval(AT_PHDR) - bias;
    bool is_executable = program >= calibration->start && program < calibration->end;
    slot->host = swvi_hosts[calibration->host];
    slot->fingerprint = is_executable ? (struct swvi_fingerprint){0} : calibration->fingerprint;
    slot->instance = (struct swvi_instance *)memory;
    slot->data_size = calibration->size;
    slot->instance->bias = slot->bias = bias;
    memcpy(slot->instance->data, calibration->data, calibration->size);
    slot->heap = (struct swvi_heap){(uint32_t)calibration->host, bias, bias + calibration->start,
                                    bias + calibration->end, calibration->heap};
    int result = register_vm(slot);
    if (result < 0)
        release(slot);
    else
        slot->state = REGISTERED;
    return result;
}

int swvi_adopt(const struct swvi_calibration *calibration, size_t size, uintptr_t bias)
{
    if (!is_sound(calibration, size))
        return -EINVAL;
    bool all_released = swvi_release_unloaded();
    int result = -ENOSPC;
    for (struct slot *slot = slots; slot < slots + SWV_MAX_VMS; slot++) {
        if (claim(slot, FREE)) {
            result = fill(slot, calibration, bias);
            break;
        }
    }
    return result == -ENOSPC && !all_released ? -EAGAIN : result;
}

bool swvi_is_adopted(const swv_module *module)
{
    for (const struct slot *slot = slots; slot < slots + SWV_MAX_VMS; slot++)
        if (slot->state == REGISTERED && slot->bias == module->bias &&
            (!slot->fingerprint.length || swvi_fingerprint_fits(&slot->fingerprint, module)))
            return true;
    return false;
}

const char *swvi_adopt_failure(int error)
{
    return error == -ENOSPC   ? "too many VMs are registered"
           : error == -ENOMEM ? "out of memory"
                              : "it cannot be registered";
}

/* Where a sandbox lets us read nothing, a read that fails shows nothing. */
static bool is_gone(const struct slot *slot)
{
    const struct swvi_fingerprint *fingerprint = &slot->fingerprint;
    uint8_t bytes[sizeof fingerprint->bytes];
    if (!fingerprint->length)
        return false;
    if (!swvi_read_wild(&(struct swvi_memory){0}, bytes, slot->bias + fingerprint->address,
                        fingerprint->length))
        return swvi_can_read_wild();
    return memcmp(bytes, fingerprint->bytes, fingerprint->length) != 0;
}

const struct swvi_heap *swvi_next_heap(size_t *position)
{
    while (*position < SWV_MAX_VMS) {
        const struct slot *slot = &slots[(*position)++];
        if (slot->state == REGISTERED && !is_gone(slot))
            return &slot->heap;
    }
    return NULL;
}

/* Takes a claimed slot as far towards being free as it can go now. Returns its next state. */
static enum state leave(struct slot *slot)
{
    int result = swv_vm_try_unregister(slot->vm);
    if (result < 0)
        return result == -EAGAIN ? LEAVING : REGISTERED;
    slot->vm = NULL;
    /* Another thread may just have loaded it there again, and been told that it is attached. */
    result = is_gone(slot) ? -ENOENT : register_vm(slot);
    return result == 0 ? REGISTERED : result == -EAGAIN ? LEAVING : FREE;
}

bool swvi_release_unloaded(void)
{
    bool is_done = true;
    for (struct slot *slot = slots; slot < slots + SWV_MAX_VMS; slot++) {
        enum state next;
        if (claim(slot, LEAVING))
            next = leave(slot);
        else if (claim(slot, REGISTERED))
            next = is_gone(slot) ? leave(slot) : REGISTERED;
        else
            continue;
        is_done &= next != LEAVING;
        if (next == FREE)
            release(slot);
        else
            slot->state = next;
    }
    return is_done;
}
