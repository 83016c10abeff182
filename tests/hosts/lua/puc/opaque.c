#include "tests/hosts/lua/puc/opaque.h"

void call_opaquely(void (*function)(void *user), void *user)
{
    volatile long filler[8] = {0};
    function(user);
    filler[0] = filler[1];
}
