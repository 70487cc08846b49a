/* A virtual dataset and its sources.
 *
 * HDF5 never reads one: it gives fill values for a source that it cannot open, looks for its
 * sources anew each time, and keeps them all open. We find each source once, open it as an array of
 * its own, and read it like any other. HDF5 only works out which element goes where. */
#pragma once

#include "daemon/containers/hdf5/virtual/selections.h"

typedef struct rc_virtual {
    rc_arena arena;
    const char *fault; /* as an array's. With one, only `space` and `stored` are set. */
    uint64_t hash;     /* of its sources' versions; never 0 */
    hid_t space, stored, type;
    hid_t creation; /* for a plain copy: like its first source where that fits */
    size_t element, row_bytes;
    const void *fill; /* an element; NULL for zeros */
    rc_mapping *mappings;
    size_t count;
} rc_virtual;

/* As rc_array_open. A source may be virtual in turn. */
typedef bool rc_source_opener(const rc_file *file, const char *object, bool whole, rc_arena *arena,
                              rc_array *source, rc_error *error);

/* Both without the lock. Close it after a failure too. */
bool rc_virtual_open(const rc_array *array, rc_source_opener *open, rc_virtual *virtual,
                     rc_error *error);
void rc_virtual_close(rc_virtual *virtual);
