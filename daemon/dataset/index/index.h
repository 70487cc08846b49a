/* The index: every episode that a spec selects, with its streams, clocks and anchors, all checked.
 * It holds stamps but no rows, and its episodes never change. */
#pragma once

#include "daemon/dataset/diagnostics.h"
#include "daemon/dataset/rules/rules.h"

#include <stdatomic.h>

typedef struct rc_episode {
    int32_t item;
    const rc_file *file;
    rc_location location;
    const char *name;
    const char *task;   /* or NULL */
    rc_stream *streams; /* one for each stream in use */
    bool in_seconds;    /* otherwise its clocks count rows */
    rc_timeline anchors;
    int32_t anchor_stream; /* -1 where the anchors are ticks of a rate */
    int32_t first_anchor, samples;
    const int32_t *kept;    /* each sample's anchor; NULL where they follow each other */
    bool has_delta_actions; /* as its file states */
} rc_episode;

typedef struct rc_index {
    rc_episode *episodes;
    int32_t episode_count;
    uint64_t samples;
    const double *weights; /* one for each item, or NULL */
    uint64_t fingerprint;  /* of the episodes' names and lengths, but not their folders */
    int32_t stream_count;
    /* The files that `data` names, those that their links lead to, and the places where a link's
     * file was sought in vain. */
    rc_files listed, linked, missed;
    rc_arena arena;
} rc_index;

/* Hears of each bad file or episode, which is then left out whatever `bad_episodes` says. For a
 * whole file, `file` and `location` are NULL. */
typedef struct rc_index_listener {
    void (*hear)(void *context, int32_t item, const rc_file *file, const rc_location *location,
                 const rc_error *fault);
    void *context;
} rc_index_listener;

/* Another thread may watch it, and set `cancelled`. */
typedef struct rc_progress {
    atomic_ullong done, total;
    atomic_bool cancelled;
    const rc_index_listener *listener; /* or NULL */
} rc_progress;

void rc_index_free(rc_index *index);

static inline int32_t rc_episode_sample_anchor(const rc_episode *episode, int32_t sample) {
    return episode->kept ? episode->kept[sample] : episode->first_anchor + sample;
}

/* An anchor's frame_index, and back. The way back gives -1 where that frame is no anchor. */
int32_t rc_episode_frame(const rc_episode *episode, int32_t anchor);
int32_t rc_episode_anchor(const rc_episode *episode, uint64_t frame);
