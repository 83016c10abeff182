/*
 * What passes between a reporting process and `stackweave catch JOB`, whose stdin is a file that
 * begins with a header. The two may be of different versions, so any change needs a new WIRE_MAGIC.
 */
#ifndef SWV_RUNTIME_CRASH_WIRE_H
#define SWV_RUNTIME_CRASH_WIRE_H

#include "runtime/signals/signals.h"
#include "weave/wire_frame.h"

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
    WIRE_LINE = 1, /* the frame's name is a line of text to pass on */
    WIRE_FRAME
};

/* A frame follows, as weave/wire_frame.h writes it. */
struct swvi_wire_record {
    uint32_t type;
    uint32_t index; /* the frame's number in the raw stack */
};

#endif
