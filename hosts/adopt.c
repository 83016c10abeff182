#include <errno.h>

#include "hosts/front.h"

const struct swvi_backend *const swvi_backends[] = {&swvi_luajit_backend, &swvi_puc_backend};

uint64_t swvi_calibration_sum(const struct swvi_calibration *calibration)
{
    uint64_t version = SWV_VERSION_MAJOR << 16 | SWV_VERSION_MINOR << 8 | SWV_VERSION_PATCH;
    return swvi_hash_bytes(version << 32 | calibration->backend, calibration->data,
                           calibration->size);
}

int swvi_lua_adopt(const struct swvi_calibration *calibration, uintptr_t bias)
{
    if (!calibration || calibration->backend >= SWVI_BACKEND_COUNT ||
        calibration->size > sizeof calibration->data ||
        calibration->sum != swvi_calibration_sum(calibration))
        return -EINVAL;
    return swvi_backends[calibration->backend]->adopt(calibration->data, calibration->size, bias);
}
