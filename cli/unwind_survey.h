/* What a walk will find to unwind a binary by, judged from its files alone. */
#ifndef SWV_CLI_UNWIND_SURVEY_H
#define SWV_CLI_UNWIND_SURVEY_H

#include <limits.h>

#include "base/util.h"

struct swvi_unwind_survey {
    bool has_sections; /* if not, only has_eh_frame is known */
    bool is_go;        /* whose code keeps frame pointers */
    bool has_eh_frame, has_debug_frame, debug_frame_is_unreadable;
    uint64_t code_bytes;        /* less the linker's stubs, which the walk knows by sight */
    uint64_t undescribed_bytes; /* less the padding between functions */
    char debug_path[PATH_MAX];  /* of the file that has the .debug_frame, or "" */
};

/* False if the file cannot be read as an ELF file. */
bool swvi_unwind_survey(const char *path, struct swvi_unwind_survey *survey);

#endif
