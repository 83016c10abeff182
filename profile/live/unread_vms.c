#include "profile/live/unread_vms.h"

#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <stackweave/hosts.h>

#include "base/array.h"
#include "base/each_module.h"
#include "profile/live/vm_signs.h"

/* Far more than a program has at once. It bounds the work for one that keeps reloading a VM. */
#define MOST_VMS 64

struct unread_vm {
    uint64_t module_id;
    const char *name;
    char file[64]; /* the last part of the module's path; "" for the executable */
    bool is_supported, was_missed;
    bool is_settled; /* it is attached, by whichever copy of the library, or has its note */
};

static void add_or_settle(const swv_module *module, const char *name, int state, void *user)
{
    struct swvi_unread_vms *vms = user;
    for (size_t i = 0; i < vms->count; i++) {
        if (vms->items[i].module_id == module->id) {
            vms->items[i].is_settled |= state == 0;
            return;
        }
    }
    if (state == 0 || vms->count == MOST_VMS ||
        !swvi_array_reserve(&vms->items, &vms->capacity, vms->count + 1, sizeof *vms->items))
        return;
    struct unread_vm *vm = &vms->items[vms->count++];
    *vm = (struct unread_vm){module->id, name, .is_supported = state != -ENOTSUP};
    snprintf(vm->file, sizeof vm->file, "%s", basename(module->path));
}

static int count_loads(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = info->dlpi_adds;
    return 1;
}

void swvi_unread_vms_look(struct swvi_unread_vms *vms)
{
    unsigned long long before = vms->loads;
    swvi_each_module(count_loads, &vms->loads);
    if (vms->loads != before)
        swv_hosts_list(add_or_settle, vms);
}

void swvi_unread_vms_see(struct swvi_unread_vms *vms, const swv_stack *stack)
{
    for (size_t i = 0; i < vms->count; i++) {
        struct unread_vm *vm = &vms->items[i];
        if (vm->is_settled)
            continue;
        enum swvi_vm_sign sign = swvi_vm_sign(stack, &(swv_module){.id = vm->module_id});
        vm->was_missed |= sign == VM_SIGN_UNREAD;
        vm->is_settled = sign == VM_SIGN_READ;
    }
}

void swvi_unread_vms_note(struct swvi_unread_vms *vms, struct swvi_writer *writer,
                          const char *process_name)
{
    if (vms->count) /* one may have been attached since, and not have run after that */
        swv_hosts_list(add_or_settle, vms);
    for (size_t i = 0; i < vms->count; i++) {
        struct unread_vm *vm = &vms->items[i];
        if (vm->is_settled || !vm->was_missed)
            continue;
        vm->is_settled = true;
        char text[512];
        snprintf(text, sizeof text, NOTE_OF_VM "%.20s: %s%s%s %s, so only its native frames show%s",
                 process_name, vm->name, *vm->file ? " in " : "", vm->file,
                 vm->is_supported ? "was not attached" : "is not supported",
                 vm->is_supported ? ": see swv_hosts_attach" : "");
        swvi_writer_note(writer, text);
    }
}

void swvi_unread_vms_free(struct swvi_unread_vms *vms)
{
    free(vms->items);
    *vms = (struct swvi_unread_vms){0};
}
