#include "cli/attach/stops.h"

#include <errno.h>

#include "cli/attach/inject.h"
#include "cli/attach/status.h"

int swvi_stops_open(struct swvi_stops *stops, struct swvi_target *target)
{
    stops->target = target;
    int error = swvi_space_open(&stops->space, swvi_living_thread(target->pid));
    if (error || !swvi_landmarks_find(&stops->landmarks, &stops->space))
        return error ? error : -ENOENT;
    /* Unwind data is copied on first use, which must not be while a thread is held. */
    for (struct swvi_far_module *module = stops->space.modules; module; module = module->next)
        swvi_space_function(&stops->space, module, 0, &(struct swvi_fde){0});
    return 0;
}

void swvi_stops_close(struct swvi_stops *stops)
{
    swvi_space_close(&stops->space);
}

bool swvi_stops_refresh(struct swvi_stops *stops)
{
    return swvi_space_refresh(&stops->space) &&
           swvi_space_read(&stops->space, stops->landmarks.signal_return, &(char){0}, 1);
}

struct stop {
    struct swvi_stops *stops;
    pid_t tid;
    enum swvi_stop_cost most;
    void (*function)(struct swvi_tracee *tracee, void *user);
    void *user;
    int error;
};

static void make_stop(void *argument)
{
    struct stop *stop = argument;
    struct swvi_stops *stops = stop->stops;
    struct swvi_glimpse glimpse;
    stop->error = swvi_glimpse(stop->tid, &glimpse);
    if (!stop->error && swvi_stop_cost(stop->tid, &glimpse) > stop->most)
        stop->error = -EBUSY;
    if (stop->error)
        return;
    struct swvi_tracee tracee = {
        .tid = stop->tid, .space = &stops->space, .landmarks = &stops->landmarks};
    stop->error = swvi_tracee_stop(&tracee, &glimpse);
    if (!stop->error)
        stop->function(&tracee, stop->user);
    swvi_tracee_release(&tracee);
    if (tracee.pause_ns > stops->target->pause_ns)
        stops->target->pause_ns = tracee.pause_ns;
}

int swvi_stop_for(struct swvi_stops *stops, pid_t tid, enum swvi_stop_cost most,
                  void (*function)(struct swvi_tracee *tracee, void *user), void *user)
{
    struct stop stop = {stops, tid, most, function, user, -ENOMEM};
    if (!swvi_is_alive(tid))
        return -ESRCH;
    swvi_trace(make_stop, &stop);
    return stop.error;
}

struct call {
    void (*function)(void *user);
    void *user;
};

static void make_call(struct swvi_tracee *tracee, void *argument)
{
    (void)tracee;
    const struct call *call = argument;
    call->function(call->user);
}

bool swvi_hold_still(struct swvi_target *target, pid_t tid, void (*function)(void *user),
                     void *user)
{
    struct swvi_stops stops;
    bool was_held =
        swvi_stops_open(&stops, target) == 0 &&
        swvi_stop_for(&stops, tid, STOP_MENDED, make_call, &(struct call){function, user}) == 0;
    swvi_stops_close(&stops);
    return was_held;
}
