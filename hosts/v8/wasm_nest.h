/* The WebAssembly functions that one place in machine code is running. Signal-safe. */
#ifndef SWV_HOSTS_V8_WASM_NEST_H
#define SWV_HOSTS_V8_WASM_NEST_H

#include "hosts/v8/nest.h"
#include "hosts/v8/place.h"

struct v8_wasm_nest {
    uint32_t count;
    bool is_approximate;                /* inlined calls may be running further in */
    bool is_trimmed;                    /* and those may be of other functions than the last */
    int32_t functions[V8_DEEPEST_NEST]; /* by their indexes, the innermost first */
};

/*
 * `code` is a WasmCode that was compiled from `function`. `offset` is that of a call's last byte
 * if `is_calling`. Returns false if the code's tables cannot be read.
 */
bool swvi_v8_find_wasm_nest(const struct v8_scene *scene, uintptr_t code, int32_t function,
                            uint32_t offset, bool is_calling, struct v8_wasm_nest *nest);

#endif
