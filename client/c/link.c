#include "client/c/link.h"

#include "client/c/launcher.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Time for a last message to cross: our CLOSE, or the reason why the daemon has stopped. */
enum { FAREWELL_MS = 200 };

void rc_link_init(rc_link *link, const rc_options *options) {
    *link = (rc_link){.lifeline.fd = -1,
                      .patience = {.limit_ms = options->timeout_ms,
                                   .last_call_ms = rc_now_ms(),
                                   .on_wait = options->on_wait,
                                   .context = options->context}};
}

static bool reach_daemon(rc_link *link, const rc_options *options, const uint8_t *gpu_uuid,
                         rc_error *error) {
    if (!options->endpoint)
        return rc_endpoint_default(gpu_uuid, link->endpoint, error) &&
               rc_find_or_start(link->endpoint, options, &link->patience, &link->lifeline, error);
    if (!rc_endpoint_check(options->endpoint, error))
        return false;
    snprintf(link->endpoint, sizeof link->endpoint, "%s", options->endpoint);
    /* A daemon that was started along with the trainer may not be listening yet. */
    while (rc_endpoint_path(link->endpoint) && link->lifeline.fd < 0)
        if (!rc_lifeline_connect(&link->lifeline, link->endpoint, &link->patience, error) ||
            (link->lifeline.fd < 0 &&
             !rc_patience_pause(&link->patience, "found no daemon at", link->endpoint, error)))
            return false;
    return true;
}

static bool set_option(void *socket, int option, int value) {
    return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

bool rc_link_open(rc_link *link, const rc_options *options, const uint8_t *gpu_uuid,
                  rc_error *error) {
    if (!reach_daemon(link, options, gpu_uuid, error))
        return false;
    link->patience.silent_ms = 0;
    /* A context of its own, since one that a child has inherited is dead. */
    link->zmq = zmq_ctx_new();
    link->socket = link->zmq ? zmq_socket(link->zmq, ZMQ_DEALER) : NULL;
    /* Credit bounds both queues. */
    return (link->socket && set_option(link->socket, ZMQ_RCVHWM, 0) &&
            set_option(link->socket, ZMQ_SNDHWM, 0) && set_option(link->socket, ZMQ_LINGER, 0) &&
            zmq_connect(link->socket, link->endpoint) == 0) ||
           rc_fail(error, RC_ERROR_CONNECTION, "cannot connect to %s: %s", link->endpoint,
                   zmq_strerror(errno));
}

void rc_link_close(rc_link *link, bool inherited) {
    if (link->socket && !inherited) {
        /* The lifeline's end would not do: a forked child may be keeping it open. */
        if (link->was_heard && !rc_lifeline_has_ended(&link->lifeline) &&
            rc_link_send(link, &(rc_message){.type = RC_MESSAGE_CLOSE}, NULL))
            set_option(link->socket, ZMQ_LINGER, FAREWELL_MS);
        zmq_close(link->socket);
    }
    while (link->zmq && !inherited && zmq_ctx_term(link->zmq) != 0 && errno == EINTR)
        continue;
    link->socket = link->zmq = NULL;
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
    bool ok =
        sent >= 0 || rc_fail(error, RC_ERROR_CONNECTION, "cannot send to the daemon at %s: %s",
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
    link->was_heard = true;
    link->patience.silent_ms = 0;
    const rc_message *message = &letter->message;
    bool ok = rc_message_decode(zmq_msg_data(&letter->head), zmq_msg_size(&letter->head),
                                &letter->message, error);
    if (ok && message->type == RC_MESSAGE_ERROR && message->error.run == 0)
        ok = rc_fail(error, (rc_status)message->error.status, "%s", message->error.message);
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
    bool ended = rc_lifeline_has_ended(&link->lifeline);
    zmq_pollitem_t input = {link->socket, 0, ZMQ_POLLIN, 0};
    zmq_poll(&input, 1, ended ? FAREWELL_MS : wait_ms);
    if (take_frames(link, letter))
        return read_letter(link, letter, error);
    if (ended)
        return rc_fail(error, RC_ERROR_CONNECTION, "the daemon at %s has died", link->endpoint);
    return owed ? rc_patience_spend(&link->patience, start, "no answer from the daemon at",
                                    link->endpoint, error)
                : rc_patience_check(&link->patience, error);
}
