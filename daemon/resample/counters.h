/* Streams that only number the rows, as `frame_index` and `index` do. They get the new numbers. */
#pragma once

#include "daemon/resample/track.h"

/* Among the files to write, and among that file's episodes. */
typedef struct rc_episode_number {
    int32_t file, index;
} rc_episode_number;

/* Starts out zeroed. */
typedef struct rc_counter {
    bool is_refuted;
    bool is_named, is_index; /* its name allows a counter, or says that it is one */
    int64_t long_episodes;   /* with rows enough to show that it counts */
    int64_t least, most;     /* of the episodes' first numbers */
    bool has_episodes;
    struct rc_counted *episodes; /* kept only with `is_named` */
    size_t count, room;
    bool counts; /* the decision */
} rc_counter;

void rc_counter_free(rc_counter *counter);

/* Whether the last part of a PATH suggests one. */
bool rc_names_counter(const char *path);

/* Takes one episode of a track. `is_marker`, that the layout goes by it, is as good as the name
 * `index`. */
bool rc_counter_add(rc_counter *counter, rc_store *store, const rc_output_track *track,
                    rc_episode_number episode, bool is_marker, rc_error *error);

/* Adds later episodes. False without memory. */
bool rc_counter_merge(rc_counter *total, const rc_counter *more);

void rc_counter_decide(rc_counter *counter);

/* Once it `counts`: an episode's first number at the new rate. */
int64_t rc_counter_start(const rc_counter *counter, rc_episode_number episode);
