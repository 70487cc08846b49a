/* What was recognised in one file's streams: for its record, and for the remarks at the end. */
#ifndef RC_RESAMPLE_RECOGNISED_H
#define RC_RESAMPLE_RECOGNISED_H

#include "daemon/resample/plan.h"

#include <jansson.h>

/* The run's lock guards it. */
typedef struct rc_recognised {
    json_t *streams; /* an object for each, by its name */
} rc_recognised;

/* For a member whose drafts have their findings. */
bool rc_recognised_add_member(const rc_planning *planning, size_t member, rc_error *error);

/* For a course that is a flag by its values. */
bool rc_recognised_add_flag(const rc_planning *planning, const rc_output_track *course,
                            rc_error *error);

#endif
