/*
 * Finding code in the lists that JITs keep for GDB. A JIT announces a change only to a debugger's
 * breakpoint, so we are told of none: the lists are read when a capture meets code that nothing
 * else knows. An index says where to look, and each of its answers is checked against the list.
 */
#ifndef SWV_JITREG_IMPORT_GDB_LIST_H
#define SWV_JITREG_IMPORT_GDB_LIST_H

#include "jitreg/import/gdb_image.h"

#define GDB_DESCRIPTOR "__jit_debug_descriptor"
#define GDB_DESCRIPTOR_BYTES 24

/*
 * Reads the list behind this descriptor from now on, for as long as a module holds it. Only one
 * thread at a time may call it.
 */
void swvi_gdb_listen(uintptr_t descriptor);

/* Whether there is a list at all. */
extern _Atomic bool swvi_gdb_listens;

/* Both are signal-safe. The second finds the newest listed image that has code at the address. */
bool swvi_gdb_has_entries(struct swvi_memory *memory);
bool swvi_gdb_find(struct swvi_memory *memory, uintptr_t address, struct swvi_gdb_image *image);

#endif
