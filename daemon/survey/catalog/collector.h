/* A collection while its episodes are being summed, private to this folder. */
#ifndef RC_SURVEY_COLLECTOR_H
#define RC_SURVEY_COLLECTOR_H

#include "daemon/containers/layouts/layout.h"
#include "daemon/survey/catalog/catalog.h"
#include "daemon/survey/catalog/inspection.h"

/* One name, in each form that it has been seen in. */
typedef struct rc_variants {
    rc_profile *forms;
    size_t count;
    const rc_listed_episode *last_seen, *first_lacking;
} rc_variants;

typedef struct rc_collector {
    rc_collection collection; /* first, so that a collection leads to its collector */
    rc_listed_episode *last;
    int64_t opened; /* episodes, some of which may not have been added yet */
    rc_variants *streams;
    size_t stream_count, last_found;
    rc_sighting miscounted, doubted, dangling, strange_split, shared_split;
} rc_collector;

/* collector.c */

/* The collector that a file with these inspections belongs to, which may be new. NULL without
 * memory. */
rc_collector *rc_collector_find(rc_catalog *catalog, const rc_layout_spec *layout,
                                rc_inspections inspections);
void rc_collector_add(rc_builder *builder, rc_collector *collector, rc_listed_episode *episode,
                      rc_inspections inspections);
void rc_collector_close(rc_builder *builder, rc_collector *collector);
void rc_collector_free_evidence(rc_collector *collector);

/* splits.c */
bool rc_read_splits(rc_builder *builder, const rc_tree *tree, rc_locations places,
                    rc_collector *collector, rc_error *error);

/* warnings.c: turns a closed collector's sightings into warnings. */
void rc_collector_judge(rc_builder *builder, rc_collector *collector);

#endif
