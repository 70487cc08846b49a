/* Writes plans into the staging buffer. A window whose rows and stamps are resident is left to the
 * kernel; for any other the planner picks the rows by the kernel's own rule, and stages them. */
#pragma once

#include "daemon/engine/rows/residency.h"
#include "daemon/engine/schema/schema.h"

typedef struct rc_planner {
    const rc_index *index;
    const rc_schema *schema;
    const rc_residency *residency;
    rc_staging *staging;               /* of the current plan */
    size_t sample_bytes;               /* the most staging that one sample can take */
    struct rc_known_episode *known;    /* for each episode, its tracks in the current plan */
    size_t sample_count, most_samples; /* of the current plan, at the buffer's front */
    uint64_t sample_rows;              /* steps in all of a sample's tracks */
    uint64_t staged_rows;              /* those of the current plan that are not resident */
    uint64_t plan_number;              /* tells the current plan's entries from older ones */
} rc_planner;

bool rc_planner_init(rc_planner *planner, const rc_index *index, const rc_schema *schema,
                     const rc_residency *residency, rc_arena *arena, rc_error *error);

/* From here until the plan's kernel has ended, the caller stays inside the cache. `staging` is
 * idle, and holds at least `sample_bytes`. */
void rc_planner_begin(rc_planner *planner, rc_staging *staging, size_t samples_left);
bool rc_planner_has_room(const rc_planner *planner);
/* Sets `from_files` if the sample needs rows that are not resident. */
bool rc_planner_add(rc_planner *planner, int32_t episode, int32_t anchor, char *slot,
                    int32_t position, bool *from_files, rc_error *error);

/* Reads the staged rows and queues the plan's copy to the device. */
bool rc_planner_finish(rc_planner *planner, rc_plan *plan, rc_error *error);
