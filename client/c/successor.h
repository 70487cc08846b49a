/* Whether a loader may go on over a new connection. */
#pragma once

#include "proto/wire.h"

/* Fails, naming what has changed, unless `now` promises the same batches as `first` did. */
bool rc_check_successor(const rc_wire_opened *first, const rc_wire_opened *now, rc_error *error);
