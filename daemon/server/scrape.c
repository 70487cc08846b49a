#include "daemon/server/scrape.h"

#include "daemon/server/metrics.h"
#include "daemon/server/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { REQUEST_BYTES = 8192, MOST_CONNECTIONS = 16 };

typedef struct scraper {
    rc_connection connection;
    char request[REQUEST_BYTES + 1];
    char *answer;
    size_t received, sent, size;
} scraper;

/* Otherwise a web page could have its own name resolve to loopback, and read the answer. */
static bool names_this_machine(const char *request) {
    static const char header[] = "\r\nHost:";
    const char *host = strcasestr(request, header);
    if (!host)
        return true;
    host += strlen(header);
    host += strspn(host, " \t");
    size_t length = strcspn(host, ": \t\r");
    return *host == '[' || length == strspn(host, "0123456789.") ||
           (length == strlen("localhost") && strncasecmp(host, "localhost", length) == 0);
}

/* NULL if there is nothing against it. */
static const char *refusal(const char *request) {
    static const char line[] = "GET /metrics";
    if (!strstr(request, "\r\n\r\n"))
        return "431 Request Header Fields Too Large";
    if (strncmp(request, line, strlen(line)) != 0 || !strchr(" ?", request[strlen(line)]))
        return "404 Not Found";
    return names_this_machine(request) ? NULL : "421 Misdirected Request";
}

/* Every user of the machine can ask a port, so there it gives figures but no names. */
static json_t *make_report(const rc_scrape *scrape) {
    json_t *report = rc_report_make(scrape->clients), *clients = json_object_get(report, "clients");
    bool is_private = rc_endpoint_path(scrape->connections.listener.endpoint);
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

static bool make_answer(scraper *call) {
    const char *status = refusal(call->request);
    char *metrics = status ? NULL : make_metrics((rc_scrape *)call->connection.group);
    const char *body = status ? "Ask localhost for GET /metrics.\n" : metrics;
    int size = !body ? -1
                     : asprintf(&call->answer,
                                "HTTP/1.1 %s\r\n"
                                "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                                "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                                status ? status : "200 OK", strlen(body), body);
    free(metrics);
    if (size < 0)
        call->answer = NULL;
    call->size = (size_t)size;
    return call->answer;
}

static void on_writable(uv_poll_t *handle, int status, int events) {
    (void)events;
    scraper *call = handle->data;
    ssize_t size =
        send(call->connection.fd, call->answer + call->sent, call->size - call->sent, MSG_NOSIGNAL);
    if (status != 0 || (size < 0 ? errno != EAGAIN : (call->sent += (size_t)size) == call->size))
        rc_connection_hang_up(&call->connection);
}

/* Returns whether the call goes on. */
static bool read_request(scraper *call) {
    ssize_t size = recv(call->connection.fd, call->request + call->received,
                        REQUEST_BYTES - call->received, 0);
    if (size <= 0)
        return size < 0 && errno == EAGAIN;
    call->received += (size_t)size;
    if (!strstr(call->request, "\r\n\r\n") && call->received < REQUEST_BYTES)
        return true;
    return make_answer(call) &&
           uv_poll_start(&call->connection.poll, UV_WRITABLE, on_writable) == 0;
}

static void on_readable(uv_poll_t *handle, int status, int events) {
    (void)events;
    if (status != 0 || !read_request(handle->data))
        rc_connection_hang_up(handle->data);
}

/* Each may hold an answer that it does not read, so the oldest gives way. */
static void on_arrival(rc_connection *connection) {
    uv_poll_start(&connection->poll, UV_READABLE, on_readable);
    for (int i = 0; connection && i < MOST_CONNECTIONS; i++)
        connection = connection->next;
    if (connection)
        rc_connection_hang_up(connection);
}

static void on_hang_up(rc_connection *connection) {
    free(((scraper *)connection)->answer);
}

bool rc_scrape_open(rc_scrape *scrape, uv_loop_t *loop, const char *endpoint,
                    const rc_clients *clients, rc_error *error) {
    static const rc_connection_kind kind = {sizeof(scraper), on_arrival, on_hang_up};
    scrape->clients = clients;
    return rc_connections_open(&scrape->connections, loop, endpoint, &kind, error);
}
