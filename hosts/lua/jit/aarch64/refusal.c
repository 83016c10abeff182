/* LuaJIT's aarch64 interpreter keeps other registers and frames, which are not described here. */
#include <errno.h>
#include <string.h>

#include "hosts/lua/jit/recognise.h"

static int calibrate(const struct swvi_image *image, void *data, struct swvi_reason *why)
{
    static const char reason[] = "LuaJIT is supported on x86-64 only";
    (void)image;
    (void)data;
    memcpy(why->text, reason, sizeof reason);
    return -ENOTSUP;
}

static int adopt(const void *data, size_t size, uintptr_t bias)
{
    (void)data;
    (void)size;
    (void)bias;
    return -EINVAL;
}

const struct swvi_backend swvi_luajit_backend = {swvi_lj_recognises, calibrate, adopt};
