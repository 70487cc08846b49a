/* The pass over the values of one entry of `data`, before anything is written. It takes in the
 * files that are done too, so that a run that carries on decides as the first did. */
#pragma once

#include "daemon/resample/source.h"

/* Of all the entry's files. Starts out zeroed. */
typedef struct rc_item_scan {
    rc_length_survey lengths; /* of its files of one episode */
    rc_scan_result values;
    rc_arena texts; /* that these and doubts point to; the job's lock guards it */
} rc_item_scan;

/* Also gives the entry's pairs their `doubt`. */
bool rc_scan_item(rc_job *job, const rc_file_pairs *pairs, int32_t item, rc_item_scan *result,
                  rc_error *error);

/* Its share of the progress. */
static inline uint64_t rc_scan_weight(const rc_file_pair *pair) {
    return pair->is_copied ? 0 : pair->version.size / 8;
}
