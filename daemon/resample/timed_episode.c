#include "daemon/resample/timed_episode.h"

#include "daemon/containers/layouts/conventions.h"

#include <sys/param.h>

static bool check_clock(const rc_timed_episode *e, const rc_output_track *track, rc_error *error) {
    const rc_array *array = &track->stream.view.array;
    if (track->spec.clock.time || track->spec.clock.hz > 0 || e->timing.stated_hz > 0)
        return true;
    if (e->rules->datasets.description_count == 0)
        return rc_fail(error, RC_ERROR_SPEC,
                       "%s states no rate; give the rate at which it was recorded with --from-hz, "
                       "or its timestamps with --time (in a spec: `hz` or `time`)",
                       array->file->path);
    return rc_fail(error, RC_ERROR_SPEC,
                   "%s: %s has no clock; give the spec `hz` or `time`, or under `streams` give "
                   "this one either, or leave it as it is with --copy",
                   array->file->path, array->path);
}

/* Those before the trailing rows that are all NaN. */
static bool count_rows(const rc_timed_episode *e, const rc_view *view, int32_t *rows,
                       rc_error *error) {
    *rows = view->array.rows;
    return view->array.fault || rc_view_count_rows(e->timing.lasting.store, view, rows, error);
}

/* Actions may be padded to T+1 rows by one of NaN, and so may streams as long as they are. */
static bool find_padded_rows(const rc_timed_episode *e, int32_t *rows, rc_error *error) {
    const rc_entry *principal = e->rules->datasets.principal->entry;
    rc_view view = {.array = principal->array, .row = principal->array.row};
    int32_t real = 0;
    bool ok = !rc_names_actions(principal->name) ||
              (rc_location_narrow(e->timing.location, &view.array, error) &&
               count_rows(e, &view, &real, error));
    *rows = view.array.rows + !(real > 0 && real == view.array.rows - 1);
    return ok;
}

/* Other rows of NaN stay in the file as they are, so they cut nothing away. */
static bool open_dataset(rc_timed_episode *e, const rc_input_dataset *dataset, int32_t padded_rows,
                         rc_error *error) {
    bool ends_in_nan = false;
    for (int32_t i = dataset->first_track; i < dataset->end_track; i++) {
        rc_output_track *track = &e->tracks[i];
        rc_view *view = &track->stream.view;
        *track = e->rules->templates[i];
        if (!rc_location_narrow(e->timing.location, &view->array, error) ||
            !check_clock(e, track, error))
            return false;
        int32_t rows = view->array.rows, real = rows;
        if ((track->spec.latched || rc_stream_has_increment(&track->stream) ||
             (i == dataset->first_track && rows == padded_rows)) &&
            !count_rows(e, view, &real, error))
            return false;
        ends_in_nan |=
            i == dataset->first_track && rows == padded_rows && real > 0 && real == rows - 1;
        track->ends_in_nan = ends_in_nan;
        track->summed_rows = real;
        view->array.busy = true;
        rows = track->spec.latched && real > 0 ? real : rows - ends_in_nan;
        e->timing.streams[i] = (rc_timed_stream){&track->spec, &track->stream, rows, NULL, 0};
    }
    return true;
}

static bool check_units(const rc_timed_episode *e, rc_error *error) {
    for (const rc_timed_stream *d = e->timing.streams; d < e->timing.streams + e->timing.count; d++)
        if (d->stamps && rc_stamps_lack_unit(d->stamps, d->spec->clock.time))
            return rc_fail(error, RC_ERROR_SPEC,
                           "%s: %s starts at %.4Lg, which can hardly be seconds; give its unit",
                           e->timing.lasting.file->path, d->stamps->source.array.path,
                           d->stamps->ticks[0]);
    return true;
}

/* Of the shortest stream on its clock. */
static int32_t common_rows(const rc_timed_episode *e, int32_t index) {
    const rc_timed_stream *own = &e->timing.streams[index];
    int32_t shortest = INT32_MAX;
    for (int32_t i = 0; i < e->timing.count; i++) {
        int32_t rows = e->tracks[i].stream.view.array.rows - e->tracks[i].ends_in_nan;
        if (e->timing.streams[i].stamps == own->stamps && e->timing.streams[i].hz == own->hz &&
            rows < shortest)
            shortest = rows;
    }
    return shortest;
}

