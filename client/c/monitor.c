#include "client/c/monitor.h"

#include "proto/endpoint.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <zmq.h>

enum { MOST_CUTS = 5 }; /* ZeroMQ tries again after 0.1 to 0.2 s */

static const char address[] = "inproc://monitor";

bool rc_monitor_open(rc_monitor *monitor, void *zmq, void *socket, rc_error *error) {
    *monitor = (rc_monitor){.events = zmq_socket(zmq, ZMQ_PAIR)};
    int wanted = ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED |
                 ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |
                 ZMQ_EVENT_HANDSHAKE_FAILED_AUTH;
    int none = 0; /* a full queue of events would block ZeroMQ's thread */
    return (monitor->events &&
            zmq_setsockopt(monitor->events, ZMQ_RCVHWM, &none, sizeof none) == 0 &&
            zmq_socket_monitor(socket, address, wanted) == 0 &&
            zmq_connect(monitor->events, address) == 0) ||
           rc_fail(error, RC_ERROR_RESOURCE, "cannot watch the connection: %s",
                   zmq_strerror(errno));
}

void rc_monitor_close(rc_monitor *monitor, void *socket) {
    zmq_socket_monitor(socket, NULL, 0);
    if (monitor->events)
        zmq_close(monitor->events);
    *monitor = (rc_monitor){0};
}

/* An event is its number and a value, and then a part with the endpoint. */
static bool take_event(rc_monitor *monitor, uint16_t *event) {
    if (zmq_recv(monitor->events, event, sizeof *event, ZMQ_DONTWAIT) < 0)
        return false;
    char ignored;
    while (zmq_recv(monitor->events, &ignored, 1, 0) < 0 && errno == EINTR)
        continue;
    return true;
}

bool rc_monitor_read(rc_monitor *monitor, const char *endpoint, bool has_keys, bool proven,
                     rc_error *error) {
    for (uint16_t event; !monitor->has_ended && take_event(monitor, &event);) {
        if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH)
            return rc_fail(error, RC_ERROR_CONNECTION,
                           "the daemon at %s does not allow this client's key; add its .pub file "
                           "to the daemon's --allow list",
                           endpoint);
        if (event == ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL && !monitor->has_met)
            return rc_fail(error, RC_ERROR_CONNECTION, "the daemon at %s %s", endpoint,
                           has_keys ? "has no keys, but this client was given some"
                                    : "needs keys; give the client its own .key file (RC_KEY) and "
                                      "the daemon's .pub file (RC_SERVER_KEY)");
        monitor->has_ended = event == ZMQ_EVENT_DISCONNECTED && monitor->has_met;
        monitor->has_met |= event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
        monitor->cuts += event == ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL;
    }
    /* A tunnel with no daemon behind it hangs up too, so a successor is given its time. */
    if (proven || monitor->has_met || monitor->cuts < MOST_CUTS ||
        (!has_keys && rc_endpoint_path(endpoint)))
        return true;
    return rc_fail(
        error, RC_ERROR_CONNECTION,
        "%s hangs up during the handshake: the daemon %s, or a tunnel leads to no daemon", endpoint,
        has_keys ? "has another key than the client's server_key (RC_SERVER_KEY), or "
                   "has no keys"
                 : "needs keys (RC_KEY, RC_SERVER_KEY)");
}
