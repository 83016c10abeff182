/*
 * Attaching a VM in two steps, for the recorder and the crash namer: it is proved in one process,
 * and adopted in another where only a signal handler can act.
 */
#ifndef SWV_HOSTS_CALIBRATION_H
#define SWV_HOSTS_CALIBRATION_H

#include <stackweave/lua.h>

/* What a backend may put in one, in bytes. */
#define SWVI_CALIBRATION_MAX 4032

/* All that is needed to attach one build of a VM. It holds no address, so it may be copied. */
struct swvi_calibration {
    uint64_t sum; /* of the rest, and of our version */
    uint32_t backend, size;
    uint64_t data[SWVI_CALIBRATION_MAX / sizeof(uint64_t)];
};

/*
 * Loads a shared object, for good, and proves the Lua that it defines, without attaching it. That
 * runs the object's constructors, so call it in a process made for the purpose. Returns 0,
 * -ENOENT (it defines no Lua), -ENOEXEC (it cannot be loaded), -ENOTSUP, -ENOMEM or -EINVAL.
 */
int swvi_lua_calibrate(const char *path, struct swvi_calibration *calibration,
                       swv_lua_status *status);

/*
 * Attaches the calibrated VM, whose object is loaded here with this bias (see swv_module). It
 * yields frames only while that build is at that address. Returns 0, -EINVAL (not a calibration
 * by this version), -EEXIST (already attached), -EAGAIN (try later), -ENOSPC or -EDEADLK (called
 * from a callback). Signal-safe, and so it frees no place of an unloaded VM: that has to wait.
 */
int swvi_lua_adopt(const struct swvi_calibration *calibration, uintptr_t bias);

#endif
