/* The exporters, one file each. */
#ifndef SWV_PROFILE_EXPORT_FORMATS_H
#define SWV_PROFILE_EXPORT_FORMATS_H

#include "profile/export/sink.h"

#include <stackweave/profile.h>

/* show is a set of SWV_SHOW_*. Each returns 0, -ENOMEM or -EFBIG; the sink keeps its own error. */
typedef int format_writer(const swv_profile *profile, uint32_t show, struct sink *sink);
format_writer swvi_write_recording, swvi_write_folded, swvi_write_html, swvi_write_speedscope,
    swvi_write_gecko, swvi_write_pprof;

/* The enum swv_format for a name such as "folded", or -EINVAL and a message with the names. */
int swvi_format_by_name(const char *name, swv_profile_error *error);

#endif
