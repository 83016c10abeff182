/* What walks ask of the registry. All of it is signal-safe, and never waits. */
#ifndef SWV_JITREG_LOOKUP_H
#define SWV_JITREG_LOOKUP_H

#include <stdatomic.h>

#include <stackweave/vm.h>

#include "cfi/rule.h"

/*
 * A read section: what the look-ups below return stays valid from swvi_read_begin until the
 * matching swvi_read_end. Sections may nest.
 */
struct swvi_read {
    uintptr_t state[2];
};

void swvi_read_begin(struct swvi_read *read);
void swvi_read_end(struct swvi_read *read);

/*
 * Counts changes to registrations that override a module's own unwind data. It goes up after
 * readers can see such a change, and before the call that made the change returns. Rules cached
 * under an older value must not be used.
 */
extern _Atomic uint64_t swvi_override_epoch;

/* The registered code that holds address, or NULL. */
const swv_code *swvi_code_find(uintptr_t address);

/*
 * The rule at address, from the rows or the .eh_frame that the code was registered with. Returns 0,
 * or -ENOENT if those do not cover address. *layout and *user are set to the code's callback, which
 * may be NULL.
 */
int swvi_code_rule(const swv_code *code, uintptr_t address, struct swvi_rule *rule,
                   swv_layout_fn **layout, void **user);

uintptr_t swvi_code_start(const swv_code *code);

/*
 * Describes the source-level frames at address, innermost first, one for each call of this
 * function: begin with *position 0. All frames have SWV_FRAME_INLINED except the last, which is the
 * registered function itself. Their strings belong to the registry, and their lengths are filled
 * in.
 */
void swvi_code_frame(const swv_code *code, uintptr_t address, uint32_t *position,
                     swv_vm_frame *frame);

/* The bounds of the registered fiber that holds address. */
bool swvi_fiber_find(uintptr_t address, uintptr_t *low, uintptr_t *high);

struct swv_vm {
    swv_vm_desc desc; /* name and ranges point into this struct */
    uint32_t serial;  /* tells it from the VMs that had its place before */
    char name[32];
    swv_vm_range ranges[SWV_MAX_VM_RANGES];
};

/* The next VM in the order of registration, or NULL: begin with *position 0. */
const swv_vm *swvi_vm_next(unsigned *position);

#endif
