/* V8's code for aarch64 builds its frames in other ways, which are not described here. */
#include <errno.h>
#include <stdio.h>

#include "hosts/table.h"
#include "hosts/v8/recognise.h"

static int calibrate(const struct swvi_binary *binary, struct swvi_learned *learned)
{
    (void)binary;
    snprintf(learned->reason, sizeof learned->reason, "it is supported on x86-64 only");
    return -ENOTSUP;
}

const struct swvi_host swvi_v8_host = {
    .name = V8_HOST_NAME,
    .landmark = V8_LANDMARK,
    .calibrate = calibrate,
    .if_refused = "Run node with --perf-basic-prof, and its code is named from the perf map."};
