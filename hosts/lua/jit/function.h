/* What every frame of a Lua function has: its source, definition and evidence. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_FUNCTION_H
#define SWV_HOSTS_LUA_JIT_FUNCTION_H

#include "hosts/lua/chunk.h"
#include "hosts/lua/jit/objects.h"

/* The chunk of the last function that a walk described. The next is likely to be in it too. */
struct lj_chunk {
    uintptr_t name; /* the string, or 0 at the start of a walk */
    const char *source;
    size_t source_length;
    uint64_t digest; /* of what the source does not show; 0 if the name could not be read */
    uint32_t flags;
    enum swvi_chunk_kind kind;
    bool is_stripped;
    bool is_digested; /* see swvi_chunk_is_digested */
    char buffer[SWVI_CHUNK_BUFFER];
};

/*
 * Sets all of the frame, with no line and no name. It may point into `chunk`, which becomes the
 * function's. If `global` is 0, the frame gets no definition.
 */
void swvi_lj_describe_function(const struct lj_reader *reader, uintptr_t global,
                               const struct lj_function *function, struct lj_chunk *chunk,
                               swv_vm_frame *frame);

#endif
