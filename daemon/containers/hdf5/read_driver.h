/* The driver through which HDF5 reads every file, also those that it opens by itself behind
 * external links. Private to this module. Through it HDF5:
 *
 * 1. opens nothing outside the data root, and no file that is still being written;
 * 2. takes no lock, under which a recorder's open would fail after it had emptied its file;
 * 3. gets only bytes of the version that it opened, and never zeros for what was cut off.
 *
 * Call each function under the lock. */
#pragma once

#include "daemon/containers/hdf5/library.h"
#include "daemon/files/file.h"

bool rc_read_driver_attach(hid_t access);

/* Fails unless the file at its path has this version. */
bool rc_read_driver_open(const rc_file *file, hid_t access, hid_t *handle, rc_error *error);

/* What has become of the external links that were followed since rc_read_driver_reset. */
typedef struct rc_read_driver_links {
    bool followed;
    rc_error refusal; /* its status is RC_OK unless the last link led to no file */
} rc_read_driver_links;

const rc_read_driver_links *rc_read_driver_reset(void);

/* Of the file that holds an open object. */
bool rc_read_driver_version(hid_t object, rc_file_version *version);
