/* A spec that is named on the command line. */
#pragma once

#include "proto/wire.h"

typedef struct rc_spec_input {
    /* With the spec's text, name and folder, and otherwise for one rank that takes payloads. */
    rc_wire_open request;
    void *storage;
} rc_spec_input;

/* Reads it as a loader would. Free it after a failure too. */
bool rc_spec_input_read(const char *path, rc_spec_input *input, rc_error *error);
void rc_spec_input_free(rc_spec_input *input);
