/* mlockall(MCL_CURRENT) fails if all mappings together, ours included, are over `ulimit -l`. */
#include <errno.h>
#include <sys/mman.h>

#include "runtime/agent/agent.h"

DECLARE_NEXT(mlockall);

__attribute__((visibility("default"))) int mlockall(int flags)
{
    int saved_errno = errno, result = NEXT(mlockall)(flags);
    if (result == 0 || errno != ENOMEM || !swvi_agent_make_room_to_lock())
        return result;
    errno = saved_errno;
    return NEXT(mlockall)(flags);
}
