/*
 * The agent's copy of the core makes every capture in the process. The host's libraries run their
 * constructors before ours, so one with a core of its own would claim that service first, and a
 * core of release 1.0 cannot recover from faults. So the claim is in our data, where it holds from
 * the moment that we are loaded.
 */
#include "base/copies.h"
#include "runtime/agent/jits.h"
#include "weave/owner.h"

struct swvi_directory swvi_own_directory = {
    .tables = {
        [SWVI_SERVICE_STACKS] = &swvi_owner, [SWVI_SERVICE_JIT_IMAGES] = &swvi_agent_jit_images}};
_Atomic(struct swvi_directory *) swvi_directory = &swvi_own_directory;
