/* WebAssembly's machine code, which is outside the heap and shared by all isolates. Signal-safe. */
#ifndef SWV_HOSTS_V8_WASM_H
#define SWV_HOSTS_V8_WASM_H

#include "hosts/v8/place.h"

/* The NativeModule whose code holds this address, or 0. It works in layout callbacks too. */
uintptr_t swvi_v8_wasm_module(const struct v8_scene *scene, uintptr_t address);

/* Names a frame of that code, or folds it if it is no function's. Returns as frames.h says. */
int swvi_v8_emit_wasm(const struct v8_scene *scene, int index);

#endif
