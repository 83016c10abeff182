/* Marking the native frames of a VM whose walk does not: its built-in functions, and its plumbing.
 */
#ifndef SWV_SYMBOLS_VM_FUNCTIONS_H
#define SWV_SYMBOLS_VM_FUNCTIONS_H

#include "symbols/resolve.h"

/* For each VM that has a frame in the stack. The caller holds the resolver's lock. */
void swvi_mark_vm_functions(struct swvi_source_stack *stack);

#endif
