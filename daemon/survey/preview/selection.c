/* Which samples and rows of an episode the page has room for. */
#include "daemon/survey/preview/scene.h"

#include "daemon/dataset/rules/rules.h"
#include "daemon/survey/preview/encoding.h"

#include <stdlib.h>

enum { MOST_SAMPLES = 400, FEWEST_SAMPLES = 3, MOST_NUMBERS = 200000, MOST_FRAME_BYTES = 3 << 20 };
enum { PNG_RATIO = 2, JPEG_RATIO = 10 }; /* as for a camera's frames */
enum { MOST_WHOLE_NUMBERS = 60000, OVERVIEW_ROWS = 600, MOST_WINDOW_ROWS = 4000, MOST_GAPS = 2000 };

static int32_t clamp(int64_t value, int32_t least, int32_t most) {
    return value > most ? most : value < least ? least : (int32_t)value;
}

static bool is_shown_whole(const rc_stream *stream) {
    return stream->timeline.clock.count * (rc_shown_columns_of(stream) + 2L) <= MOST_WHOLE_NUMBERS;
}

/* The rows that the page draws around an output's window. */
static rc_rows rows_around(const rc_scene *scene, const rc_output_spec *output,
                           const rc_stream *stream, int32_t anchor) {
    int64_t first = INT32_MAX, last = 0;
    for (int32_t step = 0; step < output->step_count; step++) {
        int32_t row =
            rc_stream_pick_at(stream, rc_step_target(scene->episode, output, anchor, step)).row;
        first = row < first ? row : first;
        last = row > last ? row : last;
    }
    int64_t margin = (last - first) / 4 + 12;
    int32_t count = stream->timeline.clock.count, start = clamp(first - margin, 0, count - 1);
    return (rc_rows){NULL, start, clamp(last + margin, 0, count - 1) - start + 1};
}

static void measure_sample(const rc_scene *scene, int64_t *numbers, int64_t *frame_bytes) {
    const rc_episode *episode = scene->episode;
    for (int32_t o = 0; o < scene->spec->output_count; o++) {
        const rc_output_spec *output = &scene->spec->outputs[o];
        const rc_wire_tensor *tensor = rc_sample_run_tensor(scene->trial, output->name);
        int64_t row = (int64_t)(rc_tensor_sample_bytes(tensor) / rc_dtype_size(tensor->dtype)) /
                      output->step_count;
        bool is_image = rc_scene_shows_frames(scene, output);
        if (is_image)
            *frame_bytes +=
                row * rc_shown_steps_of_frames(output) /
                (rc_frame_is_exact(rc_scene_frame_shape(scene, output)) ? PNG_RATIO : JPEG_RATIO);
        *numbers += (int64_t)output->step_count * (2 + (is_image ? 0 : rc_shown_columns(row)));
        for (int32_t i = 0; i < output->from_count; i++) {
            const rc_stream *stream = &episode->streams[output->from[i]];
            int64_t columns = 2 + rc_shown_columns_of(stream);
            *numbers += output->step_count * columns;
            if (!is_shown_whole(stream))
                *numbers +=
                    columns *
                    clamp(rows_around(scene, output, stream,
                                      rc_episode_sample_anchor(episode, episode->samples / 2))
                              .count,
                          0, MOST_WINDOW_ROWS);
        }
    }
}

const rc_gap *rc_scene_find_gaps(rc_scene *scene, const rc_stream *stream, int32_t *count) {
    const rc_clock *clock = &stream->timeline.clock;
    const uint8_t *marks = stream->is_padded;
    rc_gap *gaps = rc_builder_array(&scene->builder, MOST_GAPS, sizeof *gaps);
    *count = 0;
    for (int32_t row = 0; gaps && row < clock->count - 1 && *count < MOST_GAPS; row++) {
        double start = rc_clock_time(clock, row), end = rc_clock_time(clock, row + 1);
        bool is_padding =
            end - start > stream->max_gap || (marks && (marks[row] || marks[row + 1]));
        if (marks && marks[row] && row > 0)
            gaps[*count - 1].end = end;
        else if (is_padding || rc_step_is_dropout(end - start, stream->step))
            gaps[(*count)++] = (rc_gap){start, end, is_padding};
    }
    return gaps;
}

