#include "daemon/engine/rows/planner.h"

#include "daemon/transforms/spans.h"

#include <stdlib.h>
#include <sys/param.h>

/* Where all of an episode is resident, its samples share one set of tracks. */
typedef struct rc_known_episode {
    uint64_t plan_number;
    const rc_track *tracks;
    const double *anchor_stamps;
} known_episode;

static int32_t end_of_parts(const rc_output *output) {
    return output->first_part + output->part_count + output->base_count;
}

static bool is_base(const rc_output *output, int32_t part) {
    return part >= output->first_part + output->part_count;
}

static size_t steps_of(const rc_output *output, int32_t part) {
    return is_base(output, part) ? 1 : (size_t)output->step_count;
}

static bool has_spans(const rc_output *output, const rc_stream *stream) {
    return output->has_spans && rc_stream_has_spans(stream);
}

static size_t span_window_bytes(size_t steps, size_t rows, const rc_stream *stream) {
    return rc_staging_align(steps * sizeof(rc_pick)) +
           rc_staging_align(steps * sizeof(rc_row_span)) +
           rc_staging_align(steps * sizeof(rc_rows)) + rc_staging_align(rows * sizeof(int32_t)) +
           rc_staging_align(rows * sizeof(double)) +
           rc_staging_align(rows * rc_row_bytes(&stream->view.row));
}

static size_t window_bytes(const rc_output *output, int32_t part, const rc_episode *episode,
                           const rc_stream *stream) {
    size_t steps = steps_of(output, part);
    if (has_spans(output, stream))
        return span_window_bytes(
            steps, rc_most_span_rows(stream, &episode->anchors.clock, output->hz, steps), stream);
    size_t rows = stream->interp == RC_INTERP_LINEAR || output->staged ? 2 * steps : steps;
    size_t present = (size_t)stream->timeline.clock.count;
    return rc_staging_align(steps * sizeof(rc_pick)) +
           rc_staging_align(2 * steps * sizeof(int32_t)) +
           rc_staging_align((rows < present ? rows : present) * rc_row_bytes(&stream->view.row));
}

bool rc_planner_init(rc_planner *planner, const rc_index *index, const rc_schema *schema,
                     const rc_residency *residency, rc_arena *arena, rc_error *error) {
    *planner = (rc_planner){.index = index, .schema = schema, .residency = residency};
    const rc_recipe *recipe = &schema->recipe;
    size_t most = 0;
    for (int32_t e = 0; e < index->episode_count; e++) {
        const rc_episode *episode = &index->episodes[e];
        size_t bytes = 0;
        for (const rc_output *o = recipe->outputs; o < recipe->outputs + recipe->output_count; o++)
            for (int32_t part = o->first_part; part < end_of_parts(o); part++)
                bytes +=
                    window_bytes(o, part, episode, &episode->streams[schema->part_streams[part]]);
        most = bytes > most ? bytes : most;
    }
    for (const rc_output *o = recipe->outputs; o < recipe->outputs + recipe->output_count; o++)
        for (int32_t part = o->first_part; part < end_of_parts(o); part++)
            planner->sample_rows += steps_of(o, part);
    planner->sample_bytes = most + rc_staging_align(sizeof(rc_sample)) +
                            rc_staging_align((size_t)recipe->part_count * sizeof(rc_track));
    planner->known = rc_arena_array(arena, (size_t)index->episode_count, sizeof *planner->known);
    return planner->known || rc_fail_memory(error);
}

void rc_planner_begin(rc_planner *planner, rc_staging *staging, size_t samples_left) {
    planner->staging = staging;
    size_t most = (staging->bytes - planner->sample_bytes) / 2 / sizeof(rc_sample) + 1;
    planner->most_samples = samples_left < most ? samples_left : most;
    planner->sample_count = 0;
    rc_staging_reset(staging);
    rc_staging_take_front(staging, rc_staging_align(planner->most_samples * sizeof(rc_sample)));
    planner->plan_number++;
    planner->staged_rows = 0;
    rc_meter_enter(staging->engine->meter, RC_PHASE_PLAN);
}

bool rc_planner_has_room(const rc_planner *planner) {
    return planner->sample_count < planner->most_samples &&
           rc_staging_room(planner->staging) + rc_staging_align(sizeof(rc_sample)) >=
               planner->sample_bytes;
}

static int compare_rows(const void *a, const void *b) {
    int32_t x = *(const int32_t *)a, y = *(const int32_t *)b;
    return (x > y) - (x < y);
}

