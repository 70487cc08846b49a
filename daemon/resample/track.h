/* A track: how one stream of one episode is taken at the new clock's ticks. */
#pragma once

#include "daemon/dataset/rules/rules.h"
#include "daemon/transforms/spans.h"

typedef struct rc_output_track {
    rc_stream_spec spec; /* as declared; the stream has the kinds and `interp` that apply */
    rc_stream stream;
    const rc_stamps *stamps; /* or NULL */
    rc_traits traits;
    const struct rc_track_scan *scan; /* NULL until the values have been scanned */
    rc_sampling sampling;             /* in this episode */
    bool keeps_first, keeps_last;     /* a flag of that row, which stays on that row alone */
    bool is_next;                     /* its row i belongs at the time of row i + 1 */
    bool ends_in_nan;                 /* its last row only pads it */
    bool was_listed;                  /* of a template: as a flag, which it is in some episode */
    bool has_codec;
    bool blends;     /* otherwise it only ever takes whole rows */
    bool is_counter; /* it gets the numbers from `first_count` on */
    int64_t first_count;
    rc_clock ticks;
    int32_t length; /* of the result: the ticks, and any row that it has beyond other streams */
    int32_t summed_rows; /* of an increment: those before any trailing rows of NaN */
    int32_t common_rows; /* those that every stream on its clock has */
} rc_output_track;

/* Rows of the track's view. `after` is unused at weight 0. */
typedef struct rc_row_choice {
    int32_t before, after;
    double weight;
    bool is_pad; /* the row is only held there */
} rc_row_choice;

static inline bool rc_output_track_is_flag(const rc_output_track *track) {
    return track->keeps_first || track->keeps_last;
}

/* The rate of its rows, or with stamps their mean rate outside gaps; 0 if there is just one. */
double rc_output_track_rate(const rc_output_track *track);

/* The time of its result at `tick`. */
double rc_output_track_time(const rc_output_track *track, int32_t tick);

/* On its clock, and with no regard to flags. */
rc_pick rc_output_track_pick(const rc_output_track *track, int32_t tick);

rc_row_choice rc_output_track_choose(const rc_output_track *track, int32_t tick);

/* Whether any of its results is padding. */
bool rc_output_track_has_padding(const rc_output_track *track);

/* With `is_next`: moves each row to the time of the next, where its contents belong. */
bool rc_output_track_advance(rc_output_track *track, rc_arena *arena, rc_error *error);

/* How many of its first results then lie before its first row. */
int32_t rc_output_track_lead(const rc_output_track *track);

/* Makes it a flag of the first or last row if the layout, or else its PATH, says that it is one. */
void rc_flag_by_name(rc_output_track *track, const char *path, const rc_layout_spec *layout);

/* The same by one episode's values, for a track that has its ticks. */
bool rc_flag_by_values(rc_output_track *track, rc_store *store, rc_error *error);
