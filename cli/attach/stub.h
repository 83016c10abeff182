/*
 * The code with which our thread in another process begins, and what it is told. The thread takes
 * the agent's file from the command's socket, loads it, and goes on in the agent. If that fails, it
 * sends the loader's message, unmaps the stub and ends.
 */
#ifndef SWV_CLI_ATTACH_STUB_H
#define SWV_CLI_ATTACH_STUB_H

#define STUB_BYTES 8192
#define STUB_ORDERS 1024 /* where the orders stand; the code is first */

/* The offsets in struct swvi_stub_orders. */
#define ORDER_SELF 0
#define ORDER_DETACH 8
#define ORDER_OPEN 16
#define ORDER_FIND 24
#define ORDER_ERROR 32
#define ORDER_FORMAT 40
#define ORDER_UNMAP 48
#define ORDER_ENTRY 56
#define ORDER_SECRET 64
#define ORDER_ENTRY_NAME 80
#define ORDER_ADDRESS 112
#define ORDER_PATH 222

#ifndef __ASSEMBLER__
#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/un.h>

struct swvi_stub_orders {
    /* pthread_self, pthread_detach, dlopen, dlsym, dlerror, snprintf and munmap */
    uint64_t functions[7];
    uint64_t entry;     /* of an agent that is loaded already, or 0 */
    uint64_t secret[2]; /* after our death, another user could take the address */
    char entry_name[32];
    struct sockaddr_un address;
    char path[PATH_MAX]; /* by which the process may find the very same file; or empty */
};

_Static_assert(offsetof(struct swvi_stub_orders, entry) == ORDER_ENTRY &&
                   offsetof(struct swvi_stub_orders, entry_name) == ORDER_ENTRY_NAME &&
                   offsetof(struct swvi_stub_orders, path) == ORDER_PATH &&
                   STUB_ORDERS + sizeof(struct swvi_stub_orders) <= STUB_BYTES,
               "the stub's code goes by these offsets");

extern const char swvi_stub[], swvi_stub_end[];
#endif

#endif
