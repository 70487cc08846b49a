/* What a container tells of a source's episodes. */
#pragma once

#include "daemon/containers/array.h"
#include "daemon/spec/spec.h"
#include "kernels/program.h"

/* On a resampled file: JSON that says how it was made. */
#define RC_RECORD_ATTRIBUTE "robocached_resample"

typedef struct rc_metadata {
    double hz;        /* 0 if not stated */
    const char *task; /* NULL if not stated */
    double samples;   /* 0 if not stated */
    bool is_resampled;
    bool has_delta_actions; /* each is a change per step */
    rc_kind quaternion;     /* the order of its quaternions; RC_KIND_PLAIN if not stated */
} rc_metadata;

/* Whether both are known, and further apart than rounding explains. */
bool rc_rates_differ(double given, double stated);

/* Where an episode lies in its source. Zeroed but for two empty texts, it is all of the source. */
typedef struct rc_location {
    const char *group;   /* the part of the source that holds it, as the container names that */
    const char *suffix;  /* of each of its arrays' names */
    const char *name;    /* NULL where the source is the episode */
    const char *divider; /* where episodes share their arrays: what marks them; otherwise NULL */
    int32_t first_row, rows, all_rows; /* of shared arrays */
    const rc_metadata *inherited;      /* what its source states for it, or NULL; never saved */
} rc_location;

#define RC_WHOLE_FILE ((rc_location){.group = "", .suffix = ""})

/* Narrows a shared array to the episode's rows. Other locations take every row. */
bool rc_location_narrow(const rc_location *location, rc_array *array, rc_error *error);

/* Where `resample` marks the padding of the array `object`. NULL without memory. */
const char *rc_marks_path(const rc_location *location, const char *object, rc_arena *arena);

typedef struct rc_episode_list {
    const rc_location *locations;
    size_t count;
    rc_names split; /* the sorted names of those in the item's `split` */
    /* The rest is for a list that was made without a spec. */
    rc_layout_spec layout; /* by which a spec would find them */
    const char *doubt;     /* why they may be wrong and then what mends that, or NULL */
    rc_names dangling;     /* links that lead nowhere, where the episodes have them in common */
    const void *details;   /* the container's own */
    const struct rc_episode_list *next; /* where other arrays of the source are divided otherwise */
} rc_episode_list;

typedef struct rc_split_list {
    const char *name, *path;
    rc_names members; /* as the source has them */
} rc_split_list;

typedef struct rc_split_lists {
    rc_split_list *list;
    size_t count;
} rc_split_lists;

/* Shorter arrays are as often a calibration as a stream. */
enum { RC_TELLING_ROWS = 10 };

typedef struct rc_entry {
    const char *name; /* its PATH */
    rc_array array;   /* all of it, even where episodes share it; it may have a `fault` */
} rc_entry;

/* What an episode holds, for the commands that have no spec to tell them. */
typedef struct rc_contents {
    rc_entry *entries; /* in natural order */
    size_t count;
    rc_names dangling; /* links that lead nowhere, from the source's root */
} rc_contents;

/* The array whose length is most likely the episode's: the actions, else the length that most
 * arrays have or exceed by one. NULL if none has rows. */
const rc_entry *rc_contents_principal(const rc_contents *contents);
