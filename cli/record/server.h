/* `record --serve`: the socket, and a window for each request. */
#ifndef SWV_CLI_RECORD_SERVER_H
#define SWV_CLI_RECORD_SERVER_H

#include "cli/record/http.h"
#include "cli/record/series.h"

struct swvi_server {
    const struct swvi_http_calls *calls;
    struct swvi_http *http; /* NULL unless it is open */
    char url[160];
    bool counts_bytes;  /* set before it is opened: allocations are sampled */
    bool is_public;     /* other machines may reach it */
    bool port_was_free; /* the kernel chose it */
};

/* Returns 0, or an exit status after saying why not. */
int swvi_server_open(struct swvi_server *server, const char *address);

/*
 * Answers requests until the session is over, and finishes that. Each profile also goes to the
 * series. Returns false if that failed.
 */
bool swvi_server_run(struct swvi_server *server, struct swvi_session *session,
                     struct swvi_series *series);

void swvi_server_close(struct swvi_server *server);

#endif
