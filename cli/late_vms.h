/* VMs that a host loads with dlopen. They are calibrated here, in a child made for the purpose. */
#ifndef SWV_CLI_LATE_VMS_H
#define SWV_CLI_LATE_VMS_H

#include <sys/types.h>

#include <stackweave/lua.h>

#include "hosts/calibration.h"

struct swvi_calibrated {
    int result; /* as swvi_lua_calibrate's */
    swv_lua_status status;
    struct swvi_calibration calibration;
};

/* Whether the file exports a Lua's own functions. It is only read. */
bool swvi_file_defines_lua(const char *path);

/* Runs the file's code with no more rights than the process `host` has, or with ours if it is 0. */
void swvi_calibrate_apart(const char *path, pid_t host, struct swvi_calibrated *out);

#endif