/* Each stream's longest gap gets a sample of its own: the last before it. */
static void add_gap_anchor(rc_scene *scene, const rc_stream *stream) {
    const rc_episode *episode = scene->episode;
    int32_t count, sample = 0;
    const rc_gap *gaps = rc_scene_find_gaps(scene, stream, &count), *longest = gaps;
    if (count == 0)
        return;
    for (const rc_gap *gap = gaps; gap < gaps + count; gap++)
        longest = gap->end - gap->start > longest->end - longest->start ? gap : longest;
    int32_t anchor = rc_clock_row(&episode->anchors.clock, longest->start);
    while (sample + 1 < episode->samples && rc_episode_sample_anchor(episode, sample + 1) <= anchor)
        sample++;
    scene->anchors[scene->sample_count++] = rc_episode_sample_anchor(episode, sample);
}

static int compare_rows(const void *a, const void *b) {
    return (*(const int32_t *)a > *(const int32_t *)b) -
           (*(const int32_t *)a < *(const int32_t *)b);
}

bool rc_scene_choose_samples(rc_scene *scene, rc_error *error) {
    const rc_episode *episode = scene->episode;
    int64_t numbers = 1, frame_bytes = 1;
    measure_sample(scene, &numbers, &frame_bytes);
    int32_t count =
        clamp(clamp(MOST_NUMBERS / numbers, FEWEST_SAMPLES, MOST_SAMPLES), 1, episode->samples);
    size_t room = (size_t)count + (size_t)scene->spec->stream_count;
    scene->anchors = rc_builder_array(&scene->builder, room, sizeof *scene->anchors);
    scene->has_frames = rc_builder_array(&scene->builder, room, sizeof *scene->has_frames);
    if (!scene->anchors || !scene->has_frames)
        return rc_fail_memory(error);
    for (int32_t i = 0; i < count; i++)
        scene->anchors[scene->sample_count++] =
            rc_episode_sample_anchor(episode, rc_spread(i, count, episode->samples));
    for (int32_t i = 0; i < scene->spec->stream_count; i++)
        add_gap_anchor(scene, &episode->streams[i]);
    qsort(scene->anchors, (size_t)scene->sample_count, sizeof *scene->anchors, compare_rows);
    count = 1;
    for (int32_t i = 1; i < scene->sample_count; i++)
        if (scene->anchors[i] != scene->anchors[count - 1])
            scene->anchors[count++] = scene->anchors[i];
    scene->sample_count = count;
    int32_t with_frames =
        clamp(clamp(MOST_FRAME_BYTES / frame_bytes, FEWEST_SAMPLES, INT32_MAX), 1, count);
    for (int32_t i = 0; i < with_frames; i++)
        scene->has_frames[rc_spread(i, with_frames, count)] = true;
    return true;
}

static void mark(bool *marks, rc_rows rows, int32_t most) {
    int32_t count = clamp(rows.count, 1, most);
    for (int32_t i = 0; i < count; i++)
        marks[rows.first + rc_spread(i, count, rows.count)] = true;
}

static void mark_windows(const rc_scene *scene, int32_t stream, bool *marks) {
    for (int32_t o = 0; o < scene->spec->output_count; o++) {
        const rc_output_spec *output = &scene->spec->outputs[o];
        for (int32_t part = 0; part < output->from_count; part++)
            for (int32_t i = 0; output->from[part] == stream && i < scene->sample_count; i++)
                mark(
                    marks,
                    rows_around(scene, output, &scene->episode->streams[stream], scene->anchors[i]),
                    MOST_WINDOW_ROWS);
    }
}

bool rc_scene_choose_rows(rc_scene *scene, int32_t stream, rc_rows *rows, rc_error *error) {
    rc_rows all = {NULL, 0, scene->episode->streams[stream].timeline.clock.count};
    *rows = all;
    if (is_shown_whole(&scene->episode->streams[stream]))
        return true;
    bool *marks = calloc((size_t)all.count, sizeof *marks);
    if (!marks)
        return rc_fail_memory(error);
    mark(marks, all, OVERVIEW_ROWS);
    mark_windows(scene, stream, marks);
    size_t count = 0;
    for (int32_t row = 0; row < all.count; row++)
        count += marks[row];
    int32_t *list = rc_builder_array(&scene->builder, count, sizeof *list);
    *rows = (rc_rows){list, 0, 0};
    for (int32_t row = 0; list && row < all.count; row++)
        if (marks[row])
            list[rows->count++] = row;
    free(marks);
    return rc_builder_check(&scene->builder, error);
}
