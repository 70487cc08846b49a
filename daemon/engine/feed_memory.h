#pragma once

#include "daemon/engine/feed_parts.h"

/* All that the budgets count, other than the cache. */
bool rc_feed_allocate(rc_feed *feed, const rc_wire_open *request, rc_error *error);
void rc_feed_deallocate(rc_feed *feed);
