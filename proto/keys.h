/* CURVE keys and their files, which docs/operating.md describes. */
#pragma once

#include "proto/error.h"

#include <stddef.h>

/* The first word of a key's line, which also gives the format's version. */
#define RC_PUBLIC_KEY_MARK "robocached-public-1"
#define RC_SECRET_KEY_MARK "robocached-secret-1"

enum { RC_KEY_BYTES = 32, RC_KEY_NAME_SIZE = 64 };

/* In Z85, as zmq_setsockopt takes it with `sizeof text`. */
typedef struct rc_key {
    char text[41];
} rc_key;

typedef struct rc_key_pair {
    rc_key public_key, secret_key;
} rc_key_pair;

typedef struct rc_named_key {
    rc_key key;
    char name[RC_KEY_NAME_SIZE]; /* the rest of its line, cut to fit; may be empty */
} rc_named_key;

/* What a client needs to reach a daemon that has keys. */
typedef struct rc_client_keys {
    bool used;
    rc_key_pair own;
    rc_key server;
} rc_client_keys;

/* Refuses a file that any user of the machine can read. */
bool rc_key_pair_read(const char *secret_path, rc_key_pair *pair, rc_error *error);

/* Any number of public keys. After success the caller frees `*keys`. */
bool rc_key_list_read(const char *path, rc_named_key **keys, size_t *count, rc_error *error);

/* Takes both paths or neither. With neither, a tcp endpoint takes them from the variables RC_KEY
 * and RC_SERVER_KEY, and if those are unset too, no keys are `used`. */
bool rc_client_keys_read(const char *endpoint, const char *secret_path, const char *server_path,
                         rc_client_keys *keys, rc_error *error);

/* Sets a ZeroMQ socket's options, before it connects. Does nothing unless the keys are `used`. */
bool rc_client_keys_apply(const rc_client_keys *keys, void *socket, rc_error *error);
