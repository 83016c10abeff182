/* What the recorder tells the agent through the environment, and what the agent sends back. */
#ifndef SWV_RUNTIME_AGENT_PROTOCOL_H
#define SWV_RUNTIME_AGENT_PROTOCOL_H

#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

#include <stackweave/lua.h>

#include "hosts/calibration.h"
#include "runtime/sampler/ring.h"

#define AGENT_FILE "stackweave-agent.so"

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

/* One message for each process image, with the descriptor of its ring. */
struct swvi_hello {
    uint64_t secret[2];
    int32_t sampler_error, lua_result;
    struct timespec started;
    char name[RING_NAME_BYTES], directory[RING_PATH_BYTES];
    swv_lua_status lua;
    uint32_t searched_count;
    uintptr_t searched[256]; /* the biases of modules in which the agent has looked for a VM */
    struct swvi_first_modules first;
};

/* What a slot of the ring's vms holds. */
struct swvi_late_vm {
    uintptr_t bias;
    struct swvi_calibration calibration;
};

_Static_assert(sizeof(struct swvi_late_vm) <= RING_VM_BYTES, "a calibration must fit its slot");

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
