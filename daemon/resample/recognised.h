/* Reports what was recognised in a file's streams: in its record, and in the summary. */
#pragma once

#include "daemon/resample/column_rules.h"

/* For a stream whose rules have been refined. */
bool rc_recognised_add_dataset(const rc_column_rules *rules, const rc_input_dataset *dataset,
                               rc_error *error);

/* For a track that is a flag by its values. */
bool rc_recognised_add_flag(const rc_column_rules *rules, const rc_output_track *track,
                            rc_error *error);
