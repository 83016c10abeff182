/* What every way of naming a function is given. */
#ifndef SWV_HOSTS_LUA_PUC_NAMING_H
#define SWV_HOSTS_LUA_PUC_NAMING_H

#include "hosts/lua/puc/objects.h"

/* The call whose function is to be named, and the call that made it. */
struct naming {
    const struct reader *reader;
    const struct thread *thread;
    const struct call *call, *parent;
    const struct function *function;
    int index; /* of the physical frame that runs the call, or SWV_WALK_UNPLACED */
};

#endif