static int32_t position_of(rc_rows rows, int32_t row) {
    const int32_t *found = bsearch(&row, rows.list, (size_t)rows.count, sizeof row, compare_rows);
    return (int32_t)(found - rows.list);
}

/* Lists the rows that the picks read, each once and in order. */
static rc_rows list_picked_rows(rc_staging *staging, const rc_pick *picks, size_t steps) {
    int32_t *list = rc_staging_take_back(staging, 2 * steps * sizeof *list);
    size_t count = 0, distinct = 0;
    bool sorted = true;
    for (size_t i = 0; i < steps; i++) {
        for (int32_t row = picks[i].row; row <= picks[i].row + (picks[i].weight != 0); row++) {
            sorted &= count == 0 || list[count - 1] <= row;
            list[count++] = row;
        }
    }
    if (!sorted)
        qsort(list, count, sizeof *list, compare_rows);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || list[i] != list[distinct - 1])
            list[distinct++] = list[i];
    return (rc_rows){list, 0, (int32_t)distinct};
}

static int compare_runs(const void *a, const void *b) {
    return compare_rows(&((const rc_rows *)a)->first, &((const rc_rows *)b)->first);
}

/* The same for the rows of their spans. */
static rc_rows list_span_rows(rc_staging *staging, const rc_pick *picks, const rc_row_span *spans,
                              size_t steps) {
    rc_rows *runs = rc_staging_take_back(staging, steps * sizeof *runs);
    for (size_t i = 0; i < steps; i++)
        runs[i] = rc_span_rows(picks[i], &spans[i]);
    qsort(runs, steps, sizeof *runs, compare_runs);
    int32_t count = 0, end = 0;
    for (rc_rows *run = runs; run < runs + steps; run++) {
        int32_t first = MAX(run->first, end);
        end = MAX(run->first + run->count, end);
        *run = (rc_rows){NULL, first, end - first};
        count += run->count;
    }
    int32_t *list = rc_staging_take_back(staging, (size_t)count * sizeof *list), *next = list;
    for (const rc_rows *run = runs; run < runs + steps; run++)
        for (int32_t i = 0; i < run->count; i++)
            *next++ = run->first + i;
    return (rc_rows){list, 0, count};
}

/* A mean weighs its rows by their stamps, so those go to the device with its spans. */
static void stage_stamps(rc_staging *staging, const rc_stream *stream, rc_rows rows,
                         const rc_pick *picks, rc_row_span *spans, size_t steps) {
    if (stream->interp != RC_INTERP_MEAN || !stream->timeline.clock.stamps)
        return;
    double *stamps = rc_staging_take_back(staging, (size_t)rows.count * sizeof *stamps);
    for (int32_t i = 0; i < rows.count; i++)
        stamps[i] = stream->timeline.clock.stamps[rows.list[i]];
    for (size_t i = 0; i < steps; i++)
        spans[i].stamps = rc_staging_on_device(staging, stamps + position_of(rows, picks[i].row));
}

/* `track` still has the host's clock. Rows that a step reads stay neighbours as they are staged,
 * as the kernel expects. */
static bool pick_on_host(rc_planner *planner, int32_t episode_index, int32_t anchor,
                         const rc_output *output, int32_t part, rc_track *track, rc_error *error) {
    static const int32_t at_anchor[] = {0};
    rc_staging *staging = planner->staging;
    const rc_episode *episode = &planner->index->episodes[episode_index];
    const rc_clock *anchors = &episode->anchors.clock;
    int32_t stream_index = planner->schema->part_streams[part];
    const rc_stream *stream = &episode->streams[stream_index];
    bool base = is_base(output, part);
    const int32_t *steps = base ? at_anchor : planner->schema->recipe.steps + output->first_step;
    size_t count = steps_of(output, part);
    rc_pick *picks = rc_staging_take_back(staging, count * sizeof *picks);
    for (size_t i = 0; i < count; i++)
        picks[i] = rc_stream_mark_padding(
            stream, rc_pick_at(track, rc_target_of(anchors, anchor, steps[i], output->hz)));
    track->picks = rc_staging_on_device(staging, picks);
    track->clock.stamps = NULL;
    rc_rows rows = {0};
    if (has_spans(output, stream)) {
        rc_row_span *spans = rc_staging_take_back(staging, count * sizeof *spans);
        for (size_t i = 0; i < count; i++)
            spans[i] =
                rc_stream_span(stream, rc_tick_of(anchors, anchor, steps[i], output->hz), picks[i]);
        track->spans = rc_staging_on_device(staging, spans);
        rows = list_span_rows(staging, picks, spans, count);
        stage_stamps(staging, stream, rows, picks, spans, count);
    }
    if (track->rows)
        return true;
    planner->staged_rows += count;
    rows = rows.list ? rows : list_picked_rows(staging, picks, count);
    for (size_t i = 0; i < count; i++)
        picks[i].row = position_of(rows, picks[i].row);
    return rc_residency_stage(planner->residency, staging, episode_index, stream_index, rows,
                              &track->rows, error);
}

