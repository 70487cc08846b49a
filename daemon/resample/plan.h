/* What each dataset of the new file is made from. */
#ifndef RC_RESAMPLE_PLAN_H
#define RC_RESAMPLE_PLAN_H

#include "daemon/resample/course.h"
#include "daemon/resample/roster.h"
#include "daemon/resample/run.h"

/* A dataset's columns that are stamps, and get the ticks' times. */
typedef struct rc_restamp {
    const rc_course *course; /* one on that clock */
    bool is_nanos;
} rc_restamp;

/* Rows that follow each other in the result, and come from one episode. The first course gives
 * whole rows as they are stored; each further one, and then each restamp, writes over its columns.
 */
typedef struct rc_section {
    int32_t first_row, rows, first_tick;
    const rc_course *courses;
    int32_t course_count;
    const rc_restamp *restamps;
    int32_t restamp_count;
    rc_instant origin;
} rc_section;

typedef struct rc_series {
    const rc_array *array;
    rc_section *sections; /* none if it is no stream */
    size_t section_count;
    int32_t length;
    bool is_across; /* time is its second axis */
} rc_series;

/* An episode's length as its file would state it. */
typedef struct rc_lengths {
    int32_t before, after;
    double hz; /* before; with stamps, their mean rate */
} rc_lengths;

typedef struct rc_planning {
    rc_run *run;
    rc_tree tree;
    const rc_item_spec *item;
    const rc_layout_spec *layout;
    const rc_roster *roster;
    double stated_hz;
    /* From rc_plan_draft. */
    rc_course *drafts;    /* with neither window nor clock; each member's lie together */
    int32_t *first_draft; /* for each member, and one more */
    rc_series *series;    /* for each member */
} rc_planning;

/* drafts.c: gives each stream of the roster its courses. */
bool rc_plan_draft(rc_planning *planning, rc_error *error);

/* plan.c: appends an episode to the series. Flat arrays take several. */
bool rc_plan_episode(rc_planning *planning, const rc_place *place, rc_lengths *lengths,
                     rc_error *error);

/* warnings.c: of a file's layout and rate, of one episode's courses, and of one dataset's. */
void rc_warn_of_layout(rc_run *run, const rc_file *file, const char *doubt);
void rc_warn_of_rate(rc_run *run, const rc_file *file, double hz, double stated_hz);
void rc_warn_of_times(rc_run *run, const rc_course *courses, int32_t count);
void rc_warn_of_rotations(rc_run *run, const char *name, const rc_course *courses, int32_t count);

/* The member whose rows a RC_ROLE_NEXT member repeats; or NULL. */
const rc_member *rc_plan_partner(const rc_roster *roster, const rc_member *member);

#endif
