#include "cli/rare_calls.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arch.h"
#include "base/recovery.h"

bool swvi_survives_call(long number)
{
    if (!swvi_thread_is_filtered())
        return true;
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0); /* no core dump */
        swvi_syscall(number, -1, 0, 0, 0, 0, 0);
        _exit(0);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}
