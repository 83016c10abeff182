/*
 * Servers often start their workers with all signals blocked. The hooks would have held SIGURG open
 * there: see runtime/signals/masks.c. They came too late, so a debugger's calls do it instead.
 */
#include "cli/attach/inject.h"
#include "cli/attach/safe_point.h"
#include "cli/attach/status.h"
#include "cli/attach/stops.h"
#include "runtime/agent/guest.h"
#include "runtime/signals/threads.h"

#define SIGURG_BIT SIGNAL_BIT(SIGURG)

/* A running thread may be found in a handler, or where its stack cannot be walked. */
#define MOST_TRIES 8

struct opening {
    struct swvi_stops stops;
    int64_t held_offset;
    bool is_open;
};

static bool blocks_all(uint64_t mask)
{
    return swvi_is_every_signal(mask) && (mask & SIGURG_BIT) && !(mask & PASSING_MASK);
}

/* The note comes first: it means nothing until the signal is open, and we may be killed. */
static void open_mask(struct swvi_tracee *tracee, void *argument)
{
    struct opening *opening = argument;
    struct swvi_stops *stops = &opening->stops;
    uint64_t mask = swvi_tracee_mask(tracee), held;
    uintptr_t note = swvi_tracee_thread_pointer(tracee) + (uintptr_t)opening->held_offset;
    enum swvi_hazard hazard = swvi_find_hazard(&stops->space, &stops->landmarks, tracee);
    if (hazard >= HAZARD_HANDLER || !blocks_all(mask) ||
        !swvi_space_read(&stops->space, note, &held, sizeof held))
        return;
    held |= SIGURG_BIT;
    opening->is_open = swvi_space_write(&stops->space, note, &held, sizeof held) &&
                       swvi_tracee_set_mask(tracee, mask & ~SIGURG_BIT);
}

/* One that is pending is the host's, and a raw clone has no thread-local data to write in. */
static bool is_wanted(pid_t tid)
{
    return blocks_all(swvi_status_signals(tid, "SigBlk")) &&
           !((swvi_status_signals(tid, "SigPnd") | swvi_status_signals(tid, "ShdPnd")) &
             SIGURG_BIT) &&
           swvi_check_libc_thread(tid) == 0;
}

void swvi_open_masks(struct swvi_target *target, int64_t held_offset,
                     void (*each)(pid_t tid, void *user), void *user)
{
    struct opening opening = {.held_offset = held_offset};
    struct swvi_ids threads = {0};
    swvi_threads_of(target->pid, &threads);
    int error = 0;
    for (size_t i = 0; i < threads.count && !error; i++) {
        pid_t tid = threads.items[i];
        char name[16];
        swvi_name_of(tid, name);
        if (strcmp(name, OWN_THREAD_NAME) == 0 || !is_wanted(tid))
            continue;
        if (!opening.stops.target)
            error = swvi_stops_open(&opening.stops, target);
        opening.is_open = false;
        for (int tries = 0; !error && !opening.is_open && tries < MOST_TRIES; tries++)
            if (swvi_stop_for(&opening.stops, tid, STOP_MENDED, open_mask, &opening))
                break;
        if (opening.is_open)
            each(tid, user);
    }
    if (opening.stops.target)
        swvi_stops_close(&opening.stops);
    free(threads.items);
}
