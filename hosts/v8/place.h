/* Which of V8's kinds of generated code an address is in, if any. Signal-safe. */
#ifndef SWV_HOSTS_V8_PLACE_H
#define SWV_HOSTS_V8_PLACE_H

#include "hosts/v8/heap.h"

/* An isolate is one instance of the VM, as each worker has. All 0 if none is known. */
struct v8_isolate {
    uintptr_t address;
    uintptr_t code_start, code_size; /* the range in which its heap keeps code */
    uintptr_t blob;                  /* the mapping of the builtins that it calls */
};

/* What one callback knows. */
struct v8_scene {
    struct v8_heap heap;
    const struct v8_machine *machine;
    uintptr_t bias;
    struct v8_isolate isolate;
};

static inline struct v8_scene v8_scene_of(swv_walk *walk, const struct v8_vm *vm)
{
    return (struct v8_scene){{walk, &vm->build}, &vm->build.machine, vm->bias, {0}};
}

/* The `detail` of the memos for code that is no function's. */
#define V8_REGEXP_MEMO UINT64_MAX
#define V8_WASM_MEMO (UINT64_MAX - 1) /* and those just below it */

enum v8_region {
    V8_ELSEWHERE,
    V8_IN_BLOB,
    V8_IN_HEAP, /* functions, regular expressions, and wrappers that call WebAssembly */
    V8_IN_WASM
};

struct v8_place {
    enum v8_region region;
    /* The rest is for V8_IN_BLOB. */
    enum v8_role role;
    uint32_t builtin;
    uint32_t offset; /* from the start of the blob */
};

/* For an address that is in the first mapping of the builtins, or that the scene's isolate runs. */
struct v8_place swvi_v8_place_of(const struct v8_scene *scene, uintptr_t address);

/* The same for the pc of a physical frame. It finds that frame's isolate if it has to. */
struct v8_place swvi_v8_place_of_frame(struct v8_scene *scene, int index);

/* Takes the isolate that a frame of generated code runs in. Returns whether there is one. */
bool swvi_v8_find_isolate(struct v8_scene *scene, int index);

/* A typed frame has a small even number where a JavaScript frame has its context. */
static inline bool v8_is_frame_marker(uintptr_t word)
{
    return word && word < 128 && word % 2 == 0;
}

/* Compiled regular expressions are called as C functions. These are two arguments, from fp. */
#define V8_FP_REGEXP_ISOLATE 24
#define V8_FP_REGEXP 32

static inline bool v8_is_regexp_frame(const struct v8_scene *scene, uintptr_t fp)
{
    return scene->isolate.address &&
           v8_word(&scene->heap, fp + V8_FP_REGEXP_ISOLATE) == scene->isolate.address;
}

#endif
