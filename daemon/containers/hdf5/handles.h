/* The files and objects that are kept open between calls. */
#pragma once

#include "daemon/containers/array.h"
#include "daemon/containers/hdf5/library.h"

bool rc_handles_start(void); /* once, under the lock */

/* Those of this file, or with NULL all. The next file then gets memory that is still warm. */
void rc_handles_close(const rc_file *file);

/* Each takes the lock and lends an open object. After success, call rc_hdf5_unlock. */
bool rc_hdf5_enter(const rc_file *file, hid_t *handle, rc_error *error);
bool rc_hdf5_enter_dataset(const rc_file *file, const char *path, hid_t *dataset, rc_error *error);
bool rc_hdf5_enter_array(const rc_array *array, hid_t *dataset, rc_error *error);

typedef struct rc_object {
    hid_t handle;    /* negative if it cannot be opened */
    bool is_linked;  /* an external link lies on its way */
    bool is_refused; /* and leads to no file that can be read */
} rc_object;

/* As those above, for any object. Where there is none it still succeeds, and `why`, which is
 * never NULL, says why. */
bool rc_hdf5_enter_object(const rc_file *file, const char *path, rc_object *object, rc_error *why,
                          rc_error *error);
