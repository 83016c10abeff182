/*
 * The table of VMs. Its size is fixed, so that a signal handler can register a VM without
 * allocating.
 */
#include <errno.h>
#include <string.h>

#include "base/util.h"
#include "jitreg/calls.h"
#include "jitreg/guard.h"
#include "jitreg/lookup.h"
#include "jitreg/record.h"

static swv_vm vms[SWV_MAX_VMS];

/*
 * Each VM's position in the order of registration, or 0 for an empty slot. Readers use a slot only
 * if this is nonzero, so storing it is what makes the VM visible.
 */
static _Atomic unsigned serials[SWV_MAX_VMS];

/* A slot stays taken through the grace period after its VM is unlinked. */
static _Atomic bool taken[SWV_MAX_VMS];

/* What is left of that grace period, if swv_vm_try_unregister began it; else 0. */
static swvi_grace graces[SWV_MAX_VMS];

static _Atomic unsigned slots_used;
static unsigned last_serial;

const swv_vm *swvi_vm_next(unsigned *position)
{
    const swv_vm *next = NULL;
    unsigned lowest = 0;
    for (unsigned i = 0, used = atomic_load(&slots_used); i < used; i++) {
        unsigned serial = atomic_load(&serials[i]);
        if (serial > *position && (!next || serial < lowest)) {
            next = &vms[i];
            lowest = serial;
        }
    }
    if (next)
        *position = lowest;
    return next;
}

static int check(const swv_vm_desc *desc)
{
    if (desc->range_count && !desc->ranges)
        return -EINVAL;
    if (desc->flags & ~SWV_VM_NO_WAIT || desc->reserved)
        return -EOPNOTSUPP;
    if (desc->range_count > SWV_MAX_VM_RANGES)
        return -ENOSPC;
    for (size_t i = 0; i < desc->range_count; i++) {
        const swv_vm_range *range = &desc->ranges[i];
        if (!range->length || (uintptr_t)range->start > UINTPTR_MAX - range->length)
            return -EINVAL;
        if (range->flags & ~SWV_RANGE_OVERRIDE || range->reserved)
            return -EOPNOTSUPP;
    }
    return 0;
}

static int find_slot(const void *identity)
{
    int slot = -ENOSPC;
    for (int i = SWV_MAX_VMS - 1; i >= 0; i--) {
        if (!atomic_load(&taken[i]))
            slot = i;
        else if (identity && atomic_load(&serials[i]) && vms[i].desc.identity == identity)
            return -EEXIST;
    }
    return slot;
}

static void note_overrides(const swv_vm *vm)
{
    for (size_t i = 0; i < vm->desc.range_count; i++)
        if (vm->ranges[i].flags & SWV_RANGE_OVERRIDE)
            swvi_note_override((uintptr_t)vm->ranges[i].start, vm->ranges[i].length);
}

static void fill_slot(unsigned slot, const swv_vm_desc *desc)
{
    swv_vm *vm = &vms[slot];
    vm->desc = *desc;
    vm->desc.name = vm->name;
    vm->desc.ranges = vm->ranges;
    memset(vm->name, 0, sizeof vm->name);
    if (desc->name)
        memcpy(vm->name, desc->name, strnlen(desc->name, sizeof vm->name - 1));
    if (desc->range_count)
        memcpy(vm->ranges, desc->ranges, desc->range_count * sizeof *vm->ranges);
    atomic_store(&taken[slot], true);
    if (slot >= atomic_load(&slots_used))
        atomic_store(&slots_used, slot + 1);
    if (!++last_serial)
        last_serial = 1;
    vm->serial = last_serial;
    atomic_store(&serials[slot], last_serial);
    note_overrides(vm);
}

int swvi_vm_register(const swv_vm_desc *theirs, swv_vm **out)
{
    swv_vm_desc desc;
    int error = theirs ? swvi_copy_sized(&desc, sizeof desc, theirs) : -EINVAL;
    if (error || (error = check(&desc)) ||
        (error = swvi_write_begin(!(desc.flags & SWV_VM_NO_WAIT))))
        return error;
    int slot = find_slot(desc.identity);
    if (slot >= 0) {
        fill_slot((unsigned)slot, &desc);
        if (out)
            *out = &vms[slot];
    }
    swvi_write_end();
    return slot < 0 ? slot : 0;
}

static int slot_of(const swv_vm *vm)
{
    size_t slot = ((uintptr_t)vm - (uintptr_t)vms) / sizeof *vm;
    return slot < SWV_MAX_VMS && vm == &vms[slot] ? (int)slot : -EINVAL;
}

int swvi_vm_unregister(swv_vm *vm)
{
    if (!vm)
        return 0;
    int slot = slot_of(vm);
    if (slot < 0)
        return slot;
    int error = swvi_write_begin(true);
    if (error)
        return error;
    bool registered = atomic_exchange(&serials[slot], 0);
    swvi_write_end();
    if (!registered && !graces[slot])
        return -EINVAL;
    note_overrides(vm);
    swvi_grace_wait();
    graces[slot] = 0;
    atomic_store(&taken[slot], false);
    return 0;
}

/* Other writers need not be excluded: they leave a slot alone for as long as it is taken. */
int swvi_vm_try_unregister(swv_vm *vm)
{
    if (!vm)
        return 0;
    int slot = slot_of(vm);
    if (slot < 0)
        return slot;
    if (atomic_exchange(&serials[slot], 0)) {
        note_overrides(vm);
        graces[slot] = SWVI_GRACE_BEGIN;
    }
    if (!graces[slot])
        return -EINVAL;
    if (!swvi_grace_poll(&graces[slot]))
        return -EAGAIN;
    atomic_store(&taken[slot], false);
    return 0;
}
