/* What the recorder tells the agent through the environment, and what the agent sends back. */
#ifndef SWV_RUNTIME_AGENT_PROTOCOL_H
#define SWV_RUNTIME_AGENT_PROTOCOL_H

#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

#include "hosts/calibration.h"
#include "jitreg/lineage.h"
#include "runtime/agent/obstacle.h"
#include "runtime/sampler/ring.h"

#define AGENT_FILE "stackweave-agent.so"

/* The agent is preloaded through this folder, which the loader expands: see platforms.cmake. */
#define PLATFORM_FOLDER "${PLATFORM}"

/* A struct swvi_invitation, in hexadecimal. */
#define INVITATION_VARIABLE "STACKWEAVE_RECORDER"

/* Tells the preloaded object its swv_crash_options: "FLAGS,DUMP_SIGNAL,TIMEOUT_MS,PATH". */
#define CATCH_VARIABLE "STACKWEAVE_CATCH"

/* Without this, a host built with AddressSanitizer refuses to start behind any preloaded object. */
#define ASAN_OPTION "verify_asan_link_order=0"

/* For `doctor`: a descriptor. The agent writes a hello and its modules' paths, and exits. */
#define INSPECT_VARIABLE "STACKWEAVE_INSPECT"

struct swvi_invitation {
    uint64_t address;   /* names the socket, which anybody can see and connect to */
    uint64_t secret[2]; /* proves that a process descends from the recorder */
    uint32_t pid, uid;  /* of the recorder: after its death, another user could take the address */
    struct swvi_sampling sampling;
};

#define INVITATION_TEXT_BYTES (2 * sizeof(struct swvi_invitation) + 1)

static inline void swvi_invitation_text(const struct swvi_invitation *invitation,
                                        char text[static INVITATION_TEXT_BYTES])
{
    for (size_t i = 0; i < sizeof *invitation; i++)
        snprintf(text + 2 * i, 3, "%02x", ((const unsigned char *)invitation)[i]);
}

/* A swv_module that was loaded before the program began. */
struct swvi_first_module {
    uint64_t id, start, end, bias;
    uint32_t path; /* an offset in the paths */
    uint32_t build_id_size;
    uint8_t build_id[32];
};

/* A short process is gone before the recorder could ask /proc for these. */
struct swvi_first_modules {
    uint32_t count; /* 0 unless all of them fit */
    uint32_t path_bytes;
    struct swvi_first_module modules[128];
    char paths[8192];
};

/* The result points into the entry. */
static inline swv_module swvi_module_of_load(const struct swvi_load *load)
{
    return (swv_module){.id = load->id,
                        .start = load->start,
                        .end = load->end,
                        .bias = load->bias,
                        .path = load->path,
                        .build_id = load->build_id,
                        .build_id_size = load->build_id_size};
}

/* The VMs that the program began with. */
struct swvi_first_vms {
    uint32_t count;
    uint64_t executable_bias, agent_bias; /* the recorder need not search these two */
    struct swvi_finding found[SWV_MAX_VMS];
};

/* Change it with the hello, the invitation or the mailbox. */
#define PROTOCOL_VERSION 3

/*
 * One message for each process image, with the descriptor of its ring. An upgrade during a run
 * brings an agent of another version, so the first two fields never move.
 */
struct swvi_hello {
    uint64_t secret[2];
    uint32_t version;
    int32_t sampler_error;
    struct timespec started;
    char name[RING_NAME_BYTES], directory[RING_PATH_BYTES];
    struct swvi_first_vms vms;
    struct swvi_first_modules first;
    struct swvi_lineage lineage;
    uint32_t uid; /* the recorder fills this in from what the kernel tells it */
};

/* Sent in the place of a hello, by a process that starts a program that cannot load the agent. */
struct swvi_unsampled {
    uint64_t secret[2];
    uint32_t version;
    struct swvi_obstacle obstacle;
    char path[234];
};

/* Likewise, with the descriptor of a binary: see handover.h. */
struct swvi_handed_file {
    uint64_t secret[2];
    uint32_t version;
    uint32_t unused[3]; /* its size tells it from the other messages */
};

/* In the abstract namespace: no file is left behind, and a process that changed user can connect.
 */
static inline struct sockaddr_un swvi_recorder_address(const struct swvi_invitation *invitation)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "stackweave-%016" PRIx64,
             invitation->address);
    return address;
}

#endif