static int32_t surplus(const rc_output_track *track) {
    return track->stream.view.array.rows - track->common_rows;
}

static void set_lengths(rc_timed_episode *e, rc_clock ticks) {
    int32_t most = 0;
    for (int32_t i = 0; i < e->timing.count; i++) {
        rc_output_track *track = &e->tracks[i];
        track->ticks = ticks;
        track->stamps = e->timing.streams[i].stamps;
        track->sampling = rc_sampling_of(&track->stream, &ticks, 0, 1 / ticks.rate);
        track->common_rows = common_rows(e, i);
        most = MAX(most, surplus(track));
    }
    for (size_t d = 0; d < e->rules->datasets.count; d++) {
        const rc_input_dataset *dataset = &e->rules->datasets.list[d];
        for (int32_t i = dataset->first_track; i < dataset->end_track; i++)
            e->tracks[i].length =
                ticks.count +
                (e->timing.location->divider ? most : surplus(&e->tracks[dataset->first_track]));
    }
}

/* Only a dataset that is taken whole, and that nothing else explains. */
static bool find_flag(rc_timed_episode *e, const rc_input_dataset *dataset, rc_error *error) {
    rc_output_track *own = &e->tracks[dataset->end_track - 1];
    const rc_view *view = &own->stream.view;
    if (dataset->shift || dataset->time || view->cells || view->array.fault ||
        view->array.holds != RC_HOLDS_NUMBERS || own->spec.interp >= 0 || own->spec.kinds.count ||
        own->spec.latched || (own->scan && !own->scan->is_flag) || own->is_counter ||
        rc_stream_accrues(&own->spec, &view->row) ||
        (!rc_leaves_rows(own->sampling) && own->length == view->array.rows))
        return true;
    return rc_flag_by_values(own, e->timing.lasting.store, error) &&
           (!rc_output_track_is_flag(own) || rc_stream_find_gaps(&own->spec, &own->stream, error));
}

static bool finish_dataset(rc_timed_episode *e, const rc_input_dataset *dataset, rc_error *error) {
    if (!find_flag(e, dataset, error))
        return false;
    for (rc_output_track *t = e->tracks + dataset->first_track; t < e->tracks + dataset->end_track;
         t++)
        if ((dataset->mask &&
             !rc_stream_read_marks(&e->timing.lasting, e->timing.location, &t->stream, error)) ||
            (t->is_next && !rc_output_track_advance(t, e->timing.lasting.arena, error)))
            return false;
    return true;
}

bool rc_timed_episode_open(rc_column_rules *rules, const rc_location *location, rc_arena *arena,
                           rc_timed_episode *e, rc_error *error) {
    const rc_dataset_list *datasets = &rules->datasets;
    if (rules->track_count == 0)
        return rc_array_fail(&datasets->principal->entry->array, error,
                             "is no stream, and nor is any dataset beside it");
    rc_tree tree = {rules->tree.store, rules->tree.file, arena};
    size_t count = (size_t)rules->track_count;
    e->rules = rules;
    e->timing = (rc_timing){.spec = rules->source->job->spec,
                            .location = location,
                            .lasting = tree,
                            .scratch = tree,
                            .stated_hz = rules->metadata.hz,
                            .streams = rc_arena_array(arena, count, sizeof(rc_timed_stream)),
                            .count = rules->track_count,
                            .is_rewritten = true};
    e->tracks = rc_arena_array(arena, count, sizeof(rc_output_track));
    int32_t padded_rows = 0;
    rc_clock ticks;
    bool ok = e->timing.streams && e->tracks ? find_padded_rows(e, &padded_rows, error)
                                             : rc_fail_memory(error);
    for (size_t d = 0; ok && d < datasets->count; d++)
        ok = open_dataset(e, &datasets->list[d], padded_rows, error);
    if (!ok || !rc_timing_settle(&e->timing, error) || !check_units(e, error) ||
        !rc_timing_ticks(&e->timing, rules->source->job->hz, &ticks, error) ||
        !rc_timing_check_spans(&e->timing, NULL, &e->cut, error))
        return false;
    set_lengths(e, ticks);
    for (size_t d = 0; ok && d < datasets->count; d++)
        ok = !datasets->list[d].is_stream || finish_dataset(e, &datasets->list[d], error);
    return ok;
}
