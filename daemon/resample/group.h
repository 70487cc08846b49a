/* Plans and writes the groups that hold a file's episodes. Either each episode has a group of its
 * own, or all of them lie in the root. */
#pragma once

#include "daemon/containers/hdf5/writing/output_file.h"
#include "daemon/resample/source.h"

/* `out` already has those groups. Where it is NULL they are only planned, and nothing is said of
 * skipping. */
bool rc_groups_write(rc_source_file *source, const rc_output_file *out, rc_error *error);
