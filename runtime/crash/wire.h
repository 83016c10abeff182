/*
 * What passes between a reporting process and `stackweave catch JOB`, whose stdin is a file that
 * begins with a header. The two may be of different versions, so any change needs a new WIRE_MAGIC.
 */
#ifndef SWV_RUNTIME_CRASH_WIRE_H
#define SWV_RUNTIME_CRASH_WIRE_H

#include <stackweave/capture.h>

#include "runtime/signals/signals.h"

/* Neither the command nor the library accepts these as the dump signal. */
#define NO_DUMP_SIGNALS \
    (FATAL_SIGNALS | SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGURG))

/* Records follow the header. It prints them with names. */
#define JOB_ADD_NAMES "--add-names"

/* It replaces the file's contents with a struct swvi_parcel for each VM in a shared object. */
#define JOB_FIND_VMS "--find-vms"

#define WIRE_MAGIC UINT64_C(0x3168737263767773)

struct swvi_wire_header {
    uint64_t magic;
    uint64_t pid;
};

enum swvi_wire_type {
    WIRE_LINE = 1, /* WIRE_NAME is a line to pass on */
    WIRE_FRAME
};

enum swvi_wire_text {
    WIRE_NAME,
    WIRE_SOURCE,
    WIRE_VM,
    WIRE_PATH,
    WIRE_BUILD_ID,
    WIRE_TEXTS
};

/* Its texts follow, each with its NUL but for the build ID. An absent one has size 0. */
struct swvi_wire_record {
    uint32_t type;
    uint32_t index;
    uint64_t pc, function_start;
    uint64_t module_id, module_start, module_end, module_bias; /* id 0 if it has no module */
    int32_t line, first_line;
    uint32_t flags;
    uint8_t kind, trust, tier, unused;
    uint32_t sizes[WIRE_TEXTS];
    uint32_t padding;
};

#endif
