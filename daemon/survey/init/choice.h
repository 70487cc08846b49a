/* Which streams of a collection a first spec takes, and by which clocks. */
#pragma once

#include "daemon/survey/init/presets.h"

typedef enum rc_candidate_use {
    RC_USE_TAKEN,
    RC_USE_SPARE,      /* it fits, but few would want it */
    RC_USE_NEEDS_CLOCK /* it fits once the user has said when its rows were recorded */
} rc_candidate_use;

typedef struct rc_candidate {
    const rc_profile *stream;
    const rc_profile *clock; /* the nearest of its length; or NULL */
    const char *name;        /* of its output */
    rc_purpose purpose;
    int rank;
    rc_candidate_use use;
    bool looks_ahead; /* it takes the actions' window */
    bool is_listed;   /* in the spec, which stays short */
    /* What a dry run has found that its output would do. */
    bool hides_padding, aliases, blurs;
} rc_candidate;

typedef struct rc_choice {
    rc_builder *builder;
    const rc_collection *collection;
    rc_candidate *candidates, *end; /* by purpose, and then by rank */
    const rc_candidate *anchor;     /* whose rows are the anchors */
    bool timed;                     /* the spec names clocks; otherwise it counts rows */
    bool several_clocks;
    bool has_actions, has_preset;
    rc_names unusable;    /* streams that the episodes do not agree on, or that hold nothing */
    int64_t bad_episodes; /* at least this many must be skipped */
} rc_choice;

/* A preset's windows are in rows, so with one clocks are named only where lengths differ. */
bool rc_choose(rc_builder *builder, const rc_collection *collection, const rc_preset *preset,
               rc_choice *choice, rc_error *error);

/* Whether leaving them out loses less than leaving a stream out. */
bool rc_are_few(const rc_collection *collection, int64_t episodes);

/* Whether a loader would take it, in nearly every episode. */
bool rc_clock_is_sound(const rc_profile *clock);
