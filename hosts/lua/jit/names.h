/* The names by which scripts know functions. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_NAMES_H
#define SWV_HOSTS_LUA_JIT_NAMES_H

#include "hosts/lua/chunk.h"
#include "hosts/lua/jit/chain.h"
#include "hosts/lua/name.h"

#define LJ_NAME_SIZE SWVI_NAME_SIZE

/* Room for a frame's name and source, for when the VM has no string to point to. */
struct lj_texts {
    struct swvi_name name;
    char source[SWVI_CHUNK_BUFFER];
};

/*
 * Describes a frame as if it were interpreted. The result may point into `texts`. `caller` is NULL
 * if it is not known. If `global` is 0, package.loaded is not searched, so a function has only the
 * name that the debug library would give.
 */
swv_vm_frame swvi_lj_describe(const struct lj_reader *reader, uintptr_t global,
                              const struct lj_frame *frame, const struct lj_frame *caller,
                              struct lj_texts *texts) __attribute__((nonnull(5)));

#endif
