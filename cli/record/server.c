#include "cli/record/server.h"

#include <dlfcn.h>
#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/preload.h"
#include "cli/record/window.h"
#include "profile/model.h"

#define QUEUE_LENGTH 64

/* Processes come and go between requests too, and leave something to be forgotten. */
#define TIDY_NS (60 * NS_PER_SECOND)

/* The address is PORT, :PORT, HOST:PORT or [IPV6]:PORT. Returns the port. */
static const char *split(const char *address, char host[static NI_MAXHOST])
{
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
    int length = colon ? (int)(colon - address) : 0;
    int brackets = length > 2 && *address == '[' && colon[-1] == ']';
    if (!*port || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > UINT16_MAX ||
        length >= NI_MAXHOST || (!brackets && memchr(address, ':', (size_t)length)))
        swvi_usage_error("--serve takes an address such as 6060, 127.0.0.1:6060 or [::1]:6060, "
                         "not '%s'",
                         address);
    if (length)
        snprintf(host, NI_MAXHOST, "%.*s", length - 2 * brackets, address + brackets);
    else
        snprintf(host, NI_MAXHOST, "127.0.0.1");
    return port;
}

/* Returns the socket, or -1 with errno set. */
static int listen_at(const struct addrinfo *place)
{
    int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, place->ai_addr, place->ai_addrlen) == 0 && listen(fd, QUEUE_LENGTH) == 0)
        return fd;
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

static void describe(struct swvi_server *server, int fd)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[96] = "", port[8] = "";
    getsockname(fd, (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    bool is_v6 = bound.ss_family == AF_INET6;
    snprintf(server->url, sizeof server->url, "http://%s%s%s:%s%s", is_v6 ? "[" : "", host,
             is_v6 ? "]" : "", port, server->counts_bytes ? ALLOCS_PATH : PROFILE_PATH);
    server->is_public = strncmp(host, "127.", 4) != 0 && strcmp(host, "::1") != 0;
}

/* A name may have addresses of a family that this machine lacks. Any other error is final. */
static int open_listener(struct swvi_server *server, const char *address)
{
    char host[NI_MAXHOST];
    const char *port = split(address, host);
    struct addrinfo *places, hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int error = getaddrinfo(host, port, &hints, &places), fd = -1;
    if (error) {
        swvi_error("cannot serve at %s: %s", address, gai_strerror(error));
        return -1;
    }
    for (const struct addrinfo *place = places; place; place = place->ai_next)
        if ((fd = listen_at(place)) >= 0 || (errno != EAFNOSUPPORT && errno != EADDRNOTAVAIL))
            break;
    if (fd < 0)
        swvi_error("cannot serve at %s: %s", address, strerror(errno));
    else
        describe(server, fd);
    server->port_was_free = strtoul(port, NULL, 10) == 0;
    freeaddrinfo(places);
    return fd;
}

static const struct swvi_http_calls *load_calls(void)
{
    char path[PATH_MAX];
    if (swvi_private_file(HTTP_FILE, path)) {
        swvi_say("--serve needs that file, which a build with -DSTACKWEAVE_SERVE=OFF lacks");
        return NULL;
    }
    void *module = dlopen(path, RTLD_NOW);
    const struct swvi_http_calls *calls = module ? dlsym(module, HTTP_CALLS) : NULL;
    if (!calls)
        swvi_error("cannot serve: %s", dlerror());
    return calls;
}

int swvi_server_open(struct swvi_server *server, const char *address)
{
    int fd = open_listener(server, address);
    if (fd < 0)
        return SWVI_EXIT_FAILURE;
    server->calls = load_calls();
    if (!server->calls)
        close(fd);
    else if (!(server->http = server->calls->start(fd, server->counts_bytes)))
        swvi_error("cannot serve at %s: %s", address, strerror(errno));
    return server->http ? 0 : SWVI_EXIT_FAILURE;
}

void swvi_server_close(struct swvi_server *server)
{
    if (server->http)
        server->calls->stop(server->http);
    server->http = NULL;
}

static void send_profile(struct swvi_server *server, const swv_profile *profile, uint32_t show)
{
    char *bytes = NULL;
    size_t size = 0;
    swv_save_options options = {.size = sizeof options, .format = SWV_FORMAT_PPROF, .show = show};
    swv_profile_error error = {.size = sizeof error, .text = "out of memory"};
    FILE *stream = open_memstream(&bytes, &size);
    bool is_whole = stream && swv_profile_write(profile, stream, &options, &error) == 0;
    if (stream && fclose(stream) == 0 && is_whole) {
        server->calls->answer(server->http, bytes, size);
        return;
    }
    free(bytes);
    server->calls->fail(server->http, error.text);
}

/* The files come first, so that they are there once the client has its answer. */
static bool answer(struct swvi_server *server, struct swvi_session *session,
                   struct swvi_series *series, bool is_for_heap)
{
    swv_profile *profile;
    bool is_whole = swvi_window_profile(session, &profile);
    if (!profile) {
        server->calls->fail(server->http, "the profile could not be made");
        return false;
    }
    bool saved = swvi_series_add(series, profile);
    /* Both paths have all four types of sample. This makes the live bytes the default. */
    profile->run.live_only = is_for_heap;
    send_profile(server, profile, series->outputs->show);
    swv_profile_destroy(profile);
    return saved && is_whole;
}

static void announce(const struct swvi_server *server, bool quiet)
{
    if (!quiet || server->port_was_free)
        swvi_say("serving %s", server->url);
    if (server->is_public)
        swvi_warn("that is no loopback address, and whoever can reach it can profile the program");
}

bool swvi_server_run(struct swvi_server *server, struct swvi_session *session,
                     struct swvi_series *series)
{
    const struct swvi_http_calls *calls = server->calls;
    announce(server, series->outputs->quiet);
    bool all_saved = true, is_for_heap = false;
    uint64_t in_hand = 0, until_ns = swvi_clock_ns(CLOCK_MONOTONIC) + TIDY_NS;
    for (;;) {
        uint64_t due_ns = calls->due_ns(server->http);
        if (!swvi_session_run(session, due_ns < until_ns ? due_ns : until_ns,
                              calls->descriptor(server->http)))
            break;
        struct swvi_http_request request = calls->serve(server->http);
        if (request.number == in_hand && swvi_clock_ns(CLOCK_MONOTONIC) < until_ns)
            continue;
        if (in_hand)
            swvi_window_close(session, true);
        if (in_hand && request.number == in_hand) {
            all_saved &= answer(server, session, series, is_for_heap);
            request = calls->serve(server->http);
        }
        all_saved &= swvi_window_renew(session);
        in_hand = request.number;
        is_for_heap = request.is_for_heap;
        if (in_hand)
            swvi_window_open(session);
        until_ns = in_hand ? session->run.start_ns + request.seconds * NS_PER_SECOND
                           : swvi_clock_ns(CLOCK_MONOTONIC) + TIDY_NS;
    }
    swvi_session_finish(session);
    if (in_hand)
        all_saved &= answer(server, session, series, is_for_heap);
    swvi_server_close(server);
    return all_saved;
}
