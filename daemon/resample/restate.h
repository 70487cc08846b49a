/* Brings the attributes that state lengths and rates up to date. */
#ifndef RC_RESAMPLE_RESTATE_H
#define RC_RESAMPLE_RESTATE_H

#include "daemon/containers/hdf5/writing/output_file.h"
#include "daemon/resample/plan.h"

void rc_totals_add(rc_totals *totals, rc_lengths lengths);

/* What stated `old` must now state. NaN unless that was the old length, count or rate. */
double rc_restated(rc_quantity kind, double old, rc_totals totals, double hz);

/* For the group or dataset at `path`, which the replica has with its old attributes. */
bool rc_restate(rc_run *run, const rc_output_file *replica, const char *path, rc_totals totals,
                rc_error *error);

/* The same for a copied dataset that is one number. */
bool rc_restate_single(rc_run *run, const rc_output_file *replica, const rc_array *array,
                       rc_totals totals, rc_error *error);

#endif
