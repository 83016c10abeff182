/* What every way of naming a function is given. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_NAMING_H
#define SWV_HOSTS_LUA_JIT_NAMING_H

#include "hosts/lua/jit/chain.h"

struct lj_naming {
    const struct lj_reader *reader;
    uintptr_t global; /* if 0, a function has only the name that the debug library would give */
    uintptr_t bottom; /* of the frame's stack, as in struct lj_cursor; 0 if the frame is inlined */
    const struct lj_frame *frame;
    const struct lj_frame *caller; /* NULL if it is not known */
    bool is_as_loaded;             /* see struct lj_level */
};

/* Remembers a frame that has nothing but this name, and returns the name that it then has. */
static inline const char *lj_remember_name(swv_walk *walk, struct swvi_name *text,
                                           swv_vm_frame *scratch)
{
    *scratch = (swv_vm_frame){.size = sizeof *scratch};
    swvi_name_give(text, scratch);
    swv_walk_remember(walk, scratch);
    return scratch->name;
}

#endif
