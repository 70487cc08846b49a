#include "client/c/link.h"

#include "client/c/resources.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { LINGER_MS = 200 }; /* for our CLOSE to cross */

bool rc_link_init(rc_link *link, const rc_options *options, rc_error *error) {
    *link = (rc_link){.lifeline.fd = -1,
                      .waiter = {.limit_ms = options->timeout_ms,
                                 .on_wait = options->on_wait,
                                 .context = options->context}};
    rc_waiter_begin(&link->waiter, RC_FOREVER);
    const char *endpoint = options->endpoint;
    if (endpoint && !rc_endpoint_check(endpoint, error))
        return false;
    if (endpoint && !rc_endpoint_path(endpoint) && strchr(endpoint, '*'))
        return rc_fail(error, RC_ERROR_USAGE,
                       "%s: * is for --listen; a client needs the daemon's host and port",
                       endpoint);
    snprintf(link->endpoint, sizeof link->endpoint, "%s", endpoint ? endpoint : "");
    return rc_client_keys_read(endpoint, options->key, options->server_key, &link->keys, error);
}

/* A daemon that was started along with the trainer may not be listening yet. */
bool rc_link_reach(rc_link *link, rc_error *error) {
    while (rc_endpoint_path(link->endpoint) && !link->lifeline.token)
        if (!rc_lifeline_connect(&link->lifeline, link->endpoint, &link->waiter, error) ||
            (!link->lifeline.token &&
             !rc_waiter_sleep(&link->waiter, "found no daemon at", link->endpoint, error)))
            return false;
    return true;
}

