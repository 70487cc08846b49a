/* Sums the profiles of episodes that are alike. */
#pragma once

#include "daemon/survey/catalog/episode.h"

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
    rc_layout_spec layout; /* RC_LAYOUT_DETECT where the container lists its own episodes */
    rc_names files;
    int64_t simulated_files; /* by ALOHA's attribute `sim` */
    rc_listed_episode *episodes;
    int64_t episode_count, rows;
    int32_t shortest, median, longest;
    double least_hz, most_hz; /* as stated; 0 where an episode states none */
    rc_kind quaternion;       /* the order that every episode states; else RC_KIND_PLAIN */
    bool has_delta_actions;   /* as some episode states */
    const char *principal;    /* the stream whose rows are the episodes' lengths */
    rc_profile *streams;      /* in natural order, each in its usual type */
    size_t stream_count;
    rc_split *splits;
    size_t split_count;
    rc_warnings warnings;
    struct rc_collection *next;
    /* The rest is of use only while episodes are being added. */
    rc_listed_episode *last;
    int64_t opened;            /* episodes, some of which may not have been added yet */
    struct rc_variants *named; /* for each name of a stream */
    size_t named_count, last_found;
    rc_finding miscounted, doubted, dangling, strange_split, shared_split;
} rc_collection;

/* The one in the list that a file with these scans belongs to, which may be new. NULL without
 * memory. */
rc_collection *rc_collection_find(rc_builder *builder, rc_collection **list,
                                  const rc_layout_spec *layout, rc_scans scans);
bool rc_collection_add_splits(rc_builder *builder, rc_collection *collection, const rc_input *input,
                              const rc_episode_list *episodes, rc_error *error);
void rc_collection_add(rc_builder *builder, rc_collection *collection, rc_listed_episode *episode,
                       rc_scans scans);

/* Sets the lengths and `streams`. */
void rc_collection_close(rc_builder *builder, rc_collection *collection);
void rc_collection_free_evidence(rc_collection *collection);
