/* What walks ask of the registry. All of it is signal-safe, and never waits. */
#ifndef SWV_JITREG_LOOKUP_H
#define SWV_JITREG_LOOKUP_H

#include <stdatomic.h>

#include <stackweave/vm.h>

#include "cfi/rule.h"

/* What the calls below return stays valid until the matching end. Reads may nest. */
struct swvi_read {
    uintptr_t state[2];
};

void swvi_read_begin(struct swvi_read *read);
void swvi_read_end(struct swvi_read *read);

/*
 * Changes once a registration that overrides a module's own unwind data can be found, and before
 * that registration returns. Rules cached under an older value are void.
 */
extern _Atomic uint64_t swvi_override_epoch;

/* The registered code that holds address, or NULL. */
const swv_code *swvi_code_find(uintptr_t address);

/*
 * The code's pushed layout at address. Returns 0, or -ENOENT if it has none there. Then *layout
 * and *user are its callback, or NULL.
 */
int swvi_code_rule(const swv_code *code, uintptr_t address, struct swvi_rule *rule,
                   swv_layout_fn **layout, void **user);

uintptr_t swvi_code_start(const swv_code *code);

/*
 * Describes the source-level frames at address, one a call and innermost first: begin with
 * *position 0. Frames have SWV_FRAME_INLINED, but for the last, which is the code itself. The text
 * is the registry's own and has lengths.
 */
void swvi_code_frame(const swv_code *code, uintptr_t address, uint32_t *position,
                     swv_vm_frame *frame);

/* The bounds of the registered fiber that holds address. */
bool swvi_fiber_find(uintptr_t address, uintptr_t *low, uintptr_t *high);

struct swv_vm {
    swv_vm_desc desc; /* name and ranges point into this struct */
    char name[32];
    swv_vm_range ranges[SWV_MAX_VM_RANGES];
};

/* The next VM in the order of registration, or NULL: begin with *position 0. */
const swv_vm *swvi_vm_next(unsigned *position);

#endif
