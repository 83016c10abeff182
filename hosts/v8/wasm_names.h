/* What the bytes of a WebAssembly module say of its functions. Signal-safe. */
#ifndef SWV_HOSTS_V8_WASM_NAMES_H
#define SWV_HOSTS_V8_WASM_NAMES_H

#include "hosts/v8/heap.h"

struct v8_span {
    uintptr_t start, size;
};

/* Finds a function's name in the section of names, or else among the exports. */
bool swvi_v8_wasm_name(const struct v8_heap *heap, struct v8_span module, uint32_t function,
                       struct v8_span *name);

#define V8_WASM_NUMBER_BYTES 32

/* Writes and returns "wasm-function[N]", as V8 calls a function that has no name. */
const char *swvi_v8_wasm_number(int32_t function, char text[V8_WASM_NUMBER_BYTES]);

/* For swv_vm_frame's `definition`. */
uint64_t swvi_v8_wasm_definition(const struct v8_heap *heap, struct v8_span module,
                                 uint32_t function);

#endif
