/* Results that are kept in the user's cache folder, so that only one run of many works them out.
 * The folder is a convenience: where it cannot be used, every run does the work itself. */
#ifndef RC_NUMBERS_SAVED_H
#define RC_NUMBERS_SAVED_H

#include "daemon/dataset/stream.h"

#include <jansson.h>
#include <limits.h>
#include <stdatomic.h>

typedef struct rc_saved {
    char path[PATH_MAX]; /* empty without a folder */
    rc_identity key;
    int lock; /* a descriptor, or -1 */
} rc_saved;

/* Sets `*value` to what was saved under `key`. If that is missing or damaged it is NULL, and others
 * who open the key wait until this caller has closed it. Fails only if `cancelled` ends its own
 * wait. Close it in any case. */
bool rc_saved_open(rc_saved *saved, rc_identity key, const atomic_bool *cancelled, json_t **value,
                   rc_error *error);
void rc_saved_put(const rc_saved *saved, const json_t *value);
void rc_saved_close(rc_saved *saved);

#endif
