#include "daemon/server/listener.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <uv.h>

/* A process that was killed keeps its sockets until the system has taken it apart. */
enum { DYING_MS = 1000, PAUSE_MS = 25 };

typedef union address {
    struct sockaddr any;
    struct sockaddr_un ipc;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} address;

static socklen_t size_of(const address *at) {
    return at->any.sa_family == AF_UNIX   ? sizeof at->ipc
           : at->any.sa_family == AF_INET ? sizeof at->v4
                                          : sizeof at->v6;
}

static bool parse_tcp(const char *endpoint, address *at, rc_error *error) {
    char host[RC_ENDPOINT_SIZE];
    snprintf(host, sizeof host, "%s", endpoint + strlen("tcp://"));
    char *digits = strrchr(host, ':');
    *digits++ = '\0';
    long port = strtol(digits, NULL, 10);
    if (strcmp(digits, "*") != 0 &&
        (!*digits || digits[strspn(digits, "0123456789")] || port > UINT16_MAX))
        return rc_fail(error, RC_ERROR_USAGE, "%s: a port is a number up to 65535, or *", endpoint);
    size_t length = strlen(host);
    bool is_v6 = host[0] == '[' && host[length - 1] == ']';
    if (is_v6)
        host[length - 1] = '\0';
    const char *v4 = strcmp(host, "localhost") == 0 ? "127.0.0.1"
                     : strcmp(host, "*") == 0       ? "0.0.0.0"
                                                    : host;
    int fault =
        is_v6 ? uv_ip6_addr(host + 1, (int)port, &at->v6) : uv_ip4_addr(v4, (int)port, &at->v4);
    return !fault || rc_fail(error, RC_ERROR_USAGE,
                             "%s: the host to listen on is localhost, *, or an address such as "
                             "10.0.0.5 or [::1]",
                             endpoint);
}

static bool parse(const char *endpoint, address *at, rc_error *error) {
    const char *path = rc_endpoint_path(endpoint);
    *at = (address){.ipc.sun_family = AF_UNIX};
    if (path)
        snprintf(at->ipc.sun_path, sizeof at->ipc.sun_path, "%s", path);
    return path || parse_tcp(endpoint, at, error);
}

bool rc_listener_is_local(const char *endpoint, bool *local, rc_error *error) {
    address at;
    if (!rc_endpoint_check(endpoint, error) || !parse(endpoint, &at, error))
        return false;
    *local = at.any.sa_family == AF_UNIX   ? true
             : at.any.sa_family == AF_INET ? ntohl(at.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                                           : IN6_IS_ADDR_LOOPBACK(&at.v6.sin6_addr);
    return true;
}

typedef enum answer { NOBODY, FAULT, SILENCE, HUNG_UP, GREETING } answer;

/* After NOBODY and FAULT, errno says more. */
static answer probe(const address *at, int wait_ms) {
    struct pollfd call = {socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), POLLIN,
                          0};
    if (call.fd < 0)
        return FAULT;
    char byte;
    answer heard = SILENCE;
    if (connect(call.fd, &at->any, size_of(at)) != 0)
        heard = errno == ECONNREFUSED || errno == ENOENT ? NOBODY
                : errno == EAGAIN                        ? SILENCE
                                                         : FAULT;
    else if (poll(&call, 1, wait_ms) == 1)
        heard = read(call.fd, &byte, 1) == 1 ? GREETING : HUNG_UP;
    close(call.fd);
    return heard;
}

bool rc_listener_find(const char *endpoint, rc_error *error) {
    address at;
    if (!rc_endpoint_check(endpoint, error))
        return false;
    answer heard =
        rc_endpoint_path(endpoint) && parse(endpoint, &at, NULL) ? probe(&at, 0) : SILENCE;
    return (heard != NOBODY && heard != FAULT) ||
           rc_fail(error, RC_ERROR_CONNECTION, "found no daemon at %s: %s", endpoint,
                   strerror(errno));
}

bool rc_listener_greets(const char *endpoint, int wait_ms) {
    address at;
    return parse(endpoint, &at, NULL) && probe(&at, wait_ms) == GREETING;
}

