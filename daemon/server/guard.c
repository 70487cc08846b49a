#include "daemon/server/guard.h"

#include "daemon/base/log.h"

#include <errno.h>
#include <string.h>

enum { VERSION, REQUEST, DOMAIN, ADDRESS, ROUTING_ID, MECHANISM, KEY, FRAMES };

static const char domain[] = "robocached";

static const char *find_name(rc_guard *guard, zmq_msg_t *frames) {
    rc_key key;
    if (zmq_msg_size(&frames[KEY]) != RC_KEY_BYTES ||
        !zmq_z85_encode(key.text, zmq_msg_data(&frames[KEY]), RC_KEY_BYTES))
        return NULL;
    for (size_t i = 0; i < guard->keys->allowed_count; i++) {
        const rc_named_key *allowed = &guard->keys->allowed[i];
        if (strcmp(allowed->key.text, key.text) == 0)
            return *allowed->name ? allowed->name : allowed->key.text;
    }
    if (rc_log_is_due(&guard->refusal_logged))
        rc_log("refused %.*s, since --allow does not list its key %s",
               (int)zmq_msg_size(&frames[ADDRESS]), (const char *)zmq_msg_data(&frames[ADDRESS]),
               key.text);
    return NULL;
}

static void send_text(void *socket, const char *text, int flags) {
    zmq_send(socket, text, strlen(text), flags | ZMQ_DONTWAIT);
}

static bool answer_one(void *context) {
    rc_guard *guard = context;
    void *socket = guard->inlet.socket;
    zmq_msg_t frames[FRAMES];
    bool asked = rc_inlet_receive(&guard->inlet, frames, FRAMES) > 0;
    if (asked) {
        const char *name = find_name(guard, frames);
        send_text(socket, "1.0", ZMQ_SNDMORE);
        zmq_msg_send(&frames[REQUEST], socket, ZMQ_SNDMORE | ZMQ_DONTWAIT);
        send_text(socket, name ? "200" : "400", ZMQ_SNDMORE);
        send_text(socket, "", ZMQ_SNDMORE);
        send_text(socket, name ? name : "", ZMQ_SNDMORE);
        send_text(socket, "", 0);
    }
    for (int i = 0; i < FRAMES; i++)
        zmq_msg_close(&frames[i]);
    return asked;
}

bool rc_guard_open(rc_guard *guard, uv_loop_t *loop, void *zmq, const rc_server_keys *keys,
                   rc_inlet *guarded, rc_error *error) {
    guard->keys = keys;
    if (!rc_inlet_open(&guard->inlet, loop, zmq, ZMQ_REP, answer_one, guard, error))
        return false;
    const rc_key *secret = &keys->own.secret_key;
    return (rc_inlet_set(&guard->inlet, ZMQ_LINGER, 0) &&
            zmq_bind(guard->inlet.socket, "inproc://zeromq.zap.01") == 0 &&
            zmq_setsockopt(guarded->socket, ZMQ_ZAP_DOMAIN, domain, strlen(domain)) == 0 &&
            zmq_setsockopt(guarded->socket, ZMQ_CURVE_SECRETKEY, secret->text,
                           sizeof secret->text) == 0 &&
            rc_inlet_set(guarded, ZMQ_CURVE_SERVER, 1)) ||
           rc_fail(error, RC_ERROR_USAGE, "ZeroMQ cannot use CURVE keys here: %s",
                   zmq_strerror(errno));
}
