/* The small files beside the sources that their loaders also read. */
#pragma once

#include "daemon/resample/file_pairs.h"

/* Copies a source that --copy names. */
bool rc_sidecar_copy(rc_job *job, const rc_file_pair *pair, rc_error *error);

/* Copies the text files beside the sources, with their lengths and rates brought up to date. */
bool rc_sidecars_copy(rc_job *job, const rc_file_pairs *pairs, rc_error *error);

/* Before a finished file is redone: removes our copies of those that state its lengths. */
void rc_sidecars_withdraw(rc_job *job, const rc_file_pair *pair);