static bool remove_stale_socket(const address *at, rc_error *error) {
    const char *path = at->ipc.sun_path;
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    if (!S_ISSOCK(status.st_mode))
        return rc_fail(error, RC_ERROR_CONNECTION, "%s exists and is not a socket", path);
    answer heard = probe(at, DYING_MS);
    heard = heard == HUNG_UP ? probe(at, 0) : heard;
    if (heard == FAULT)
        return rc_fail(error, RC_ERROR_CONNECTION, "cannot try %s: %s", path, strerror(errno));
    if (heard != NOBODY)
        return rc_fail(error, RC_ERROR_CONNECTION, "another program listens on %s", path);
    return unlink(path) == 0 || errno == ENOENT ||
           rc_fail(error, RC_ERROR_CONNECTION, "cannot remove %s: %s", path, strerror(errno));
}

/* The file gets the socket's mode. A umask would reach the files of other threads too. */
static bool bind_ipc(rc_listener *listener, const address *at) {
    struct stat status;
    bool ok = fchmod(listener->fd, 0600) == 0 && bind(listener->fd, &at->any, size_of(at)) == 0;
    if (ok && lstat(at->ipc.sun_path, &status) == 0)
        listener->inode = status.st_ino;
    return ok;
}

static bool bind_tcp(rc_listener *listener, address *at) {
    /* Or a dead daemon's connections would block the port for a minute. */
    setsockopt(listener->fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    socklen_t size = size_of(at);
    for (int waited = 0; bind(listener->fd, &at->any, size) != 0; waited += PAUSE_MS) {
        if (errno != EADDRINUSE || waited >= DYING_MS)
            return false;
        poll(NULL, 0, PAUSE_MS);
    }
    char host[INET6_ADDRSTRLEN];
    bool is_v6 = at->any.sa_family == AF_INET6;
    if (getsockname(listener->fd, &at->any, &size) != 0 ||
        (is_v6 ? uv_ip6_name(&at->v6, host, sizeof host) : uv_ip4_name(&at->v4, host, sizeof host)))
        return false;
    snprintf(listener->endpoint, sizeof listener->endpoint, is_v6 ? "tcp://[%s]:%d" : "tcp://%s:%d",
             host, ntohs(is_v6 ? at->v6.sin6_port : at->v4.sin_port));
    return true;
}

bool rc_listener_open(rc_listener *listener, const char *endpoint, rc_error *error) {
    address at;
    bool is_ipc = rc_endpoint_path(endpoint);
    if (!parse(endpoint, &at, error) || (is_ipc && !remove_stale_socket(&at, error)))
        return false;
    *listener = (rc_listener){
        .fd = socket(at.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
    snprintf(listener->endpoint, sizeof listener->endpoint, "%s", endpoint);
    if (listener->fd >= 0 && (is_ipc ? bind_ipc(listener, &at) : bind_tcp(listener, &at)) &&
        listen(listener->fd, SOMAXCONN) == 0)
        return true;
    rc_error_set(error, RC_ERROR_CONNECTION, "cannot listen on %s: %s", endpoint, strerror(errno));
    rc_listener_withdraw(listener);
    if (listener->fd >= 0)
        close(listener->fd);
    return false;
}

bool rc_listener_is_in_place(const rc_listener *listener) {
    const char *path = rc_endpoint_path(listener->endpoint);
    struct stat status;
    return path && lstat(path, &status) == 0 && S_ISSOCK(status.st_mode) &&
           status.st_ino == listener->inode;
}

bool rc_listener_reopen(rc_listener *listener, rc_error *error) {
    if (rc_listener_find(listener->endpoint, NULL))
        return rc_fail(error, RC_ERROR_CONNECTION, "another program listens on %s",
                       listener->endpoint);
    rc_listener fresh;
    if (!rc_listener_open(&fresh, listener->endpoint, error))
        return false;
    *listener = fresh;
    return true;
}

void rc_listener_withdraw(rc_listener *listener) {
    if (rc_listener_is_in_place(listener))
        unlink(rc_endpoint_path(listener->endpoint));
    listener->inode = 0;
}
