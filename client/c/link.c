#include "client/c/link.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    FAREWELL_MS = 200,    /* for our CLOSE to cross */
    LINK_DESCRIPTORS = 12 /* ZeroMQ's threads and sockets, the connection and the ring */
};

void rc_link_init(rc_link *link, const rc_options *options) {
    *link = (rc_link){.lifeline.fd = -1,
                      .patience = {.limit_ms = options->timeout_ms,
                                   .on_wait = options->on_wait,
                                   .context = options->context}};
}

/* A daemon that was started along with the trainer may not be listening yet. */
bool rc_link_reach(rc_link *link, rc_error *error) {
    while (rc_endpoint_path(link->endpoint) && !link->lifeline.token)
        if (!rc_lifeline_connect(&link->lifeline, link->endpoint, &link->patience, error) ||
            (!link->lifeline.token &&
             !rc_patience_pause(&link->patience, "found no daemon at", link->endpoint, error)))
            return false;
    return true;
}

/* ZeroMQ aborts the process where it runs out of them. */
static bool check_descriptors(rc_error *error) {
    int taken[LINK_DESCRIPTORS], count = 0;
    while (count < LINK_DESCRIPTORS && (taken[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
        count++;
    bool ok = count == LINK_DESCRIPTORS ||
              rc_fail(error, RC_ERROR_RESOURCE, "a loader needs %d free descriptors: %s",
                      LINK_DESCRIPTORS, strerror(errno));
    while (count > 0)
        close(taken[--count]);
    return ok;
}

static bool set_option(void *socket, int option, int value) {
    return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

static bool fail_connecting(const rc_link *link, rc_error *error) {
    return rc_fail(error, rc_status_of_errno(errno), "cannot connect to %s: %s", link->endpoint,
                   zmq_strerror(errno));
}

bool rc_link_open(rc_link *link, rc_error *error) {
    if (!check_descriptors(error))
        return false;
    if (link->lifeline.token)
        link->patience.silent_ms = 0;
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
            set_option(link->socket, ZMQ_LINGER, FAREWELL_MS);
        zmq_close(link->socket);
    }
    while (link->zmq && !inherited && zmq_ctx_term(link->zmq) != 0 && errno == EINTR)
        continue;
    link->socket = link->zmq = NULL;
    link->was_heard = link->is_lost = false;
    link->patience.done = link->patience.total = 0;
    rc_lifeline_close(&link->lifeline);
}

bool rc_link_send(rc_link *link, const rc_message *message, rc_error *error) {
    zmq_msg_t frame;
    if (zmq_msg_init_size(&frame, rc_message_encode(message, NULL)) != 0)
        return rc_fail_memory(error);
    rc_message_encode(message, zmq_msg_data(&frame));
    int sent;
    while ((sent = zmq_msg_send(&frame, link->socket, ZMQ_DONTWAIT)) < 0 && errno == EINTR)
        continue;
    /* EAGAIN means that the handshake has failed, and receiving will tell why. */
    bool ok = sent >= 0 || errno == EAGAIN ||
              rc_fail(error, RC_ERROR_CONNECTION, "cannot send to the daemon at %s: %s",
                      link->endpoint, zmq_strerror(errno));
    zmq_msg_close(&frame);
    return ok;
}

void rc_letter_close(rc_letter *letter) {
    if (!letter->arrived)
        return;
    rc_message_release(&letter->message);
    zmq_msg_close(&letter->head);
    zmq_msg_close(&letter->payload);
    letter->arrived = false;
}

static bool take_frames(rc_link *link, rc_letter *letter) {
    zmq_msg_init(&letter->head);
    if (zmq_msg_recv(&letter->head, link->socket, ZMQ_DONTWAIT) < 0) {
        zmq_msg_close(&letter->head);
        return false;
    }
    zmq_msg_init(&letter->payload);
    for (bool more = zmq_msg_more(&letter->head); more;)
        more = zmq_msg_recv(&letter->payload, link->socket, ZMQ_DONTWAIT) < 0
                   ? errno == EINTR
                   : zmq_msg_more(&letter->payload);
    return letter->arrived = true;
}

static bool read_letter(rc_link *link, rc_letter *letter, rc_error *error) {
    link->was_heard = link->was_ever_heard = true;
    link->patience.silent_ms = 0;
    const rc_message *message = &letter->message;
    bool ok = rc_message_decode(zmq_msg_data(&letter->head), zmq_msg_size(&letter->head),
                                &letter->message, error);
    if (ok && message->type == RC_MESSAGE_ERROR && message->error.run == 0) {
        link->is_lost = message->error.status == RC_ERROR_CONNECTION;
        ok = rc_fail(error, (rc_status)message->error.status, "%s", message->error.message);
    }
    bool alive = ok && message->type == RC_MESSAGE_ALIVE;
    link->patience.done = alive ? message->alive.done : 0;
    link->patience.total = alive ? message->alive.total : 0;
    if (!ok || alive)
        rc_letter_close(letter);
    return ok;
}

bool rc_link_receive(rc_link *link, int wait_ms, bool owed, rc_letter *letter, rc_error *error) {
    letter->arrived = false;
    if (take_frames(link, letter))
        return read_letter(link, letter, error);
    int64_t start = rc_now_ms();
    zmq_pollitem_t inputs[] = {{link->socket, 0, ZMQ_POLLIN, 0},
                               {link->monitor.events, 0, ZMQ_POLLIN, 0}};
    zmq_poll(inputs, 2, link->monitor.has_ended ? 0 : rc_patience_slice(&link->patience, wait_ms));
    if (!inputs[0].revents && !rc_monitor_read(&link->monitor, link->endpoint, link->keys.used,
                                               link->was_ever_heard, error))
        return false;
    /* Its end is noted first, so that what the daemon sent before it is still read. */
    bool ended =
        !inputs[0].revents && (link->monitor.has_ended || rc_lifeline_has_ended(&link->lifeline));
    if (take_frames(link, letter))
        return read_letter(link, letter, error);
    link->is_lost = ended;
    if (ended)
        return rc_fail(error, RC_ERROR_CONNECTION, "the daemon at %s has died", link->endpoint);
    return owed ? rc_patience_spend(&link->patience, start, "no answer from the daemon at",
                                    link->endpoint, error)
                : rc_patience_check(&link->patience, error);
}
