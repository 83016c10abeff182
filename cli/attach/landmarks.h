/* The code in another process that we call, and the code that we must not call it from. */
#ifndef SWV_CLI_ATTACH_LANDMARKS_H
#define SWV_CLI_ATTACH_LANDMARKS_H

#include "cli/attach/space.h"

enum swvi_role {
    ROLE_OTHER,
    ROLE_LIBC,
    ROLE_LOADER,
    ROLE_ALLOCATOR /* a library that replaces malloc */
};

/* Functions, by their first addresses. */
struct swvi_function_set {
    size_t count;
    uintptr_t starts[256];
};

struct swvi_landmarks {
    struct swvi_far_module *libc;         /* the program's own */
    uintptr_t signal_return;              /* libc's code to which signal handlers return */
    uintptr_t guest_entry, guest_rehouse; /* of an agent that is loaded already, or 0 */
    /* The ways into an allocator that is part of libc or of the executable. */
    struct swvi_function_set allocating;
    /* libc's functions that wait for a lock of the program's, and hold none of their own. */
    struct swvi_function_set locking;
};

/* Also gives each module its role. Returns false if no glibc has been loaded. */
bool swvi_landmarks_find(struct swvi_landmarks *landmarks, struct swvi_space *space);

bool swvi_function_set_holds(const struct swvi_function_set *set, uintptr_t start);

#endif
