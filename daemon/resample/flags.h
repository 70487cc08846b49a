/* Streams whose first or last row tells that an episode starts, or how it ended. */
#ifndef RC_RESAMPLE_FLAGS_H
#define RC_RESAMPLE_FLAGS_H

#include "daemon/resample/track.h"

/* Each makes the course such a flag if it is one. This goes by the layout, and then by its PATH. */
void rc_flag_by_name(rc_output_track *course, const char *path, const rc_layout_spec *layout);

/* For a course with its ticks, in one episode. */
bool rc_flag_by_values(rc_output_track *course, rc_store *store, rc_error *error);

#endif
