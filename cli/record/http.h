/*
 * The HTTP side of `record --serve`. It is a module of its own, which the command loads only for
 * that: libmicrohttpd brings a TLS library along, and every start of the command would pay for it.
 * Nothing here waits, except `stop`.
 */
#ifndef SWV_CLI_RECORD_HTTP_H
#define SWV_CLI_RECORD_HTTP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HTTP_FILE "stackweave-http.so"
#define HTTP_CALLS "swvi_http_calls"
#define PROFILE_PATH "/debug/pprof/profile"
#define ALLOCS_PATH "/debug/pprof/allocs"
#define HEAP_PATH "/debug/pprof/heap"

struct swvi_http;

/* The request that is waiting for a profile. There is at most one. */
struct swvi_http_request {
    uint64_t number; /* different for each; 0 if there is none, or its client has left */
    uint32_t seconds;
    bool is_for_heap;
};

struct swvi_http_calls {
    /* Takes over a listening socket. NULL, with errno set, if it fails. */
    struct swvi_http *(*start)(int listener, bool counts_bytes);

    /* Call `serve` when this descriptor is readable, and by this time on CLOCK_MONOTONIC. */
    int (*descriptor)(const struct swvi_http *http);
    uint64_t (*due_ns)(const struct swvi_http *http);
    struct swvi_http_request (*serve)(struct swvi_http *http);

    /* These end the waiting request. The first takes over memory from malloc. */
    void (*answer)(struct swvi_http *http, char *profile, size_t size);
    void (*fail)(struct swvi_http *http, const char *why);

    /* Gives the answers that are under way a moment to be read, and frees all. */
    void (*stop)(struct swvi_http *http);
};

#endif
