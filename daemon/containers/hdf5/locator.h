/* Where an HDF5 dataset's rows lie, and which way they are best read. */
#pragma once

#include "daemon/base/packer.h"
#include "daemon/containers/array.h"
#include "daemon/containers/chunks/geometry.h"

/* Listing a dataset's chunks takes HDF5 quadratic time: 5 ms at this many. */
enum { RC_MOST_LISTED_CHUNKS = 1024 };

typedef struct rc_locator {
    uint64_t address; /* of the dataset in a `backing` file that is not `file` */
    /* At most one is set. Without any, HDF5 reads the rows. */
    int64_t offset; /* in `backing`, where the rows lie there as in memory; otherwise -1 */
    const rc_chunking *chunking;
    uint64_t sources; /* of a virtual dataset: a hash of their versions, which is never 0 */
} rc_locator;

static inline rc_locator *rc_locator_of(const rc_array *array) {
    return array->locator;
}

/* Of the dataset, in these versions of its files. */
rc_identity rc_array_identity(const rc_array *array);

/* The container's `pack` and `identify`. */
void rc_locator_pack(rc_packer *packer, rc_array *array);
void rc_locator_identify(const rc_array *array, rc_identity *identity);
