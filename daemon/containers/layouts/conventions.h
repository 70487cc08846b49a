/* The names by which the field's recorders mark things. A new recorder needs a row here at most. */
#pragma once

#include "daemon/spec/spec.h"

/* In any letter case and with any separators: `frame_rate`, `FrameRate` and `frame rate` are one.
 */
bool rc_same_name(const char *a, const char *b);
bool rc_is_one_of(const char *name, const char *const *names); /* which end with NULL */

/* robomimic keeps a list of episodes here for each split. */
#define RC_SPLITS_GROUP "mask"

/* Datasets or fields that divide flat arrays into episodes. */
typedef struct rc_marker {
    rc_layout_kind kind;
    const char *name; /* as rc_same_name has it; an inverted flag's starts with '~' */
} rc_marker;

/* The surest first; the flags of a file count together. It ends with a row of zeros. */
extern const rc_marker rc_markers[];

/* Groups beside the streams that may hold a marker for each row. It ends with NULL. */
extern const char *const rc_marker_groups[];

/* What the words of any other name say of its being a marker. */
typedef enum rc_hint {
    RC_HINT_NONE,
    RC_HINT_PART, /* it tells of something within an episode */
    RC_HINT_WEAK,
    RC_HINT_ENDS,
    RC_HINT_EPISODES
} rc_hint;

rc_hint rc_hint_of(const char *path);

typedef enum rc_role {
    RC_ROLE_NONE,
    RC_ROLE_FIRST, /* a flag on an episode's first row */
    RC_ROLE_LAST,  /* its last row tells how the episode ended */
    RC_ROLE_NEXT,  /* the observation or state after its row's step */
    RC_ROLE_ACROSS /* time is its second axis, and it follows the frames */
} rc_role;

rc_role rc_role_of(const char *path);

/* Whether `partner` is the PATH `name` without its word "next". */
bool rc_names_next_of(const char *name, const char *partner);

/* Whether a PATH ends in "action" or "actions". */
bool rc_names_actions(const char *path);

/* Whether it ends in a marker of tracking tables, which elsewhere may say what the robot handles.
 */
bool rc_names_tracks(const char *path);

/* The number that a name ends in, as "_12"; or NULL. */
const char *rc_number_suffix(const char *name);

typedef enum rc_series_kind {
    RC_SERIES_UNKNOWN,
    RC_SERIES_EPISODES,
    RC_SERIES_PARTS
} rc_series_kind;

/* What numbered groups are, by the first word of their name. */
rc_series_kind rc_series_kind_of(const char *name);
