#include "hosts/slots.h"

#include <errno.h>
#include <string.h>

#include "base/memory.h"

enum state {
    FREE,
    CHANGING, /* only the thread that made it so may touch the slot */
    REGISTERED
};

static struct slot {
    _Atomic int state;
    swvi_register_fn *register_vm;
    swv_vm *vm;
    uint64_t record[1 + SWVI_CALIBRATION_MAX / sizeof(uint64_t)];
} slots[SWV_MAX_VMS];

static bool claim(struct slot *slot, int from)
{
    return atomic_compare_exchange_strong(&slot->state, &from, CHANGING);
}

int swvi_slot_fill(const void *data, size_t size, uintptr_t bias, swvi_register_fn *register_vm)
{
    for (struct slot *slot = slots; slot < slots + SWV_MAX_VMS; slot++) {
        if (!claim(slot, FREE))
            continue;
        slot->register_vm = register_vm;
        memcpy(slot->record, &bias, sizeof bias);
        memcpy(slot->record + 1, data, size);
        int result = register_vm(slot->record, &slot->vm);
        slot->state = result < 0 ? FREE : REGISTERED;
        return result;
    }
    return -ENOSPC;
}

static bool is_loaded(const struct slot *slot)
{
    const struct swvi_loaded *loaded = (const void *)slot->record;
    const struct swvi_fingerprint *fingerprint = &loaded->fingerprint;
    uint8_t bytes[sizeof fingerprint->bytes];
    return !fingerprint->length ||
           (fingerprint->length <= sizeof bytes &&
            swvi_read_wild(&(struct swvi_memory){0}, bytes, loaded->bias + fingerprint->offset,
                           fingerprint->length) &&
            memcmp(bytes, fingerprint->bytes, fingerprint->length) == 0);
}

/* Returns whether the VM is still registered. */
static bool unregister_if_gone(struct slot *slot)
{
    if (is_loaded(slot) || swv_vm_unregister(slot->vm) < 0)
        return true;
    /* Meanwhile another thread may have loaded it there again, and been told that it is attached.
     */
    int result = -ENOENT;
    while (is_loaded(slot) && (result = slot->register_vm(slot->record, &slot->vm)) == -EAGAIN)
        continue;
    return result == 0;
}

void swvi_slots_reclaim(void)
{
    for (struct slot *slot = slots; slot < slots + SWV_MAX_VMS; slot++)
        if (claim(slot, REGISTERED))
            slot->state = unregister_if_gone(slot) ? REGISTERED : FREE;
}
