/* A caller's options, with the defaults and the launcher's ranks filled in, and checked. */
#ifndef RC_CLIENT_OPTIONS_H
#define RC_CLIENT_OPTIONS_H

#include "client/c/robocached.h"
#include "proto/error.h"

bool rc_options_resolve(const rc_options *given, rc_options *options, rc_error *error);

#endif
