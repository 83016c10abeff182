#include <errno.h>

#include "hosts/front.h"

const struct swvi_backend *const swvi_backends[] = {&swvi_luajit_backend, &swvi_puc_backend};

uint64_t swvi_calibration_sum(const struct swvi_calibration *calibration)
{
    uint64_t version = SWV_VERSION_MAJOR << 16 | SWV_VERSION_MINOR << 8 | SWV_VERSION_PATCH;
    return swvi_hash_bytes(version << 32 | calibration->backend, calibration->data,
                           calibration->size);
}

int swv_lua_adopt(const swv_lua_calibration *calibration, uintptr_t bias)
{
    const struct swvi_calibration *ours = (const struct swvi_calibration *)calibration;
    if (!ours || ours->backend >= SWVI_BACKEND_COUNT || ours->size > sizeof ours->data ||
        ours->sum != swvi_calibration_sum(ours))
        return -EINVAL;
    return swvi_backends[ours->backend]->adopt(ours->data, ours->size, bias);
}
