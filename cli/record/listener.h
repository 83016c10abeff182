/* The recorder's socket, on which each process image hands in its ring. */
#ifndef SWV_CLI_RECORD_LISTENER_H
#define SWV_CLI_RECORD_LISTENER_H

#include "runtime/agent/protocol.h"
#include "symbols/spare_files.h"

/* Hears of a program that is started although it cannot load the agent. */
typedef void swvi_unsampled_fn(const char *path, struct swvi_obstacle obstacle, void *user);

struct swvi_listener {
    swvi_unsampled_fn *on_unsampled; /* set these two before the first poll */
    void *unsampled_user;
    struct swvi_spare_files *files; /* gets the binaries that are handed over; may be NULL */
    struct swvi_invitation invitation;
    int arrivals;    /* can be polled: it is readable while any of the sockets has a connection */
    int sockets[64]; /* an abstract address holds in one network namespace, so each has its own */
    size_t socket_count;
    int waiting[256]; /* connections whose hello has not come yet, oldest first */
    size_t waiting_count;
};

/* The hello's strings end within their fields. ring is NULL if none came; else it is the callee's.
 */
typedef void swvi_hello_fn(const struct swvi_hello *hello, pid_t pid, struct swvi_ring *ring,
                           void *user);

/* Also puts the invitation into our environment. Returns 0 or a negative errno value. */
int swvi_listener_open(struct swvi_listener *listener, const struct swvi_sampling *sampling);

/* Listens on this new socket too, and takes it over. Returns 0 or a negative errno value. */
int swvi_listener_add(struct swvi_listener *listener, int fd);

/* Passes on the hellos that have come. Never waits. */
void swvi_listener_poll(struct swvi_listener *listener, swvi_hello_fn *each, void *user);

/* Takes only the binaries that have come. Its argument is the listener. */
void swvi_listener_collect_files(void *user);

void swvi_listener_close(struct swvi_listener *listener);

/* Makes sure that the strings and counts of a hello stay within their fields. */
void swvi_hello_tidy(struct swvi_hello *hello);

#endif
