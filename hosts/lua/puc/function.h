/*
 * All that a frame shows of a Lua function wherever it is called: its source, first line, identity
 * and evidence, and any name that its chunk's text gives it. This is worked out once, and then
 * recalled. Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_PUC_FUNCTION_H
#define SWV_HOSTS_LUA_PUC_FUNCTION_H

#include "hosts/lua/chunk.h"
#include "hosts/lua/puc/naming.h"

/* The chunk of the function that was last described, which the next one mostly shares. */
struct chunk {
    uintptr_t name; /* a Lua string; 0 if the function has none, or 1 before the first */
    const char *source;
    size_t source_length;
    uint64_t digest; /* of what the source does not show of the name */
    uint32_t flags;
    enum swvi_chunk_kind kind;
    bool is_digested; /* as swvi_chunk_is_digested says */
    char buffer[SWVI_CHUNK_BUFFER];
};

/* Sets all of the frame but its size and its line. It may point into `chunk` and `name`. */
void swvi_puc_describe_function(const struct reader *reader, const struct position *position,
                                struct chunk *chunk, struct swvi_name *name, swv_vm_frame *frame);

#endif
