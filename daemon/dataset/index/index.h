/* The index: every episode that a spec selects, with its streams, clocks and anchors, all checked.
 * It holds stamps but no rows, and its episodes never change. */
#ifndef RC_DATASET_INDEX_INDEX_H
#define RC_DATASET_INDEX_INDEX_H

#include "daemon/dataset/rules/rules.h"

#include <stdatomic.h>

typedef struct rc_episode {
    int32_t item;
    const rc_file *file;
    rc_location place;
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

/* A warning that starts so tells of nothing wrong. */
#define RC_NOTE "note: "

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
    rc_names warnings;
    rc_names recognised, advice; /* see rc_stream_describe */
    rc_arena arena;
} rc_index;

/* Hears of each bad file or episode, which is then left out whatever `bad_episodes` says. For a
 * whole file, `file` and `place` are NULL. */
typedef struct rc_index_listener {
    void (*hear)(void *context, int32_t item, const rc_file *file, const rc_location *place,
                 const rc_error *fault);
    void *context;
} rc_index_listener;

/* Another thread may watch it, and set `cancelled`. */
typedef struct rc_progress {
    atomic_ullong done, total;
    atomic_bool cancelled;
    const rc_index_listener *listener; /* or NULL */
} rc_progress;

/* Without a listener it uses the cache folder. On failure nothing is left to free. */
bool rc_index_build(rc_store *store, const rc_spec *spec, rc_progress *progress, rc_index *index,
                    rc_error *error);
void rc_index_free(rc_index *index);

/* For a spec's `listing`: with it, a later index passes over the files that have been added. */
bool rc_index_listing(const rc_index *index, const rc_spec *spec, rc_arena *arena,
                      rc_bytes *listing, rc_error *error);

/* Adds to what the client is told when its loader opens. */
bool rc_index_warn(rc_index *index, rc_error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline int32_t rc_episode_sample_anchor(const rc_episode *episode, int32_t sample) {
    return episode->kept ? episode->kept[sample] : episode->first_anchor + sample;
}

/* How the targets of all outputs lie among the rows of a stream in use. */
rc_sampling rc_episode_sampling(const rc_spec *spec, const rc_episode *episode, int32_t stream);

/* Whether the output would be refused for `hidden_padding`, were that not accepted. */
bool rc_output_hides_padding(const rc_output_spec *output, const rc_episode *episode);

/* An anchor's frame_index, and back. The way back gives -1 where that frame is no anchor. */
int32_t rc_episode_frame(const rc_episode *episode, int32_t anchor);
int32_t rc_episode_anchor(const rc_episode *episode, uint64_t frame);

#endif
