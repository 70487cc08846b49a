/* One episode as the page shows it, private to this folder. A long one is thinned, so that the page
 * stays a few MiB: it keeps some samples, and the rows around those. */
#ifndef RC_SURVEY_SCENE_H
#define RC_SURVEY_SCENE_H

#include "daemon/base/string_builder.h"
#include "daemon/survey/sample_run.h"
#include "kernels/image/shape.h"

enum { RC_MOST_SHOWN_STEPS_OF_FRAMES = 4 };

typedef struct rc_scene {
    rc_builder builder;
    rc_store *store;
    const rc_spec *spec;
    const rc_index *index;
    const rc_episode *episode;
    rc_sample_run *trial;
    int32_t *anchors; /* of the samples that are shown, rising */
    bool *has_frames; /* for each of those */
    int32_t sample_count;
} rc_scene;

/* The first so many elements of a row are shown. */
static inline int32_t rc_shown_columns(int64_t elements) {
    return elements < 64 ? (int32_t)elements : 64;
}

static inline int32_t rc_shown_columns_of(const rc_stream *stream) {
    return rc_image_has_pixels(stream->image) ? 0 : rc_shown_columns(stream->view.row.elements);
}

/* Place `i` of `count` that are spread evenly over `total`, from its first to its last. */
static inline int32_t rc_spread(int32_t i, int32_t count, int32_t total) {
    int64_t intervals = count - 1L;
    return (int32_t)(i * (total - 1L) / (intervals > 0 ? intervals : 1));
}

/* selection.c */

bool rc_scene_choose_samples(rc_scene *scene, rc_error *error);
bool rc_scene_choose_rows(rc_scene *scene, int32_t stream, rc_rows *rows, rc_error *error);

/* Where a stream has lost rows, or a resampled file marks them as padding. */
typedef struct rc_gap {
    double start, end;
    bool is_padding;
} rc_gap;

/* The first so many of them. */
const rc_gap *rc_scene_find_gaps(rc_scene *scene, const rc_stream *stream, int32_t *count);

/* Each appends to a JSON array, one object for each stream in use or each output. */
bool rc_scene_sources(rc_scene *scene, json_t *streams, rc_error *error); /* sources.c */
bool rc_scene_windows(rc_scene *scene, json_t *outputs, rc_error *error); /* windows.c */

/* frames.c: the sample at hand as an array over the shown steps and then the cameras. The tensor's
 * least and greatest value extend `range`. NULL without memory. */
json_t *rc_scene_frames(const rc_scene *scene, const rc_output_spec *output, double range[2]);

/* Whether the page draws it as pictures, and not as numbers. */
bool rc_scene_shows_frames(const rc_scene *scene, const rc_output_spec *output);
rc_frame_shape rc_scene_frame_shape(const rc_scene *scene, const rc_output_spec *output);

static inline int32_t rc_shown_steps_of_frames(const rc_output_spec *output) {
    return output->step_count < RC_MOST_SHOWN_STEPS_OF_FRAMES ? output->step_count
                                                              : RC_MOST_SHOWN_STEPS_OF_FRAMES;
}

#endif
