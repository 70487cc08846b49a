/* Finds the user's daemon for a device, or starts it. */
#ifndef RC_CLIENT_LAUNCHER_H
#define RC_CLIENT_LAUNCHER_H

#include "client/c/lifeline.h"

/* Connects `lifeline`. However many processes call this at once, they end with one daemon. */
bool rc_find_or_start(const char *endpoint, const rc_options *options, rc_patience *patience,
                      rc_lifeline *lifeline, rc_error *error);

#endif
