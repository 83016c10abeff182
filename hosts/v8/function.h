/* What a function's SharedFunctionInfo says of its definition. Signal-safe. */
#ifndef SWV_HOSTS_V8_FUNCTION_H
#define SWV_HOSTS_V8_FUNCTION_H

#include "hosts/v8/heap.h"

/*
 * Its own name, or else the one that V8 inferred, as swvi_v8_text writes it; 0 if it has neither.
 * This serves for builtins and API functions too.
 */
int swvi_v8_function_name(const struct v8_heap *heap, uintptr_t shared, char *to, size_t size);

/* The name by which scripts know it, if it is a builtin that has one; else NULL. */
const char *swvi_v8_name_as_builtin(const struct v8_heap *heap, uintptr_t shared);

/* Its Script, or 0 if it has none, as builtins do not. */
uintptr_t swvi_v8_script_of(const struct v8_heap *heap, uintptr_t shared);

/* Its BytecodeArray, or 0. */
uintptr_t swvi_v8_bytecode_of(const struct v8_heap *heap, uintptr_t shared);

/* The same, given what a function or Sparkplug's code has in its field for one. */
uintptr_t swvi_v8_bytecode_in(const struct v8_heap *heap, uintptr_t word);

/*
 * Reads what proves that a live SharedFunctionInfo is still the same function, for a memo. No two
 * scripts of an isolate ever have the same id, nor two functions of a script.
 */
void swvi_v8_prove_function(const struct v8_heap *heap, uintptr_t shared, uintptr_t script);

/*
 * Sets the name, source, first line, definition, evidence and flags. The texts last until the
 * callback returns. Returns 0, -ENOENT or -ENOBUFS.
 */
int swvi_v8_describe_function(const struct v8_heap *heap, uintptr_t shared, uintptr_t script,
                              swv_vm_frame *frame);

#endif
