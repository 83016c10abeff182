/*
 * What passes between a reporting process and `stackweave catch JOB`, whose stdin begins with a
 * header. The two may be of different versions, so any change needs a new WIRE_MAGIC.
 */
#ifndef SWV_RUNTIME_CRASH_WIRE_H
#define SWV_RUNTIME_CRASH_WIRE_H

#include <inttypes.h>
#include <stdatomic.h>

#include "runtime/signals/signals.h"
#include "weave/wire_frame.h"

/* Neither the command nor the library accepts these as the dump signal. */
#define NO_DUMP_SIGNALS \
    (FATAL_SIGNALS | SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGURG))

/* Records follow the header. It prints them with names. */
#define JOB_ADD_NAMES "--add-names"

/* Begins that job's output, and stands between a report's raw frames and those with names. */
#define NAMES_HEADING "stackweave: the same, with names\n"

/* That job's descriptors from this one on may be copies of binaries that have no name any more. */
#define JOB_FIRST_LOST_FILE 4
#define JOB_MOST_LOST_FILES 32

/* It prints a struct swvi_parcel for each VM in a shared object. */
#define JOB_FIND_VMS "--find-vms"

/*
 * It leaves a server behind: see server.h. It is given a file that holds a struct
 * swvi_wire_mailbox, and perhaps the file for reports.
 */
#define JOB_SERVE "--serve"
#define JOB_MAILBOX_FD 4
#define JOB_REPORT_FILE_FD 5

/*
 * Under `catch`, a job has this in its environment: the pid, began_ns and `before` of the struct
 * swvi_generation with which the image began.
 */
#define LINEAGE_VARIABLE "STACKWEAVE_LINEAGE"
#define LINEAGE_FORMAT "%" PRIu32 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64

#define WIRE_MAGIC UINT64_C(0x3168737263767773)

struct swvi_wire_header {
    uint64_t magic;
    uint64_t pid;
};

enum swvi_wire_type {
    WIRE_LINE = 1, /* the frame's name is a line of text to pass on */
    WIRE_FRAME,
    /*
     * No frame follows, but a piece of a JIT's image: see jitreg/import/gdb_id.h. Only the agent
     * makes these, and its command is of its own version. They come first.
     */
    WIRE_IMAGE,
    WIRE_UNFOLD /* the frames that follow are all to be shown; its own frame is empty */
};

/* A frame follows, as weave/wire_frame.h writes it. */
struct swvi_wire_record {
    uint32_t type;
    uint32_t index; /* the frame's number in the raw stack */
};

enum swvi_wire_request {
    REQUEST_NAMES = 1, /* the request and the reply are the input and output of JOB_ADD_NAMES */
    REQUEST_APPEND     /* the request is text for the file for reports */
};

/*
 * A client takes a turn, fills in the request, counts `asked` up and wakes that futex. The server
 * fills in the reply, and then sets `answered` to the count that it saw.
 */
struct swvi_wire_mailbox {
    _Atomic uint64_t taken_until_ms; /* on CLOCK_MONOTONIC */
    _Atomic uint32_t asked, answered;
    _Atomic uint32_t request_size, reply_size; /* a reply that is larger than its room is cut */
    _Atomic uint32_t kind;                     /* enum swvi_wire_request */
    _Atomic int32_t error;                     /* 0 or a negative errno value */
    _Atomic uint32_t has_file; /* set before the job ends, if the server can append */
    char request[2 << 20];
    char reply[2 << 20];
};

#endif
