/* A collection while its episodes are being summed, private to this folder. */
#ifndef RC_SURVEY_ROLL_H
#define RC_SURVEY_ROLL_H

#include "daemon/dataset/layout.h"
#include "daemon/survey/catalog/catalog.h"
#include "daemon/survey/catalog/reading.h"

/* One name, in each form that it has been seen in. */
typedef struct rc_variants {
    rc_profile *forms;
    size_t count;
    const rc_listed *last_seen, *first_lacking;
} rc_variants;

typedef struct rc_roll {
    rc_collection collection; /* first, so that a collection leads to its roll */
    rc_listed *last;
    int64_t opened; /* episodes, some of which may not have been added yet */
    rc_variants *streams;
    size_t stream_count, last_found;
    rc_sighting miscounted, dangling, strange_split, shared_split;
} rc_roll;

/* roll.c */

/* The roll that a file with these readings belongs to, which may be new. NULL without memory. */
rc_roll *rc_roll_find(rc_catalog *catalog, const rc_layout_spec *layout, rc_readings readings);
void rc_roll_add(rc_pen *pen, rc_roll *roll, rc_listed *episode, rc_readings readings);
void rc_roll_close(rc_pen *pen, rc_roll *roll);

/* splits.c */
bool rc_read_splits(rc_pen *pen, const rc_tree *tree, rc_places places, rc_roll *roll,
                    rc_error *error);

/* verdict.c: turns a closed roll's sightings into warnings. */
void rc_roll_judge(rc_pen *pen, rc_roll *roll);

#endif
