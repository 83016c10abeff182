/* LuaJIT's aarch64 interpreter keeps other registers and frames, which are not described here. */
#include <errno.h>
#include <stdio.h>

#include "hosts/lua/recognise.h"
#include "hosts/table.h"

static int calibrate(const struct swvi_binary *binary, struct swvi_learned *learned)
{
    (void)binary;
    snprintf(learned->reason, sizeof learned->reason, "it is supported on x86-64 only");
    return -ENOTSUP;
}

const struct swvi_host swvi_luajit_host = {.name = "LuaJIT",
                                           .landmark = LUA_LANDMARK,
                                           .recognise = swvi_is_luajit,
                                           .calibrate = calibrate,
                                           .if_refused = "Use a stock Lua 5.1, 5.3, 5.4 or 5.5."};
