#include "tests/hosts/lua/puc/opaque.h"

/* Its instructions cannot be followed either: the ways in and out both go through variables. */
static void call(void (*function)(void *user), void *user)
{
    volatile long filler[8] = {0};
    void *volatile ways[] = {&&out, &&again};
again:
    function(user);
    goto *ways[filler[0]];
out:
    filler[0] = filler[1];
}

void call_opaquely(void (*function)(void *user), void *user)
{
    static void (*volatile const way_in)(void (*)(void *), void *) = call;
    way_in(function, user);
}
