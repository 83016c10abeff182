/* Making an image of GDB's JIT list read as a linked file does. */
#ifndef SWV_SYMBOLS_JIT_OBJECT_H
#define SWV_SYMBOLS_JIT_OBJECT_H

#include <stdbool.h>
#include <stddef.h>

/*
 * A JIT's object says where each section was loaded, but its symbols and its DWARF count from those
 * sections. This makes them addresses, in place. It also hides the sections that lead to other
 * files. The bytes may be damaged in any way; false if they are no ELF object.
 */
bool swvi_jit_object_link(char *bytes, size_t size);

#endif
