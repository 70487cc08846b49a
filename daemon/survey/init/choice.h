/* Which streams of a collection a first spec takes, and by which clocks. */
#ifndef RC_SURVEY_CHOICE_H
#define RC_SURVEY_CHOICE_H

#include "daemon/survey/catalog/catalog.h"

typedef enum rc_purpose {
    RC_PURPOSE_IMAGE,
    RC_PURPOSE_OBSERVATION,
    RC_PURPOSE_ACTION,
    RC_PURPOSE_OUTCOME, /* rewards and dones */
    RC_PURPOSE_OTHER
} rc_purpose;

typedef enum rc_standing {
    RC_STANDING_TAKEN,
    RC_STANDING_SPARE,      /* it fits, but few would want it */
    RC_STANDING_NEEDS_CLOCK /* it fits once the user has said when its rows were recorded */
} rc_standing;

typedef struct rc_candidate {
    const rc_profile *stream;
    const rc_profile *clock; /* the nearest of its length; or NULL */
    const char *name;        /* of its output */
    rc_purpose purpose;
    rc_standing standing;
    bool is_listed; /* in the spec, which stays short */
} rc_candidate;

typedef struct rc_choice {
    const rc_collection *collection;
    rc_candidate *candidates; /* by purpose */
    size_t count;
    const rc_candidate *lead; /* whose rows are the anchors */
    bool timed;               /* the spec names clocks; otherwise it counts rows */
    bool several_clocks;
    bool has_actions;
    rc_names unusable;    /* streams that the episodes do not agree on, or that hold nothing */
    int64_t bad_episodes; /* at least this many must be skipped */
} rc_choice;

/* A preset's windows are in rows, so with `by_rows` clocks are named only where lengths differ. */
bool rc_choose(rc_pen *pen, const rc_collection *collection, bool by_rows, bool outcomes,
               rc_choice *choice, rc_error *error);

/* Whether a table's column belongs among the `fields` of its stream. */
static inline bool rc_column_is_taken(const rc_column_profile *column) {
    return !column->field || (column->is_float && !column->is_clock && column->distinct > 0);
}

/* Whether a loader would take it, in nearly every episode. */
bool rc_clock_is_sound(const rc_profile *clock);

#endif
