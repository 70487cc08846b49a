/* Virtual datasets. Private to this module.
 *
 * HDF5 never reads one: it gives fill values for a source that it cannot open, looks for its
 * sources anew each time, and keeps them all open. We find each source once, open it as an array of
 * its own, and read it like any other. HDF5 only works out which element goes where. */
#ifndef RC_CONTAINERS_HDF5_VIRTUAL_VIRTUAL_H
#define RC_CONTAINERS_HDF5_VIRTUAL_VIRTUAL_H

#include "daemon/containers/hdf5/library.h"

/* The elements of `part`, in row-major order, are those of `place`. */
typedef struct rc_mapping {
    rc_array source;
    hid_t place, part;
    hid_t type;                 /* the source's, in memory; negative if it is the dataset's own */
    size_t source_row_bytes;    /* in that type */
    int64_t first_row, end_row; /* around `place` */
    int64_t source_row;         /* that of `first_row` if whole rows are taken as they are; or -1 */
} rc_mapping;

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

/* mappings.c. Both without the library taken. Close it after a failure too. */
bool rc_virtual_open(rc_store *store, const rc_array *array, rc_virtual *virtual, rc_error *error);
void rc_virtual_close(rc_store *store, rc_virtual *virtual);

/* selections.c, with the library taken */

/* Gives a mapping's selections the source's extent, and an end where they had none. Returns why
 * they do not fit, or NULL. The axis that grows goes to `axis`, or -1. */
const char *rc_mapping_fit(rc_mapping *mapping, int rank, const hsize_t *extent, int *axis);

/* Sets its rows. `part` has its source's extent, and `place` that of the dataset. */
void rc_mapping_measure(rc_mapping *mapping);

/* The part of a selection in these rows, for a buffer that holds just them. Negative on failure. */
hid_t rc_selection_cut(hid_t space, int64_t first, int64_t end);

/* Its elements in the rows before `row`. */
size_t rc_selection_count(hid_t space, int64_t row);

/* The row of the element that has so many before it. */
int64_t rc_selection_row(hid_t space, size_t element);

/* sources.c: the file that a mapping in `holder` means by `name`, where HDF5 would find it. */
bool rc_virtual_find_source(const rc_file *holder, const char *name, rc_arena *arena,
                            const rc_file **file, rc_error *error);

/* cache.c: those in use and the latest few, since a flat file's episodes share one. None of these
 * is called with the library taken. */
typedef struct rc_virtual_cache rc_virtual_cache;

rc_virtual_cache *rc_virtual_cache_open(void);
void rc_virtual_cache_close(rc_virtual_cache *cache); /* once it is cleared */
void rc_virtual_cache_clear(rc_store *store);
rc_virtual_cache *rc_store_virtual_cache(const rc_store *store);

/* For an array with `sources`, it has those, or this fails. Otherwise it has the present ones. */
bool rc_virtual_borrow(rc_store *store, const rc_array *array, const rc_virtual **virtual,
                       rc_error *error);
void rc_virtual_return(rc_store *store, const rc_virtual *virtual); /* or NULL */

/* Whether that would find an array that has no `sources` yet at once. */
bool rc_virtual_is_known(rc_store *store, const rc_array *array);

/* rows.c: as rc_array_read, or with `as_stored` as rc_array_read_stored. */
bool rc_virtual_read(rc_store *store, const rc_array *array, rc_rows rows, bool as_stored,
                     size_t row_bytes, void *out, rc_error *error);

#endif
