/* Results that are kept in the user's cache folder, so that only one run of many works them out.
 * The folder is a convenience: where it cannot be used, every run does the work itself. */
#pragma once

#include "daemon/base/identity.h"
#include "proto/error.h"

#include <limits.h>
#include <stdatomic.h>

/* Whether it has accepted the bytes of an entry whose checksum is right. */
typedef bool rc_saved_reader(void *context, const uint8_t *bytes, size_t size);

typedef struct rc_saved {
    const char *kind; /* its folder's name */
    rc_identity key;
    rc_saved_reader *read;
    void *context;
    /* The rest is set by rc_saved_open. */
    bool found;
    char path[PATH_MAX]; /* empty without a folder */
    int lock;            /* a descriptor, or -1 */
} rc_saved;

/* Offers `read` what was saved under `key`. If that is missing, damaged or refused, others who open
 * the key wait until this caller has closed it. Fails only if `cancelled` ends its own wait. Close
 * it in any case. */
bool rc_saved_open(rc_saved *saved, const atomic_bool *cancelled, rc_error *error);

/* For a reader that cannot make sense of an entry, as opposed to one that is out of date. */
void rc_saved_log_unreadable(const char *kind);

/* Also removes the entries of this kind that were used longest ago, if there are too many. */
void rc_saved_put(const rc_saved *saved, const void *bytes, size_t size);
void rc_saved_close(rc_saved *saved);

/* For a file that is no entry: its path, if there is a cache folder, and the folder of that path.
 */
bool rc_saved_path(const char *kind, const char *name, char path[PATH_MAX]);
void rc_saved_make_folder(const char *path);
