/* What the calls of lua.h share. */
#ifndef SWV_HOSTS_FRONT_H
#define SWV_HOSTS_FRONT_H

#include "base/util.h"
#include "hosts/calibration.h"
#include "hosts/object.h"

#define SWVI_BACKEND_COUNT 2
extern const struct swvi_backend *const swvi_backends[SWVI_BACKEND_COUNT];

uint64_t swvi_calibration_sum(const struct swvi_calibration *calibration);

/* Empties the caller's status, which may be NULL. Returns 0 or -EINVAL. */
int swvi_status_begin(swv_lua_status *status);

/* Adds to its reason, and returns the error. `path` may be "". */
int swvi_status_refuse(swv_lua_status *status, int error, const char *path, const char *reason);

/* Each returns 0 or an error, and adds to the status. */
int swvi_image_calibrate(const struct swvi_image *image, const char *path,
                         struct swvi_calibration *calibration, swv_lua_status *status);
int swvi_image_attach(const struct swvi_image *image, const char *path, swv_lua_status *status);

#endif
