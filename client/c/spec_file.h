/* The client reads the spec and the statistics, which it does not understand, and says where the
 * spec's paths start. */
#pragma once

#include "client/c/robocached.h"
#include "proto/wire.h"

/* Fills the request's spec, name, folders and statistics, which point into `*storage` and
 * `options`. Free
 * `*storage` after a failure too. */
bool rc_read_spec(const rc_options *options, rc_wire_open *request, void **storage,
                  rc_error *error);
