/* ZeroMQ aborts the process where it gets no descriptor or thread, so they are tried first. */
#pragma once

#include "proto/error.h"

/* Fails unless there are enough for one more connection. */
bool rc_check_resources(rc_error *error);
