/* What each dataset of the new file is made from. */
#ifndef RC_RESAMPLE_PLAN_H
#define RC_RESAMPLE_PLAN_H

#include "daemon/containers/layouts/metadata.h"
#include "daemon/dataset/streams/timing.h"
#include "daemon/resample/column_list.h"
#include "daemon/resample/findings.h"

/* A dataset's columns that are stamps, and get the ticks' times. */
typedef struct rc_restamp {
    const rc_output_track *course; /* one on that clock */
    bool is_nanos;
} rc_restamp;

/* Rows that follow each other in the result, and come from one episode. The first course gives
 * whole rows as they are stored; each further one, and then each restamp, writes over its columns.
 */
typedef struct rc_section {
    int32_t first_row, rows, first_tick;
    const rc_output_track *courses;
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
    bool is_across;          /* time is its second axis */
    bool is_marks;           /* it says which rows of its sections are padding */
    bool is_new;             /* the source lacks it, so its array has only a name */
    struct rc_series *marks; /* of its padding; or NULL */
} rc_series;

/* An episode's length as its file would state it. */
typedef struct rc_lengths {
    int32_t before, after;
    double hz;     /* before; with stamps, their mean rate */
    uint64_t plan; /* a hash of all that was decided about the episode */
} rc_lengths;

/* How one member of the roster is resampled. */
typedef struct rc_treating {
    int32_t first, end;       /* among the drafts; none unless it is a stream */
    const rc_member *partner; /* whose rows it repeats; or NULL */
    int shift;                /* its row i belongs at the time of row i + shift */
    const rc_member *model;   /* whose descriptions and findings apply */
} rc_treating;

typedef struct rc_planning {
    rc_run *run;
    rc_tree tree;
    const rc_item_spec *item;
    const rc_layout_spec *layout;
    const rc_column_list *roster;
    const rc_findings *findings;      /* NULL while they are gathered */
    struct rc_recognised *recognised; /* the same */
    int32_t file;                     /* among those to write */
    rc_metadata stated;
    /* From rc_plan_draft. */
    rc_output_track *drafts; /* with neither window nor clock; each member's lie together */
    int32_t draft_count;
    rc_treating *treatings; /* for each member */
    rc_series *series;      /* for each member, and then for each one's new marks */
} rc_planning;

static inline size_t rc_planning_series_count(const rc_planning *planning) {
    return 2 * planning->roster->count;
}

/* drafts.c: gives each stream of the roster its courses. */
bool rc_plan_draft(rc_planning *planning, rc_error *error);

/* verdicts.c */

/* Sets a member's `partner`, `shift` and `model`. */
void rc_plan_partner(const rc_planning *planning, const rc_member *member, rc_treating *treating);

/* Gives the drafts what the findings say, and a series of marks to each stream that needs one. */
bool rc_plan_apply_findings(rc_planning *planning, const rc_location *place, rc_error *error);

/* Whether later courses of the member write over all these columns of `course`. */
bool rc_output_track_is_covered(const rc_output_track *course, const rc_output_track *end,
                                int64_t start, int64_t stop);

/* One episode's courses, in the order of the drafts. */
typedef struct rc_timed_episode {
    rc_planning *planning;
    rc_timing timing;
    rc_output_track *courses;
    rc_error cut; /* says what a short stream cuts away, unless its status is RC_OK */
} rc_timed_episode;

/* ticks.c: opens an episode's streams, and gives them the new clock. */
bool rc_plan_ticks(rc_planning *planning, const rc_location *place, rc_arena *arena,
                   rc_timed_episode *episode, rc_error *error);

/* plan.c: appends an episode to the series. Flat arrays take several. */
bool rc_plan_episode(rc_planning *planning, const rc_location *place, int32_t number,
                     rc_lengths *lengths, rc_error *error);

#endif
