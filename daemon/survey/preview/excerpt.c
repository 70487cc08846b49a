#include "daemon/survey/preview/excerpt.h"

#include "daemon/dataset/rules/rules.h"
#include "daemon/survey/preview/encoding.h"
#include "daemon/survey/preview/frames.h"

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
static rc_rows rows_around(const rc_excerpt *excerpt, const rc_output_spec *output,
                           const rc_stream *stream, int32_t anchor) {
    int64_t first = INT32_MAX, last = 0;
    for (int32_t step = 0; step < output->step_count; step++) {
        int32_t row =
            rc_stream_pick_at(stream, rc_step_target(excerpt->episode, output, anchor, step)).row;
        first = row < first ? row : first;
        last = row > last ? row : last;
    }
    int64_t margin = (last - first) / 4 + 12;
    int32_t count = stream->timeline.clock.count, start = clamp(first - margin, 0, count - 1);
    return (rc_rows){NULL, start, clamp(last + margin, 0, count - 1) - start + 1};
}

static void measure_sample(const rc_excerpt *excerpt, int64_t *numbers, int64_t *frame_bytes) {
    const rc_episode *episode = excerpt->episode;
    for (int32_t o = 0; o < excerpt->spec->output_count; o++) {
        const rc_output_spec *output = &excerpt->spec->outputs[o];
        const rc_wire_tensor *tensor = rc_sample_run_tensor(excerpt->run, output->name);
        int64_t row = (int64_t)(rc_tensor_sample_bytes(tensor) / rc_dtype_size(tensor->dtype)) /
                      output->step_count;
        rc_frame_format format =
            rc_frame_format_of(output, &episode->streams[output->from[0]], tensor);
        if (format.is_shown)
            *frame_bytes += row * rc_shown_steps_of_frames(output) /
                            (rc_frame_is_exact(format.shape) ? PNG_RATIO : JPEG_RATIO);
        *numbers +=
            (int64_t)output->step_count * (2 + (format.is_shown ? 0 : rc_shown_columns(row)));
        for (int32_t i = 0; i < output->from_count; i++) {
            const rc_stream *stream = &episode->streams[output->from[i]];
            int64_t columns = 2 + rc_shown_columns_of(stream);
            *numbers += output->step_count * columns;
            if (!is_shown_whole(stream))
                *numbers +=
                    columns *
                    clamp(rows_around(excerpt, output, stream,
                                      rc_episode_sample_anchor(episode, episode->samples / 2))
                              .count,
                          0, MOST_WINDOW_ROWS);
        }
    }
}

const rc_gap *rc_excerpt_find_gaps(rc_excerpt *excerpt, const rc_stream *stream, int32_t *count) {
    const rc_clock *clock = &stream->timeline.clock;
    const uint8_t *marks = stream->is_padded;
    rc_gap *gaps = rc_builder_array(&excerpt->builder, MOST_GAPS, sizeof *gaps);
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
static void add_gap_anchor(rc_excerpt *excerpt, const rc_stream *stream) {
    const rc_episode *episode = excerpt->episode;
    int32_t count, sample = 0;
    const rc_gap *gaps = rc_excerpt_find_gaps(excerpt, stream, &count), *longest = gaps;
    if (count == 0)
        return;
    for (const rc_gap *gap = gaps; gap < gaps + count; gap++)
        longest = gap->end - gap->start > longest->end - longest->start ? gap : longest;
    int32_t anchor = rc_clock_row(&episode->anchors.clock, longest->start);
    while (sample + 1 < episode->samples && rc_episode_sample_anchor(episode, sample + 1) <= anchor)
        sample++;
    excerpt->anchors[excerpt->sample_count++] = rc_episode_sample_anchor(episode, sample);
}

static int compare_rows(const void *a, const void *b) {
    return (*(const int32_t *)a > *(const int32_t *)b) -
           (*(const int32_t *)a < *(const int32_t *)b);
}

bool rc_excerpt_choose_samples(rc_excerpt *excerpt, rc_error *error) {
    const rc_episode *episode = excerpt->episode;
    int64_t numbers = 1, frame_bytes = 1;
    measure_sample(excerpt, &numbers, &frame_bytes);
    int32_t count =
        clamp(clamp(MOST_NUMBERS / numbers, FEWEST_SAMPLES, MOST_SAMPLES), 1, episode->samples);
    size_t room = (size_t)count + (size_t)excerpt->spec->stream_count;
    excerpt->anchors = rc_builder_array(&excerpt->builder, room, sizeof *excerpt->anchors);
    excerpt->has_frames = rc_builder_array(&excerpt->builder, room, sizeof *excerpt->has_frames);
    if (!excerpt->anchors || !excerpt->has_frames)
        return rc_fail_memory(error);
    for (int32_t i = 0; i < count; i++)
        excerpt->anchors[excerpt->sample_count++] =
            rc_episode_sample_anchor(episode, rc_spread(i, count, episode->samples));
    for (int32_t i = 0; i < excerpt->spec->stream_count; i++)
        add_gap_anchor(excerpt, &episode->streams[i]);
    qsort(excerpt->anchors, (size_t)excerpt->sample_count, sizeof *excerpt->anchors, compare_rows);
    count = 1;
    for (int32_t i = 1; i < excerpt->sample_count; i++)
        if (excerpt->anchors[i] != excerpt->anchors[count - 1])
            excerpt->anchors[count++] = excerpt->anchors[i];
    excerpt->sample_count = count;
    int32_t with_frames =
        clamp(clamp(MOST_FRAME_BYTES / frame_bytes, FEWEST_SAMPLES, INT32_MAX), 1, count);
    for (int32_t i = 0; i < with_frames; i++)
        excerpt->has_frames[rc_spread(i, with_frames, count)] = true;
    return true;
}

static void mark(bool *marks, rc_rows rows, int32_t most) {
    int32_t count = clamp(rows.count, 1, most);
    for (int32_t i = 0; i < count; i++)
        marks[rows.first + rc_spread(i, count, rows.count)] = true;
}

static void mark_windows(const rc_excerpt *excerpt, int32_t stream, bool *marks) {
    for (int32_t o = 0; o < excerpt->spec->output_count; o++) {
        const rc_output_spec *output = &excerpt->spec->outputs[o];
        for (int32_t part = 0; part < output->from_count; part++)
            for (int32_t i = 0; output->from[part] == stream && i < excerpt->sample_count; i++)
                mark(marks,
                     rows_around(excerpt, output, &excerpt->episode->streams[stream],
                                 excerpt->anchors[i]),
                     MOST_WINDOW_ROWS);
    }
}

bool rc_excerpt_choose_rows(rc_excerpt *excerpt, int32_t stream, rc_rows *rows, rc_error *error) {
    rc_rows all = {NULL, 0, excerpt->episode->streams[stream].timeline.clock.count};
    *rows = all;
    if (is_shown_whole(&excerpt->episode->streams[stream]))
        return true;
    bool *marks = calloc((size_t)all.count, sizeof *marks);
    if (!marks)
        return rc_fail_memory(error);
    mark(marks, all, OVERVIEW_ROWS);
    mark_windows(excerpt, stream, marks);
    size_t count = 0;
    for (int32_t row = 0; row < all.count; row++)
        count += marks[row];
    int32_t *list = rc_builder_array(&excerpt->builder, count, sizeof *list);
    *rows = (rc_rows){list, 0, 0};
    for (int32_t row = 0; list && row < all.count; row++)
        if (marks[row])
            list[rows->count++] = row;
    free(marks);
    return rc_builder_check(&excerpt->builder, error);
}
