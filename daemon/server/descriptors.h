/* ZeroMQ aborts when it finds no descriptor for a new ipc connection, and has no limit on them. So
 * the daemon admits loaders only while it has descriptors to spare. */
#pragma once

#include "proto/error.h"

/* For data files, for scrapes and `status`, and for telling loaders that there is no room. */
enum { RC_SPARE_DESCRIPTORS = 64 };

/* Raises the soft limit, whose usual 1,024 exist only for select's sake. Call it before any thread
 * starts. */
void rc_descriptors_reserve(void);

/* Fails unless this many are free. It opens none to find out. `error` may be NULL. */
bool rc_descriptors_check(unsigned count, rc_error *error);
