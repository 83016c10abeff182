#include "runtime/agent/handover.h"

#include <fcntl.h>
#include <string.h>

#include "runtime/agent/agent.h"
#include "runtime/agent/sandbox.h"
#include "runtime/signals/system.h"

/*
 * Descriptors on their way count against a limit that the host needs for passing its own. So only
 * this many are sent to a recorder that shows no sign of life.
 */
#define MOST_UNANSWERED 128

/* The system's files outlast a run, and most processes have no others. */
static bool is_worth_sending(const char *path)
{
    return strchr(path, '/') && strncmp(path, "/usr/", 5) != 0 && strncmp(path, "/lib/", 5) != 0 &&
           strncmp(path, "/lib64/", 7) != 0 && strcmp(basename(path), AGENT_FILE) != 0;
}

bool swvi_hand_over(const char *path, const struct swvi_ring *ring)
{
    static uint32_t beats, unanswered;
    if (beats != ring->beats) {
        beats = ring->beats;
        unanswered = 0;
    }
    if (unanswered == MOST_UNANSWERED || !is_worth_sending(path) || swvi_sandbox_is_entered())
        return false;
    long fd = SYSTEM(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return false;
    unanswered++;
    swvi_agent_send_file((int)fd);
    SYSTEM(close, fd);
    return true;
}
