/* The virtual datasets in use and the latest few, since a flat file's episodes share one. None of
 * these is called under the lock. */
#pragma once

#include "daemon/containers/hdf5/virtual/mappings.h"

/* For an array with `sources`, it has those, or this fails. Otherwise it has the present ones. */
bool rc_virtual_borrow(const rc_array *array, rc_source_opener *open, const rc_virtual **virtual,
                       rc_error *error);
void rc_virtual_return(const rc_virtual *virtual); /* or NULL */

/* Whether that would find an array that has no `sources` yet at once. */
bool rc_virtual_is_known(const rc_array *array);

void rc_virtual_cache_clear(void);
