#include "cli/record/http.h"

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <microhttpd.h>

#include "base/clock.h"

#define MAX_CLIENTS 16U /* further ones wait in the kernel's queue */
#define MAX_REQUEST_BYTES ((size_t)16 << 10)
#define DEFAULT_SECONDS 30
#define MAX_SECONDS 600

/* Deadlines, not times of silence, so that a client that trickles cannot keep its place. */
#define TO_ASK_NS (5 * NS_PER_SECOND)
#define TO_READ_NS (30 * NS_PER_SECOND)
#define TO_READ_AT_END_NS (2 * NS_PER_SECOND)
#define NEVER UINT64_MAX

#define QUOTED(x) #x
#define TEXT_OF(x) QUOTED(x)

/* A connection, which carries one request. */
struct client {
    struct MHD_Connection *connection; /* NULL while this place is free */
    int fd;
    uint64_t deadline_ns;
    bool has_waited;
    struct MHD_Response *response; /* to that wait, until it is queued */
    unsigned status;
};

struct swvi_http {
    struct MHD_Daemon *daemon;
    int events; /* an epoll set: the daemon's own, and the waiting client's hang-up */
    struct client clients[MAX_CLIENTS];
    struct client *waiting; /* or NULL */
    struct swvi_http_request request;
    bool is_stopping, counts_bytes;
};

static uint64_t now_ns(void)
{
    return swvi_clock_ns(CLOCK_MONOTONIC);
}

static struct MHD_Response *with_type(struct MHD_Response *response, const char *type)
{
    if (!response)
        return NULL;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    return response;
}

/* `go tool pprof` shows the text of an error only if it has the last of these headers. */
static struct MHD_Response *text_response(const char *text)
{
    char line[512];
    snprintf(line, sizeof line, "%.500s\n", text);
    struct MHD_Response *response =
        with_type(MHD_create_response_from_buffer(strlen(line), line, MHD_RESPMEM_MUST_COPY),
                  "text/plain; charset=utf-8");
    if (response) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, MHD_HTTP_METHOD_GET);
        MHD_add_response_header(response, "X-Go-Pprof", "1");
    }
    return response;
}

/* With no response, the connection is closed. */
static enum MHD_Result respond(struct client *client, unsigned status,
                               struct MHD_Response *response)
{
    if (!response)
        return MHD_NO;
    enum MHD_Result result = MHD_queue_response(client->connection, status, response);
    MHD_destroy_response(response);
    client->deadline_ns = now_ns() + TO_READ_NS;
    return result;
}

static enum MHD_Result say(struct client *client, unsigned status, const char *text)
{
    return respond(client, status, text_response(text));
}

static bool has_body(struct MHD_Connection *connection)
{
    const char *length =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return (length && strcmp(length, "0") != 0) ||
           MHD_lookup_connection_value(connection, MHD_HEADER_KIND,
                                       MHD_HTTP_HEADER_TRANSFER_ENCODING);
}

/* 0 if they are no number, or too many. */
static uint32_t seconds_asked(struct MHD_Connection *connection)
{
    const char *text = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "seconds");
    if (!text || !*text)
        return DEFAULT_SECONDS;
    unsigned long seconds = text[strspn(text, "0123456789")] ? 0 : strtoul(text, NULL, 10);
    return seconds <= MAX_SECONDS ? (uint32_t)seconds : 0;
}

static enum MHD_Result begin_wait(struct swvi_http *http, struct client *client, uint32_t seconds,
                                  bool is_for_heap)
{
    struct epoll_event hang_up = {.events = EPOLLRDHUP};
    if (epoll_ctl(http->events, EPOLL_CTL_ADD, client->fd, &hang_up))
        return say(client, MHD_HTTP_INTERNAL_SERVER_ERROR, strerror(errno));
    MHD_suspend_connection(client->connection);
    client->has_waited = true;
    client->deadline_ns = NEVER;
    http->waiting = client;
    http->request = (struct swvi_http_request){http->request.number + 1, seconds, is_for_heap};
    return MHD_YES;
}

static void end_wait(struct swvi_http *http, unsigned status, struct MHD_Response *response)
{
    struct client *client = http->waiting;
    http->waiting = NULL;
    client->status = status;
    client->response = response;
    client->deadline_ns = now_ns() + TO_READ_NS;
    epoll_ctl(http->events, EPOLL_CTL_DEL, client->fd, NULL);
    MHD_resume_connection(client->connection);
}

static void drop_if_hung_up(struct swvi_http *http)
{
    if (http->waiting &&
        poll(&(struct pollfd){.fd = http->waiting->fd, .events = POLLRDHUP}, 1, 0) > 0)
        end_wait(http, 0, NULL);
}

