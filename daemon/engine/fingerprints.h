/* Lists all that decides a spec's bytes and may differ on another daemon. After a reconnection the
 * client compares the lists, and names what has changed. */
#pragma once

#include "daemon/engine/feed_parts.h"

/* Fills the description's inputs, once the rest of the feed is open. */
bool rc_feed_list_fingerprints(rc_feed *feed, rc_error *error);

/* Fills the description's paths: those that may lead elsewhere for a client on this machine. */
bool rc_feed_list_paths(rc_feed *feed, const rc_wire_open *request, rc_error *error);
