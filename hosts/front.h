/* What the calls of lua.h share. */
#ifndef SWV_HOSTS_FRONT_H
#define SWV_HOSTS_FRONT_H

#include <stackweave/lua.h>

#include "base/util.h"
#include "hosts/object.h"

/* A swv_lua_calibration. */
struct __attribute__((may_alias)) swvi_calibration {
    uint64_t sum; /* of the rest, and of our version */
    uint32_t backend, size;
    uint64_t data[SWVI_CALIBRATION_MAX / sizeof(uint64_t)];
};

_Static_assert(sizeof(struct swvi_calibration) <= sizeof(swv_lua_calibration), "it must fit");

#define SWVI_BACKEND_COUNT 2
extern const struct swvi_backend *const swvi_backends[SWVI_BACKEND_COUNT];

uint64_t swvi_calibration_sum(const struct swvi_calibration *calibration);

/* Empties the caller's status, which may be NULL. Returns 0 or -EINVAL. */
int swvi_status_begin(swv_lua_status *status);

/* Adds to its reason, and returns the error. `path` may be "". */
int swvi_status_refuse(swv_lua_status *status, int error, const char *path, const char *reason);

/* Each returns 0 or an error, and adds to the status. */
int swvi_image_calibrate(const struct swvi_image *image, const char *path,
                         swv_lua_calibration *calibration, swv_lua_status *status);
int swvi_image_attach(const struct swvi_image *image, const char *path, swv_lua_status *status);

#endif
