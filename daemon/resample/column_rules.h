/* Decides by which rule each column of a stream is resampled. Columns with the same rule make one
 * track. A stream's first track gives whole rows as they are stored, and each later one writes over
 * its own columns. */
#pragma once

#include "daemon/resample/source.h"

/* Of one episode, or of all the episodes of flat arrays. */
typedef struct rc_column_rules {
    const rc_source_file *source;
    rc_tree tree;
    rc_metadata metadata;
    rc_dataset_list datasets;
    rc_output_track *templates; /* tracks with neither an episode's rows nor a clock */
    int32_t track_count;
} rc_column_rules;

/* From the spec, the names and the shapes, for the episode at `index`. */
bool rc_column_rules_make(const rc_source_file *source, size_t index, rc_arena *arena,
                          rc_column_rules *rules, rc_error *error);

/* Adds what the scan has shown of one stream's values. */
bool rc_column_rules_refine(rc_column_rules *rules, const rc_input_dataset *dataset,
                            rc_error *error);