/* Called when the headers have come, and again after a wait. */
static enum MHD_Result on_request(void *user, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *body,
                                  size_t *body_size, /* NOLINT(readability-non-const-parameter) */
                                  void **state)
{
    (void)version, (void)body, (void)body_size, (void)state;
    struct swvi_http *http = user;
    struct client *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!client)
        return MHD_NO;
    if (client->has_waited) {
        struct MHD_Response *response = client->response;
        client->response = NULL;
        return respond(client, client->status, response);
    }
    bool is_for_heap = strcmp(path, HEAP_PATH) == 0;
    if (http->counts_bytes && !is_for_heap && strcmp(path, ALLOCS_PATH) != 0)
        return say(client, MHD_HTTP_NOT_FOUND,
                   "with --alloc there are only " ALLOCS_PATH "?seconds=N and " HEAP_PATH
                   "?seconds=N");
    if (!http->counts_bytes && strcmp(path, PROFILE_PATH) != 0)
        return say(client, MHD_HTTP_NOT_FOUND, "there is only " PROFILE_PATH "?seconds=N");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0)
        return say(client, MHD_HTTP_METHOD_NOT_ALLOWED, "ask with GET");
    if (has_body(connection))
        return say(client, MHD_HTTP_BAD_REQUEST, "a request may have no body");
    uint32_t seconds = seconds_asked(connection);
    if (!seconds)
        return say(client, MHD_HTTP_BAD_REQUEST,
                   "seconds must be a whole number from 1 to " TEXT_OF(MAX_SECONDS));
    if (http->is_stopping)
        return say(client, MHD_HTTP_SERVICE_UNAVAILABLE, "the recording has ended");
    drop_if_hung_up(http); /* this may be the same client, trying again */
    if (http->waiting)
        return say(client, MHD_HTTP_INTERNAL_SERVER_ERROR,
                   "profiling is already in use, for another request");
    return begin_wait(http, client, seconds, is_for_heap);
}

static void on_connection(void *user, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode change)
{
    struct swvi_http *http = user;
    struct client *client = *context;
    if (change == MHD_CONNECTION_NOTIFY_CLOSED && client) {
        if (client->response)
            MHD_destroy_response(client->response);
        *client = (struct client){0};
    }
    for (size_t i = 0; change == MHD_CONNECTION_NOTIFY_STARTED && i < MAX_CLIENTS; i++) {
        if (http->clients[i].connection)
            continue;
        int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        http->clients[i] = (struct client){connection, fd, .deadline_ns = now_ns() + TO_ASK_NS};
        *context = &http->clients[i];
        return;
    }
}

static void free_http(struct swvi_http *http)
{
    int error = errno;
    if (http->daemon)
        MHD_stop_daemon(http->daemon);
    if (http->events >= 0)
        close(http->events);
    free(http);
    errno = error;
}

static struct swvi_http *start(int listener, bool counts_bytes)
{
    struct swvi_http *http = calloc(1, sizeof *http);
    if (!http)
        return NULL;
    http->counts_bytes = counts_bytes;
    http->events = epoll_create1(EPOLL_CLOEXEC);
    http->daemon =
        MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, http,
                         MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
                         MAX_CLIENTS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_REQUEST_BYTES,
                         MHD_OPTION_NOTIFY_CONNECTION, on_connection, http, MHD_OPTION_END);
    if (http->daemon &&
        epoll_ctl(http->events, EPOLL_CTL_ADD,
                  MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
                  &(struct epoll_event){.events = EPOLLIN}) == 0)
        return http;
    free_http(http);
    return NULL;
}

static int descriptor(const struct swvi_http *http)
{
    return http->events;
}

static uint64_t due_ns(const struct swvi_http *http)
{
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    uint64_t due = NEVER;
    if (MHD_get_timeout(http->daemon, &timeout_ms) == MHD_YES)
        due = now_ns() + timeout_ms * NS_PER_MS;
    for (const struct client *each = http->clients; each < http->clients + MAX_CLIENTS; each++)
        if (each->connection && each->deadline_ns < due)
            due = each->deadline_ns;
    return due;
}

/* The daemon listens again only in the run after the one that has made room. */
static void run_daemon(struct swvi_http *http)
{
    MHD_run(http->daemon);
    MHD_run(http->daemon);
}

static struct swvi_http_request serve(struct swvi_http *http)
{
    drop_if_hung_up(http);
    run_daemon(http); /* first, since the recorder may have been busy while a request came */
    for (struct client *each = http->clients; each < http->clients + MAX_CLIENTS; each++) {
        if (each->connection && each->deadline_ns <= now_ns()) {
            shutdown(each->fd, SHUT_RDWR);
            each->deadline_ns = NEVER;
        }
    }
    return http->waiting ? http->request : (struct swvi_http_request){0};
}

static void answer(struct swvi_http *http, char *profile, size_t size)
{
    struct MHD_Response *response =
        with_type(MHD_create_response_from_buffer(size, profile, MHD_RESPMEM_MUST_FREE),
                  "application/octet-stream");
    if (response)
        MHD_add_response_header(response, "Content-Disposition",
                                "attachment; filename=\"profile\"");
    else
        free(profile);
    end_wait(http, MHD_HTTP_OK, response);
    run_daemon(http);
}

static void fail(struct swvi_http *http, const char *why)
{
    end_wait(http, MHD_HTTP_INTERNAL_SERVER_ERROR, text_response(why));
    run_daemon(http);
}

static bool is_answering(const struct swvi_http *http)
{
    for (const struct client *each = http->clients; each < http->clients + MAX_CLIENTS; each++)
        if (each->connection && each->has_waited)
            return true;
    return false;
}

static void stop(struct swvi_http *http)
{
    http->is_stopping = true;
    if (http->waiting)
        fail(http, "the recording has ended");
    for (uint64_t end_ns = now_ns() + TO_READ_AT_END_NS; is_answering(http) && now_ns() < end_ns;) {
        poll(&(struct pollfd){.fd = http->events, .events = POLLIN}, 1, 10);
        run_daemon(http);
    }
    free_http(http);
}

__attribute__((visibility("default"))) const struct swvi_http_calls swvi_http_calls = {
    start, descriptor, due_ns, serve, answer, fail, stop};
