/* What some files hold, found without a spec: for `inspect` and `init`. Every row of numbers is
 * read, but only a few frames. The result is the same at any thread count. */
#pragma once

#include "daemon/dataset/index/index.h"
#include "daemon/survey/catalog/collection.h"

typedef struct rc_catalog {
    rc_collection *collections;
    rc_listed_episode *episodes; /* in the order that a loader gives them */
    rc_warnings faults;          /* of files and episodes that are in no collection */
    size_t empty_episodes;       /* among those; they are no fault beside others */
    rc_builder builder;
} rc_catalog;

/* Each path is a file, folder or glob, as in a spec. Free the catalog after a failure too. */
bool rc_catalog_build(rc_names paths, int threads, rc_progress *progress, rc_catalog *catalog,
                      rc_error *error);
void rc_catalog_free(rc_catalog *catalog);

/* Whether anything could not be read. */
bool rc_catalog_has_fault(const rc_catalog *catalog);
