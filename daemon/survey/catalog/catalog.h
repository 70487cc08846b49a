/* What some files hold, found without a spec: for `inspect` and `init`. Every row of numbers is
 * read, but only a few frames. The result is the same at any thread count. */
#ifndef RC_SURVEY_CATALOG_H
#define RC_SURVEY_CATALOG_H

#include "daemon/dataset/index/index.h"
#include "daemon/survey/catalog/profile.h"

typedef struct rc_listed_episode {
    int32_t dataset; /* which of the paths led to it */
    int32_t length;
    const char *file, *name;
    const char *task;           /* or NULL */
    double hz;                  /* as stated, or 0 */
    const char *group, *suffix; /* as in rc_location */
    struct rc_listed_episode *next, *next_in_collection;
} rc_listed_episode;

typedef struct rc_split {
    const char *name;
    int64_t episodes;
} rc_split;

/* Files of one layout with mostly the same streams. */
typedef struct rc_collection {
    rc_layout_spec layout;
    rc_names files;
    int64_t simulated_files; /* by ALOHA's attribute `sim` */
    rc_listed_episode *episodes;
    int64_t episode_count, rows;
    int32_t shortest, median, longest;
    double least_hz, most_hz; /* as stated; 0 where an episode states none */
    rc_kind quaternion;       /* the order that every episode states; else RC_KIND_PLAIN */
    bool has_delta_actions;   /* as some episode states */
    const char *principal;    /* the stream whose rows are the episodes' lengths */
    rc_profile *streams;      /* in natural order, each in its usual form */
    size_t stream_count;
    rc_split *splits;
    size_t split_count;
    rc_warnings warnings;
    struct rc_collection *next;
} rc_collection;

typedef struct rc_catalog {
    rc_collection *collections;
    rc_listed_episode *episodes; /* in the order that a loader gives them */
    rc_warnings faults;          /* of files and episodes that are in no collection */
    size_t empty_episodes;       /* among those; they are no fault beside others */
    rc_builder builder;
} rc_catalog;

/* Each path is a file, folder or glob, as in a spec. Free the catalog after a failure too. */
bool rc_catalog_build(rc_names paths, int threads, rc_progress *progress, rc_catalog *catalog,
                      rc_error *error);
void rc_catalog_free(rc_catalog *catalog);

/* Whether anything could not be read. */
bool rc_catalog_has_fault(const rc_catalog *catalog);

/* "[T, 7]", "[T+1, 42]", "[90 to 120]": T is the episode's length. */
const char *rc_stream_shape_text(rc_builder *builder, const rc_profile *stream);

/* "3:7" or "6". */
const char *rc_range_text(rc_builder *builder, int64_t start, int64_t stop);

/* "float32", "table", "JPEG". */
const char *rc_stream_type_text(const rc_profile *stream);

#endif
