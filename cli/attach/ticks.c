#include "cli/attach/ticks.h"

#include <stdlib.h>
#include <string.h>

#include "base/proc_stat.h"

/* The clocks of threads have negative ids. A timer that is not listed has just been deleted. */
static bool has_other_clock(pid_t tid, int timer)
{
    char line[96];
    snprintf(line, sizeof line, "/proc/%d/timers", tid);
    FILE *timers = swvi_proc_open(line);
    bool is_it = false, has_other = false;
    while (timers && fgets(line, sizeof line, timers)) {
        if (strncmp(line, "ID:", 3) == 0)
            is_it = strtol(line + 3, NULL, 10) == timer;
        has_other |= is_it && strncmp(line, "ClockID:", 8) == 0 && !strchr(line, '-');
    }
    if (timers)
        fclose(timers);
    return has_other;
}

bool swvi_is_tick(pid_t tid, const siginfo_t *info)
{
    if (!(SIGNAL_BIT(info->si_signo) & TICK_SIGNALS))
        return false;
    return info->si_code == SI_TIMER ? !has_other_clock(tid, info->si_timerid)
                                     : info->si_code == POLL_IN || info->si_code == POLL_HUP;
}