static bool write_tracks(rc_planner *planner, int32_t episode_index, int32_t anchor,
                         bool *from_files, rc_error *error) {
    const rc_episode *episode = &planner->index->episodes[episode_index];
    const rc_recipe *recipe = &planner->schema->recipe;
    const rc_residency *residency = planner->residency;
    rc_track *tracks =
        rc_staging_take_back(planner->staging, (size_t)recipe->part_count * sizeof *tracks);
    known_episode *known = &planner->known[episode_index];
    *known = (known_episode){.tracks = rc_staging_on_device(planner->staging, tracks)};
    if (episode->anchors.clock.stamps)
        known->anchor_stamps =
            rc_residency_find(residency, episode_index, episode->anchor_stream, RC_CONTENT_STAMPS);
    bool has_anchors = known->anchor_stamps || !episode->anchors.clock.stamps;
    bool shareable = true;

    for (const rc_output *o = recipe->outputs; o < recipe->outputs + recipe->output_count; o++) {
        for (int32_t part = o->first_part; part < end_of_parts(o); part++) {
            int32_t stream_index = planner->schema->part_streams[part];
            const rc_stream *stream = &episode->streams[stream_index];
            const double *stamps =
                rc_residency_find(residency, episode_index, stream_index, RC_CONTENT_STAMPS);
            rc_track *track = &tracks[part];
            *track = o->staged ? rc_staged_track(stream) : rc_stream_track(stream);
            track->rows =
                rc_residency_find(residency, episode_index, stream_index, RC_CONTENT_ROWS);
            /* Bools are delivered as uint8 by copying them. */
            track->dtype = (uint8_t)(o->dtype == RC_UINT8 ? RC_UINT8 : stream->view.row.dtype);
            track->program = episode->item;
            if (track->rows && has_anchors && (stamps || !track->clock.stamps) &&
                !stream->is_padded) {
                track->clock.stamps = stamps;
                continue;
            }
            shareable = false;
            *from_files |= !track->rows;
            if (!pick_on_host(planner, episode_index, anchor, o, part, track, error))
                return false;
        }
    }
    known->plan_number = shareable ? planner->plan_number : 0;
    return true;
}

bool rc_planner_add(rc_planner *planner, int32_t episode, int32_t anchor, char *slot,
                    int32_t position, bool *from_files, rc_error *error) {
    const known_episode *known = &planner->known[episode];
    if (known->plan_number != planner->plan_number &&
        !write_tracks(planner, episode, anchor, from_files, error))
        return false;
    const rc_episode *source = &planner->index->episodes[episode];
    const rc_clock *clock = &source->anchors.clock;
    rc_sample *sample = (rc_sample *)planner->staging->host + planner->sample_count++;
    *sample = (rc_sample){
        .slot = slot,
        .tracks = known->tracks,
        .anchors = {known->anchor_stamps, clock->start, clock->rate, clock->count},
        .anchor = anchor,
        .batch_index = position,
        .episode_index = episode,
        .frame_index = rc_episode_frame(source, anchor),
        .timestamp =
            clock->stamps ? clock->stamps[anchor] - clock->stamps[0] : anchor / clock->rate,
    };
    return true;
}

bool rc_planner_finish(rc_planner *planner, rc_plan *plan, rc_error *error) {
    rc_staging *staging = planner->staging;
    *plan = (rc_plan){rc_staging_on_device(staging, staging->host), (int32_t)planner->sample_count};
    staging->front = planner->sample_count * sizeof(rc_sample); /* the rest is not the host's */
    rc_meter_add(staging->engine->meter, RC_COUNT_STAGED_ROWS, planner->staged_rows);
    rc_meter_add(staging->engine->meter, RC_COUNT_CACHED_ROWS,
                 (uint64_t)plan->sample_count * planner->sample_rows - planner->staged_rows);
    return rc_staging_upload(staging, error);
}
