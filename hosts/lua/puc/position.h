/*
 * Where a Lua call stands in its function's code. For a call that waits for another, this is worked
 * out once for each instruction, and then recalled. Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_PUC_POSITION_H
#define SWV_HOSTS_LUA_PUC_POSITION_H

#include "hosts/lua/puc/objects.h"

/* The SPELT_* flags of variables.h come under these. */
enum {
    POSITION_NOT_BEGUN = 1 << 4, /* the saved pc is at the start of the code */
    POSITION_STRIPPED = 1 << 5,
    POSITION_IN_DOUBT = 1 << 6 /* of the line */
};

struct position {
    struct function function;
    uintptr_t chunk; /* its name, a Lua string; or 0 */
    uint64_t hash;   /* of the prototype: with this in its key, a memo may follow from that */
    int line;
    int called;       /* the register of the function that it is calling, or -1 */
    uint32_t flags;   /* POSITION_* and SPELT_* */
    const char *name; /* of that function, or NULL. It ends in a NUL, and may lie in `text` */
    struct swvi_name text;
};

/*
 * Fails as swvi_puc_proto does. `running` is the index of a physical frame that is executing this
 * very call, which must be its thread's innermost; or else -1.
 */
bool swvi_puc_locate(const struct reader *reader, const struct thread *thread,
                     const struct call *call, int running, struct position *position);

#endif
