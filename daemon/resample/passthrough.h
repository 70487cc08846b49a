/* What is copied because it is no stream may state lengths and rates. This brings those up to date.
 */
#pragma once

#include "daemon/containers/hdf5/writing/output_file.h"
#include "daemon/resample/source.h"

/* For the group or dataset at `path`, which `out` has with its old attributes. */
bool rc_update_attributes(rc_job *job, const rc_output_file *out, const char *path,
                          rc_totals totals, rc_error *error);

/* For a dataset that may describe `count` episodes from `first` on: by where they start or end, by
 * their lengths, or by one number. */
bool rc_update_copied_dataset(const rc_source_file *source, const rc_output_file *out,
                              const rc_entry *entry, size_t first, size_t count, rc_error *error);
