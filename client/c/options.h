/* A caller's options, with the defaults and the launcher's ranks filled in, and checked. */
#pragma once

#include "client/c/robocached.h"
#include "proto/error.h"

bool rc_options_resolve(const rc_options *given, rc_options *options, rc_error *error);