static bool set_option(void *socket, int option, int value) {
    return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

static bool fail_connecting(const rc_link *link, rc_error *error) {
    return rc_fail(error, rc_status_of_errno(errno), "cannot connect to %s: %s", link->endpoint,
                   zmq_strerror(errno));
}

bool rc_link_open(rc_link *link, rc_error *error) {
    if (!rc_check_resources(error))
        return false;
    if (link->lifeline.token)
        link->waiter.silent_ms = 0;
    /* A context of its own, since one that a child has inherited is dead. */
    link->zmq = zmq_ctx_new();
    void *socket = link->socket = link->zmq ? zmq_socket(link->zmq, ZMQ_DEALER) : NULL;
    /* Credit bounds both queues. */
    if (!socket || !set_option(socket, ZMQ_RCVHWM, 0) || !set_option(socket, ZMQ_SNDHWM, 0) ||
        !set_option(socket, ZMQ_LINGER, 0) ||
        !set_option(socket, ZMQ_IPV6, strchr(link->endpoint, '[') != NULL))
        return fail_connecting(link, error);
    return rc_client_keys_apply(&link->keys, socket, error) &&
           rc_monitor_open(&link->monitor, link->zmq, socket, error) &&
           (zmq_connect(socket, link->endpoint) == 0 || fail_connecting(link, error));
}

void rc_link_close(rc_link *link, bool inherited) {
    if (link->socket && !inherited) {
        rc_monitor_close(&link->monitor, link->socket);
        /* The lifeline's end would not do: a forked child may be keeping it open. */
        if (link->was_heard && !link->is_lost && !rc_lifeline_has_ended(&link->lifeline) &&
            rc_link_send(link, &(rc_message){.type = RC_MESSAGE_CLOSE}, NULL))
            set_option(link->socket, ZMQ_LINGER, LINGER_MS);
        zmq_close(link->socket);
    }
    while (link->zmq && !inherited && zmq_ctx_term(link->zmq) != 0 && errno == EINTR)
        continue;
    link->socket = link->zmq = NULL;
    link->was_heard = link->is_lost = false;
    link->stuck_on[0] = '\0';
    link->waiter.done = link->waiter.total = 0;
    rc_lifeline_close(&link->lifeline);
}

bool rc_link_send(rc_link *link, const rc_message *message, rc_error *error) {
    zmq_msg_t part;
    if (zmq_msg_init_size(&part, rc_message_encode(message, NULL)) != 0)
        return rc_fail_memory(error);
    rc_message_encode(message, zmq_msg_data(&part));
    int sent;
    while ((sent = zmq_msg_send(&part, link->socket, ZMQ_DONTWAIT)) < 0 && errno == EINTR)
        continue;
    /* EAGAIN means that the handshake has failed, and receiving will tell why. */
    bool ok = sent >= 0 || errno == EAGAIN ||
              rc_fail(error, RC_ERROR_CONNECTION, "cannot send to the daemon at %s: %s",
                      link->endpoint, zmq_strerror(errno));
    zmq_msg_close(&part);
    return ok;
}

void rc_incoming_close(rc_incoming *incoming) {
    if (!incoming->arrived)
        return;
    rc_message_release(&incoming->message);
    zmq_msg_close(&incoming->head);
    zmq_msg_close(&incoming->payload);
    incoming->arrived = false;
}

static bool take_parts(rc_link *link, rc_incoming *incoming) {
    zmq_msg_init(&incoming->head);
    if (zmq_msg_recv(&incoming->head, link->socket, ZMQ_DONTWAIT) < 0) {
        zmq_msg_close(&incoming->head);
        return false;
    }
    zmq_msg_init(&incoming->payload);
    for (bool more = zmq_msg_more(&incoming->head); more;)
        more = zmq_msg_recv(&incoming->payload, link->socket, ZMQ_DONTWAIT) < 0
                   ? errno == EINTR
                   : zmq_msg_more(&incoming->payload);
    return incoming->arrived = true;
}

static bool decode_incoming(rc_link *link, rc_incoming *incoming, rc_error *error) {
    link->was_heard = link->was_ever_heard = true;
    const rc_message *message = &incoming->message;
    bool ok = rc_message_decode(zmq_msg_data(&incoming->head), zmq_msg_size(&incoming->head),
                                &incoming->message, error);
    if (ok && message->type == RC_MESSAGE_ERROR && message->error.run == 0) {
        link->is_lost = message->error.status == RC_ERROR_CONNECTION;
        ok = rc_fail(error, (rc_status)message->error.status, "%s", message->error.message);
    }
    bool alive = ok && message->type == RC_MESSAGE_ALIVE;
    snprintf(link->stuck_on, sizeof link->stuck_on, "%s", alive ? message->alive.stuck_on : "");
    if (!*link->stuck_on)
        link->waiter.silent_ms = 0;
    link->waiter.done = alive ? message->alive.done : 0;
    link->waiter.total = alive ? message->alive.total : 0;
    if (!ok || alive)
        rc_incoming_close(incoming);
    return ok;
}

/* A daemon that can only say that it is stuck is as good as silent. */
static bool count_silence(rc_link *link, int64_t since_ms, rc_error *error) {
    if (rc_waiter_count_silence(&link->waiter, since_ms,
                                *link->stuck_on ? "no progress from the daemon at"
                                                : "no answer from the daemon at",
                                link->endpoint, error))
        return true;
    if (*link->stuck_on && !rc_is_resumable(error))
        rc_error_prefix(error, "the file system of %s hangs", link->stuck_on);
    return false;
}

bool rc_link_receive(rc_link *link, int wait_ms, bool owed, rc_incoming *incoming,
                     rc_error *error) {
    incoming->arrived = false;
    if (take_parts(link, incoming))
        return decode_incoming(link, incoming, error);
    int64_t start = rc_now_ms();
    zmq_pollitem_t inputs[] = {{link->socket, 0, ZMQ_POLLIN, 0},
                               {link->monitor.events, 0, ZMQ_POLLIN, 0}};
    zmq_poll(inputs, 2, link->monitor.has_ended ? 0 : rc_waiter_slice(&link->waiter, wait_ms));
    if (!inputs[0].revents && !rc_monitor_read(&link->monitor, link->endpoint, link->keys.used,
                                               link->was_ever_heard, error))
        return false;
    /* Its end is noted first, so that what the daemon sent before it is still read. */
    bool ended =
        !inputs[0].revents && (link->monitor.has_ended || rc_lifeline_has_ended(&link->lifeline));
    if (take_parts(link, incoming))
        return decode_incoming(link, incoming, error) &&
               (!*link->stuck_on || !owed || count_silence(link, start, error));
    link->is_lost = ended;
    if (ended)
        return rc_fail(error, RC_ERROR_CONNECTION, "the daemon at %s has died", link->endpoint);
    return owed ? count_silence(link, start, error) : rc_waiter_check(&link->waiter, error);
}

bool rc_link_await(rc_link *link, rc_message_type type, rc_incoming *incoming, rc_error *error) {
    do
        if (!rc_link_receive(link, RC_WAIT_SLICE_MS, true, incoming, error))
            return false;
    while (!incoming->arrived);
    return incoming->message.type == type ||
           rc_fail(error, RC_ERROR_PROTOCOL, "the daemon at %s answered with a message of type %d",
                   link->endpoint, incoming->message.type);
}
