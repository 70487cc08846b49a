/* Where daemon and client meet when nobody names an endpoint. */
#pragma once

#include "proto/error.h"

#include <stdint.h>

enum { RC_ENDPOINT_SIZE = 256, RC_FOLDER_SIZE = 104, RC_UUID_TEXT_SIZE = 41 };

/* Beside an ipc endpoint's socket, at its path plus this, lies the lifeline's socket. */
#define RC_LIFELINE_SUFFIX ".fd"

/* Creates the folder of default endpoints, and refuses it unless it is this user's alone. */
bool rc_endpoint_folder(char folder[RC_FOLDER_SIZE], rc_error *error);

/* The user's endpoint in that folder: for a GPU, or with NULL for the CPU. */
bool rc_endpoint_default(const uint8_t *gpu_uuid, char endpoint[RC_ENDPOINT_SIZE], rc_error *error);

/* Accepts tcp://HOST:PORT, and ipc://PATH where the sockets' paths fit. */
bool rc_endpoint_check(const char *endpoint, rc_error *error);

/* The path of an ipc endpoint, otherwise NULL. */
const char *rc_endpoint_path(const char *endpoint);

/* For a system call that failed on the way to a daemon. */
rc_status rc_status_of_errno(int cause);

/* As nvidia-smi prints it. */
void rc_uuid_text(const uint8_t uuid[16], char text[RC_UUID_TEXT_SIZE]);
