#include "daemon/server/authenticator.h"

#include "daemon/base/log.h"

#include <errno.h>
#include <string.h>

enum { VERSION, REQUEST, DOMAIN, ADDRESS, ROUTING_ID, MECHANISM, KEY, PARTS };

static const char domain[] = "robocached";

static const char *find_name(rc_authenticator *authenticator, zmq_msg_t *parts) {
    rc_key key;
    if (zmq_msg_size(&parts[KEY]) != RC_KEY_BYTES ||
        !zmq_z85_encode(key.text, zmq_msg_data(&parts[KEY]), RC_KEY_BYTES))
        return NULL;
    for (size_t i = 0; i < authenticator->keys->allowed_count; i++) {
        const rc_named_key *allowed = &authenticator->keys->allowed[i];
        if (strcmp(allowed->key.text, key.text) == 0)
            return *allowed->name ? allowed->name : allowed->key.text;
    }
    if (rc_log_is_due(&authenticator->refusal_logged))
        rc_log("refused %.*s, since --allow does not list its key %s",
               (int)zmq_msg_size(&parts[ADDRESS]), (const char *)zmq_msg_data(&parts[ADDRESS]),
               key.text);
    return NULL;
}

static void send_text(void *socket, const char *text, int flags) {
    zmq_send(socket, text, strlen(text), flags | ZMQ_DONTWAIT);
}

static bool answer_one(void *context) {
    rc_authenticator *authenticator = context;
    void *socket = authenticator->polled.socket;
    zmq_msg_t parts[PARTS];
    bool asked = rc_polled_socket_receive(&authenticator->polled, parts, PARTS) > 0;
    if (asked) {
        const char *name = find_name(authenticator, parts);
        send_text(socket, "1.0", ZMQ_SNDMORE);
        zmq_msg_send(&parts[REQUEST], socket, ZMQ_SNDMORE | ZMQ_DONTWAIT);
        send_text(socket, name ? "200" : "400", ZMQ_SNDMORE);
        send_text(socket, "", ZMQ_SNDMORE);
        send_text(socket, name ? name : "", ZMQ_SNDMORE);
        send_text(socket, "", 0);
    }
    for (int i = 0; i < PARTS; i++)
        zmq_msg_close(&parts[i]);
    return asked;
}

bool rc_authenticator_open(rc_authenticator *authenticator, uv_loop_t *loop, void *zmq,
                           const rc_server_keys *keys, rc_polled_socket *router, rc_error *error) {
    authenticator->keys = keys;
    if (!rc_polled_socket_open(&authenticator->polled, loop, zmq, ZMQ_REP, answer_one,
                               authenticator, error))
        return false;
    const rc_key *secret = &keys->own.secret_key;
    return (rc_polled_socket_set(&authenticator->polled, ZMQ_LINGER, 0) &&
            zmq_bind(authenticator->polled.socket, "inproc://zeromq.zap.01") == 0 &&
            zmq_setsockopt(router->socket, ZMQ_ZAP_DOMAIN, domain, strlen(domain)) == 0 &&
            zmq_setsockopt(router->socket, ZMQ_CURVE_SECRETKEY, secret->text,
                           sizeof secret->text) == 0 &&
            rc_polled_socket_set(router, ZMQ_CURVE_SERVER, 1)) ||
           rc_fail(error, RC_ERROR_USAGE, "ZeroMQ cannot use CURVE keys here: %s",
                   zmq_strerror(errno));
}
