/* Finding the code in V8's heap that holds an address. Signal-safe. */
#ifndef SWV_HOSTS_V8_CODE_H
#define SWV_HOSTS_V8_CODE_H

#include "hosts/v8/heap.h"

/* These are also the tiers of frames. */
enum v8_tier {
    V8_TIER_NONE, /* not a function's code: a regular expression, or a wrapper for WebAssembly */
    V8_TIER_SPARKPLUG,
    V8_TIER_MAGLEV,
    V8_TIER_TURBOFAN
};

struct v8_code {
    uintptr_t start;  /* of the instructions. If they are being moved, of the copy that holds pc */
    uintptr_t object; /* its Code, untagged */
    uint32_t size;
    uint8_t kind; /* V8's own CodeKind */
    uint8_t tier; /* enum v8_tier */
};

/*
 * For a return address, pass the address before it. Returns false for all other code, such as
 * builtins and WebAssembly, but only after a search: rule those out first where that is cheap.
 * It works in layout callbacks too.
 */
bool swvi_v8_find_code(const struct v8_heap *heap, uintptr_t pc, struct v8_code *code);

/* Reads what proves that a pc which is running is still in this Code, for a memo. */
void swvi_v8_prove_place(const struct v8_heap *heap, const struct v8_code *code, uintptr_t pc);

#endif
