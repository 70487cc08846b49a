/* What a stream is, and so what lies between its rows. The loader and every command ask here.
 * A declaration always wins. Shapes and values decide the rest, with names only as a hint. */
#pragma once

#include "daemon/dataset/rules/traits.h"
#include "daemon/dataset/streams/stream.h"

/* frames.c */

rc_image_kind rc_image_kind_of(const rc_stream_spec *spec, const rc_row_type *row);

/* What a codec makes is a picture, whatever its shape and name. */
rc_image_kind rc_view_image_kind(const rc_stream_spec *spec, const rc_view *view);

/* Whether it has pixels, and so channels in the place of columns. */
static inline bool rc_image_has_pixels(rc_image_kind image) {
    return image != RC_IMAGE_NONE && image != RC_IMAGE_POINTS;
}

/* Holds the view to the spec's `image`, and gives it the shape that image stages take. */
bool rc_view_as_declared(const rc_stream_spec *spec, rc_view *view, rc_error *error);

/* The spec's, else the default for such rows. */
rc_interp rc_stream_interp(const rc_stream_spec *spec, const rc_view *view);

/* gaps.c */

/* The median of the steps that are above 0, or 0 without any. It reorders them. */
double rc_median_step(double *steps, int32_t count);

/* A step of more than so many usual ones has lost rows. Up to max_gap it is still bridged. */
#define RC_DROPOUT_STEPS 2.5

static inline bool rc_step_is_dropout(double step, double usual_step) {
    return usual_step > 0 && step > RC_DROPOUT_STEPS * usual_step;
}

/* The default max_gap, in seconds. */
double rc_default_max_gap(double usual_step);

/* Sets `step`, `max_gap` and `has_gaps`, once the stream has its clock and `interp`. */
bool rc_stream_find_gaps(const rc_stream_spec *spec, rc_stream *stream, rc_error *error);

/* purposes.c */

typedef enum rc_purpose {
    RC_PURPOSE_FRAMES,
    RC_PURPOSE_OBSERVATION,
    RC_PURPOSE_ACTION,
    RC_PURPOSE_REWARD,
    RC_PURPOSE_UNKNOWN,
    RC_PURPOSE_ASIDE /* flags, copies of other streams, and a simulator's notes */
} rc_purpose;

rc_purpose rc_stream_purpose(const rc_stream_spec *spec, const rc_row_type *row);

/* kinds.c */

/* How targets lie among a stream's rows. The rules below act only where one of the two holds. */
typedef struct rc_sampling {
    bool between_rows, changes_rate;
    double rows_per_tick;
} rc_sampling;

static inline bool rc_leaves_rows(rc_sampling sampling) {
    return sampling.between_rows || sampling.changes_rate;
}

void rc_sampling_add(rc_sampling *total, rc_sampling more);

/* For targets at `ticks`, each moved by `offset` seconds, that stand for `tick` seconds each. */
rc_sampling rc_sampling_of(const rc_stream *stream, const rc_clock *ticks, double offset,
                           double tick);

/* Whether its values decide anything: its rows are floats, and are blended. */
bool rc_stream_needs_evidence(const rc_stream_spec *spec, const rc_row_type *row);

/* Whether its name makes it an `increment`, as a reward is. */
bool rc_stream_accrues(const rc_stream_spec *spec, const rc_row_type *row);

/* Its declared kinds, and then those that are recognised. `traits` may be empty. */
bool rc_stream_kinds(const rc_stream_spec *spec, const rc_row_type *row, rc_traits traits,
                     rc_arena *arena, rc_kinds_spec *kinds, rc_error *error);

/* Refuses `undeclared_rotation` and `undeclared_increment`, unless the spec accepts them. */
bool rc_stream_refuse_doubts(const rc_stream_spec *spec, const rc_view *view, rc_sampling sampling,
                             rc_traits traits, bool has_delta_actions, rc_error *error);

/* Whether the file or its name says that each row is a change, and the spec has not answered. */
bool rc_stream_seems_change(const rc_stream_spec *spec, bool has_delta_actions);

/* Whether taking one target a tick would turn its quick changes into slow ones. */
bool rc_stream_aliases(const rc_stream_spec *spec, rc_traits traits, double rows_per_tick);

/* What `check` and `resample` say of a stream: what was recognised in it, and what it should
 * declare. Each is a sentence that starts with the stream's name. */
bool rc_stream_describe(const rc_stream_spec *spec, const rc_row_type *row, rc_sampling sampling,
                        rc_traits traits, rc_arena *arena, rc_names *recognised, rc_names *advice,
                        rc_error *error);
