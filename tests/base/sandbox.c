/* sandbox kill|refuse COMMAND...: runs the command under a filter against process_vm_readv. */
#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "tests/base/hazards.h"

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    bool kills = strcmp(argv[1], "kill") == 0;
    filter_call(SYS_process_vm_readv, kills ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM);
    execvp(argv[2], argv + 2);
    return 127;
}
