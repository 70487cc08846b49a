#include "daemon/server/scrape.h"

#include "daemon/server/metrics.h"
#include "daemon/server/report.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

/* Further connections wait until one of these is done, or has been silent for so long. */
enum { MOST_CONNECTIONS = 8, SILENT_SECONDS = 5 };

/* Otherwise a web page could have its own name resolve to loopback, and read the answer. */
static bool names_this_machine(const char *host) {
    size_t length = strcspn(host, ": \t");
    return *host == '[' || length == strspn(host, "0123456789.") ||
           (length == strlen("localhost") && strncasecmp(host, "localhost", length) == 0);
}

/* Every user of the machine can ask a port, so there it gives figures but no names. */
static json_t *make_report(const rc_scrape *scrape) {
    json_t *report = rc_report_make(scrape->clients), *clients = json_object_get(report, "clients");
    bool is_private = rc_endpoint_path(scrape->listener.endpoint);
    for (size_t i = 0; !is_private && i < json_array_size(clients); i++) {
        json_object_del(json_array_get(clients, i), "spec");
        json_object_del(json_array_get(clients, i), "address");
        json_object_del(json_array_get(clients, i), "key");
    }
    return report;
}

static char *make_metrics(const rc_scrape *scrape) {
    char *text = NULL;
    size_t size;
    json_t *reports = json_pack("[o]", make_report(scrape));
    FILE *out = reports ? open_memstream(&text, &size) : NULL;
    bool ok = out != NULL;
    if (out) {
        rc_metrics_write(out, reports);
        ok = !ferror(out);
        ok &= fclose(out) == 0;
    }
    json_decref(reports);
    if (!ok)
        free(text);
    return ok ? text : NULL;
}

static enum MHD_Result answer(void *scrape, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, // NOLINT(readability-non-const-parameter)
                              void **state) {
    (void)version, (void)upload, (void)upload_size, (void)state;
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
    unsigned status = strcmp(method, "GET") != 0 || strcmp(path, "/metrics") != 0
                          ? MHD_HTTP_NOT_FOUND
                      : host && !names_this_machine(host) ? MHD_HTTP_MISDIRECTED_REQUEST
                                                          : MHD_HTTP_OK;
    char *body =
        status == MHD_HTTP_OK ? make_metrics(scrape) : strdup("Ask localhost for GET /metrics.\n");
    struct MHD_Response *response =
        body ? MHD_create_response_from_buffer(strlen(body), body, MHD_RESPMEM_MUST_COPY) : NULL;
    free(body);
    if (!response)
        return MHD_NO;
    bool ok = MHD_add_response_header(response, "Content-Type",
                                      "text/plain; version=0.0.4; charset=utf-8") &&
              MHD_add_response_header(response, "Connection", "close") &&
              MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return ok ? MHD_YES : MHD_NO;
}

static void run(uv_timer_t *timeout) {
    rc_scrape *scrape = timeout->data;
    /* Twice: after its limit, it listens again only in the run after a connection has ended. */
    MHD_run(scrape->http);
    MHD_run(scrape->http);
    MHD_UNSIGNED_LONG_LONG ms;
    if (MHD_get_timeout(scrape->http, &ms))
        uv_timer_start(timeout, run, ms ? ms : 1, 0);
}

static void on_readable(uv_poll_t *handle, int status, int events) {
    (void)status, (void)events;
    run(handle->data);
}

static void on_closed(uv_handle_t *handle) {
    free(handle);
}

static void stop(rc_scrape *scrape) {
    uv_timer_stop(&scrape->timeout);
    if (scrape->poll)
        uv_close((uv_handle_t *)scrape->poll, on_closed);
    if (scrape->http)
        MHD_stop_daemon(scrape->http);
    scrape->poll = NULL;
    scrape->http = NULL;
}

/* The library takes the listener's descriptor. */
static bool start(rc_scrape *scrape, rc_error *error) {
    scrape->http =
        MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, answer, scrape, MHD_OPTION_LISTEN_SOCKET,
                         scrape->listener.fd, MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS,
                         MHD_OPTION_CONNECTION_TIMEOUT, SILENT_SECONDS, MHD_OPTION_END);
    uv_poll_t *poll = scrape->http ? malloc(sizeof *poll) : NULL;
    if (!poll ||
        uv_poll_init(scrape->timeout.loop, poll,
                     MHD_get_daemon_info(scrape->http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd) != 0) {
        free(poll);
        rc_listener_withdraw(&scrape->listener);
        return rc_fail(error, RC_ERROR_RESOURCE, "cannot serve HTTP on %s",
                       scrape->listener.endpoint);
    }
    scrape->poll = poll;
    poll->data = &scrape->timeout;
    uv_poll_start(poll, UV_READABLE, on_readable);
    return true;
}

bool rc_scrape_open(rc_scrape *scrape, uv_loop_t *loop, const char *endpoint,
                    const rc_clients *clients, rc_error *error) {
    scrape->clients = clients;
    uv_timer_init(loop, &scrape->timeout);
    scrape->timeout.data = scrape;
    return rc_listener_open(&scrape->listener, endpoint, error) && start(scrape, error);
}

void rc_scrape_close(rc_scrape *scrape) {
    if (!scrape->clients)
        return;
    rc_listener_withdraw(&scrape->listener);
    stop(scrape);
    uv_close((uv_handle_t *)&scrape->timeout, NULL);
}

bool rc_scrape_restore(rc_scrape *scrape, rc_error *error) {
    if (!rc_endpoint_path(scrape->listener.endpoint) || rc_listener_is_in_place(&scrape->listener))
        return true;
    stop(scrape);
    return rc_listener_reopen(&scrape->listener, error) && start(scrape, error);
}
