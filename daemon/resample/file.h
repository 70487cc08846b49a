/* Writes one file: what lies around its episodes, then those, then what is said of them all. */
#pragma once

#include "daemon/resample/scan.h"

bool rc_resample_file(rc_job *job, const rc_file_pair *pair, const rc_item_scan *scan,
                      rc_error *error);

/* Only plans it, and gives the hash that its record would get. */
bool rc_resample_file_hash(rc_job *job, const rc_file_pair *pair, const rc_item_scan *scan,
                           uint64_t *plan, rc_error *error);
