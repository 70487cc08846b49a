/* What the page has room for of one episode. A long one is thinned, so that the page stays a few
 * MiB: it keeps some samples, and the rows around those. */
#pragma once

#include "daemon/base/string_builder.h"
#include "daemon/survey/sample_run.h"

typedef struct rc_excerpt {
    rc_builder builder;
    rc_store *store;
    const rc_spec *spec;
    const rc_index *index;
    const rc_episode *episode;
    rc_sample_run *run;
    int32_t *anchors; /* of the samples that are shown, rising */
    bool *has_frames; /* for each of those */
    int32_t sample_count;
} rc_excerpt;

/* The first so many elements of a row are shown. */
static inline int32_t rc_shown_columns(int64_t elements) {
    return elements < 64 ? (int32_t)elements : 64;
}

static inline int32_t rc_shown_columns_of(const rc_stream *stream) {
    return rc_image_has_pixels(stream->image) ? 0 : rc_shown_columns(stream->view.row.elements);
}

/* Position `i` of `count` that are spread evenly over `total`, from its first to its last. */
static inline int32_t rc_spread(int32_t i, int32_t count, int32_t total) {
    int64_t intervals = count - 1L;
    return (int32_t)(i * (total - 1L) / (intervals > 0 ? intervals : 1));
}

static inline int32_t rc_shown_steps_of_frames(const rc_output_spec *output) {
    return output->step_count < 4 ? output->step_count : 4;
}

bool rc_excerpt_choose_samples(rc_excerpt *excerpt, rc_error *error);
bool rc_excerpt_choose_rows(rc_excerpt *excerpt, int32_t stream, rc_rows *rows, rc_error *error);

/* Where a stream has lost rows, or a resampled file marks them as padding. */
typedef struct rc_gap {
    double start, end;
    bool is_padding;
} rc_gap;

/* The first so many of them. */
const rc_gap *rc_excerpt_find_gaps(rc_excerpt *excerpt, const rc_stream *stream, int32_t *count);
