/* What calibration sees each time that its script calls the probe, a C function of ours. */
#ifndef SWV_HOSTS_LUA_PUC_OBSERVATION_H
#define SWV_HOSTS_LUA_PUC_OBSERVATION_H

#include "hosts/lua/puc/objects.h"

struct observation {
    struct reader reader;
    uintptr_t state;  /* the lua_State that called the probe */
    int probe, entry; /* the physical frames of the probe, and of our call into the VM */
};

#endif
