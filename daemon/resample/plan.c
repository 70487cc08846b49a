#include "daemon/resample/plan.h"

#include "daemon/containers/layouts/conventions.h"
#include "daemon/resample/recognised.h"
#include "daemon/resample/timed_episode.h"
#include "daemon/transforms/build.h"

#include <stdio.h>

const rc_row_segment *rc_output_segment(const rc_output_dataset *output, int32_t row) {
    const rc_row_segment *segment = output->segments;
    for (size_t span = output->segment_count; span > 1; span -= span / 2)
        segment += segment[span / 2].first_row <= row ? span / 2 : 0;
    return segment;
}

static bool has_padding(const rc_column_rules *rules, const rc_input_dataset *dataset) {
    const rc_dataset_scan *scan =
        dataset ? rc_scan_result_find(rules->source->scanned, dataset->entry->name) : NULL;
    return scan && scan->has_padding;
}

static bool add_mask(rc_output_plan *plan, size_t index, const rc_location *location,
                     rc_error *error) {
    const rc_column_rules *rules = &plan->rules;
    const rc_dataset_list *datasets = &rules->datasets;
    const rc_input_dataset *dataset = &datasets->list[index];
    rc_output_dataset *own = &plan->outputs[index];
    if (dataset->mask) {
        own->mask = &plan->outputs[dataset->mask - datasets->list];
        own->mask->is_mask = true;
        return true;
    }
    const rc_output_track *last = &rules->templates[dataset->end_track - 1];
    if ((last->is_counter && !last->stream.view.cells) ||
        (!has_padding(rules, dataset) && !has_padding(rules, dataset->partner)))
        return true;
    const char *name =
        rc_arena_format(rules->tree.arena, "%s" RC_MASK_SUFFIX, dataset->entry->name);
    rc_array *array = rc_arena_array(rules->tree.arena, 1, sizeof *array);
    if (!name || !array)
        return rc_fail_memory(error);
    rc_job_note(rules->source->job, RC_SUMMARY_PADDING, name, 0);
    if (rc_dataset_list_find(datasets, name))
        return rc_array_fail(own->array, error,
                             "has gaps, but %s cannot mark them, since it is not one bool for each "
                             "row; rename that, or give the stream `max_gap: unlimited`",
                             name);
    *array = *own->array;
    if (!(array->path = array->object =
              rc_marks_path(location, own->array->object, rules->tree.arena)))
        return rc_fail_memory(error);
    own->mask = &plan->outputs[datasets->count + index];
    *own->mask = (rc_output_dataset){array, .is_mask = true, .is_new = true};
    return true;
}

bool rc_output_plan_begin(const rc_source_file *source, size_t index, rc_arena *arena,
                          rc_output_plan *plan, rc_error *error) {
    rc_column_rules *rules = &plan->rules;
    if (!rc_column_rules_make(source, index, arena, rules, error))
        return false;
    plan->output_count = 2 * rules->datasets.count;
    plan->outputs = rc_arena_array(arena, plan->output_count, sizeof *plan->outputs);
    bool ok = plan->outputs || rc_fail_memory(error);
    for (size_t d = 0; ok && d < rules->datasets.count; d++) {
        const rc_input_dataset *dataset = &rules->datasets.list[d];
        plan->outputs[d].array = &dataset->entry->array;
        ok = !dataset->is_stream || (rc_column_rules_refine(rules, dataset, error) &&
                                     rc_recognised_add_dataset(rules, dataset, error) &&
                                     add_mask(plan, d, &source->locations.list[index], error));
    }
    /* Declared kinds must suit their rows, even where nothing comes to be blended. */
    rc_program unused;
    for (const rc_output_track *t = rules->templates;
         ok && t < rules->templates + rules->track_count; t++)
        ok = !t->spec.kinds.count ||
             rc_kinds_program((rc_spec_context){source->job->spec, arena, error}, &t->spec,
                              &t->stream.view.row, &unused);
    return ok;
}

static bool check_resolution(const rc_timed_episode *e, const rc_output_track *track,
                             rc_error *error) {
    const rc_stamps *stamps = track->stamps;
    double start = track->ticks.start, hz = track->ticks.rate;
    long double step =
        rc_stamps_resolution(
            stamps, rc_stamps_ticks_at(stamps, e->timing.origin, start),
            rc_stamps_ticks_at(stamps, e->timing.origin, start + track->length / hz)) /
        (long double)stamps->per_second;
    return step * hz <= 1 + 1e-9 ||
           rc_array_fail(&stamps->source.array, error,
                         "resolves only %.3Lg s, so it cannot hold the stamps of %g Hz", step, hz);
}

/* Each clock once, by the dataset's own track where that is on it. */
static bool add_stamp_columns(const rc_timed_episode *e, const rc_array *array,
                              rc_row_segment *segment, rc_error *error) {
    rc_stamp_column *list = NULL;
    for (int32_t i = -segment->track_count; i < e->timing.count; i++) {
        const rc_output_track *track =
            i < 0 ? &segment->tracks[segment->track_count + i] : &e->tracks[i];
        for (int is_nanos = 0;
             track->stamps && !track->is_next && !rc_output_track_is_flag(track) && is_nanos < 2;
             is_nanos++) {
            const char *object =
                (is_nanos ? &track->stamps->nanos : &track->stamps->source)->array.object;
            bool is_new = object && strcmp(object, array->object) == 0;
            for (int32_t j = 0; j < segment->stamp_column_count; j++)
                is_new &= list[j].track->stamps != track->stamps || list[j].is_nanos != is_nanos;
            if (!is_new)
                continue;
            if (!check_resolution(e, track, error))
                return false;
            if (!(list = rc_arena_grow(e->rules->tree.arena, list,
                                       (size_t)segment->stamp_column_count, sizeof *list)))
                return rc_fail_memory(error);
            list[segment->stamp_column_count++] = (rc_stamp_column){track, is_nanos};
        }
    }
    segment->stamp_columns = list;
    return true;
}

static bool append_to(const rc_timed_episode *e, rc_output_dataset *output, rc_row_segment segment,
                      rc_error *error) {
    if (segment.rows >= INT32_MAX - output->length)
        return rc_array_fail(output->array, error, "would have 2^31 or more rows");
    output->segments = rc_arena_grow(e->rules->tree.arena, output->segments, output->segment_count,
                                     sizeof segment);
    if (!output->segments)
        return rc_fail_memory(error);
    segment.first_row = output->length;
    output->segments[output->segment_count++] = segment;
    output->length += segment.rows;
    return true;
}

static bool append(const rc_timed_episode *e, rc_output_dataset *output, rc_row_segment segment,
                   rc_error *error) {
    return append_to(e, output, segment, error) &&
           (!output->mask || append_to(e, output->mask, segment, error));
}

static rc_row_segment whole_segment(const rc_timed_episode *e, const rc_input_dataset *dataset) {
    return (rc_row_segment){.rows = e->tracks[dataset->first_track].length,
                            .tracks = &e->tracks[dataset->first_track],
                            .track_count = dataset->end_track - dataset->first_track,
                            .origin = e->timing.origin};
}

/* What next_obs lacks before its first row is in obs. All of last_action but its first row is in
 * the actions. */
static bool add_stream(const rc_timed_episode *e, const rc_input_dataset *dataset,
                       rc_output_dataset *output, rc_error *error) {
    rc_row_segment own = whole_segment(e, dataset);
    rc_row_segment lent = dataset->partner ? whole_segment(e, dataset->partner) : own;
    if (dataset->shift < 0 && own.rows > 1 && own.rows <= lent.rows + 1 &&
        rc_leaves_rows(own.tracks->sampling)) {
        lent.rows = own.rows - 1;
        own.rows = 1;
        return append(e, output, own, error) && append(e, output, lent, error);
    }
    if (dataset->shift > 0 && dataset->partner &&
        (own.first_tick = rc_output_track_lead(own.tracks)) > 0) {
        lent.first_tick = 1;
        lent.rows = own.first_tick;
        own.rows -= lent.rows;
        if (!append(e, output, lent, error))
            return false;
    }
    return add_stamp_columns(e, output->array, &own, error) && append(e, output, own, error);
}

static bool add_if_across(const rc_timed_episode *e, const rc_input_dataset *dataset,
                          rc_output_dataset *output, rc_error *error) {
    const rc_array *array = output->array;
    if (rc_role_of(dataset->entry->name) != RC_ROLE_ACROSS || array->fault ||
        array->row.rank != 1 || dataset->is_constant || e->timing.location->divider)
        return true;
    const rc_dataset_list *datasets = &e->rules->datasets;
    rc_row_segment frames = {0};
    for (const rc_input_dataset *d = datasets->list; d < datasets->list + datasets->count; d++) {
        const rc_output_track *own = d->is_stream ? whole_segment(e, d).tracks : NULL,
                              *first = frames.tracks;
        if (!own || !own->has_codec || d->entry->array.rows != array->row.elements)
            continue;
        /* Nothing says which of its rows is which camera's. */
        if (first && (own->stamps != first->stamps || own->spec.clock.hz != first->spec.clock.hz ||
                      own->spec.latency != first->spec.latency ||
                      own->stream.interp != first->stream.interp))
            return rc_array_fail(array, error,
                                 "cannot follow cameras that are taken in different ways; give "
                                 "them the same clock and latency");
        frames = whole_segment(e, d);
    }
    output->is_across = frames.tracks != NULL;
    return !output->is_across || append(e, output, frames, error);
}

/* A stream that is modelled on its partner leaves the doubts to that. */
static bool settle_track(const rc_timed_episode *e, rc_output_track *track, bool is_modelled,
                         int32_t number, rc_error *error) {
    const rc_column_rules *rules = e->rules;
    if (track->is_counter) {
        track->first_count = rc_counter_start(&track->scan->counter,
                                              (rc_episode_number){rules->source->number, number});
        return true;
    }
    rc_output_track *template = &rules->templates[track - e->tracks];
    if (rc_output_track_is_flag(track) && !rc_output_track_is_flag(template) &&
        !template->was_listed) {
        template->was_listed = true;
        return rc_recognised_add_flag(rules, track, error);
    }
    return rc_output_track_is_flag(track) || is_modelled ||
           rc_stream_refuse_doubts(&track->spec, &track->stream.view, track->sampling,
                                   track->traits, rules->metadata.has_delta_actions, error);
}

static void hash_track(rc_identity *hash, const rc_output_track *track) {
    int64_t facts[] = {track->length,     track->stream.interp, track->keeps_first,
                       track->keeps_last, track->is_counter,    track->first_count};
    rc_identity_add(hash, facts, sizeof facts);
    rc_kinds_spec kinds = track->stream.kinds;
    for (const rc_kind_spec *k = kinds.entries; k && k < kinds.entries + kinds.count; k++) {
        int64_t kind[] = {k->columns.start, k->columns.stop, k->kind};
        rc_identity_add(hash, kind, sizeof kind);
    }
}

/* With the file, the settings and the rate, this decides every byte of the episode. */
static uint64_t hash_plan(const rc_timed_episode *e, const rc_output_dataset *outputs) {
    const rc_column_rules *rules = e->rules;
    rc_identity hash = {0};
    for (size_t d = 0; d < rules->datasets.count; d++) {
        const rc_input_dataset *dataset = &rules->datasets.list[d];
        int64_t facts[] = {dataset->end_track - dataset->first_track, dataset->shift,
                           dataset->partner ? dataset->partner - rules->datasets.list : -1,
                           outputs[d].is_across, outputs[d].mask != NULL};
        rc_identity_add(&hash, facts, sizeof facts);
        for (int32_t i = dataset->first_track; i < dataset->end_track; i++)
            hash_track(&hash, &e->tracks[i]);
    }
    return hash.low;
}

static void note_clocks(const rc_timed_episode *e) {
    const rc_column_rules *rules = e->rules;
    char text[1024];
    if (e->cut.status != RC_OK)
        rc_job_note_cut(rules->source->job, e->cut.message);
    if (rc_rates_differ(rules->source->item->clock.hz, rules->metadata.hz)) {
        snprintf(text, sizeof text, "%s (%g Hz, read at %g)", rules->tree.file->path,
                 rules->metadata.hz, rules->source->item->clock.hz);
        rc_job_note(rules->source->job, RC_SUMMARY_RATE, text, 0);
    }
}

bool rc_output_plan_add(rc_output_plan *plan, size_t index, rc_error *error) {
    rc_column_rules *rules = &plan->rules;
    const rc_source_file *source = rules->source;
    const rc_dataset_list *datasets = &rules->datasets;
    rc_timed_episode e;
    bool ok =
        rc_timed_episode_open(rules, &source->locations.list[index], rules->tree.arena, &e, error);
    for (size_t d = 0; ok && d < datasets->count; d++) {
        const rc_input_dataset *dataset = &datasets->list[d];
        for (int32_t i = dataset->first_track; ok && i < dataset->end_track; i++)
            ok = settle_track(&e, &e.tracks[i], dataset->model != dataset, (int32_t)index, error);
    }
    for (size_t d = 0; ok && d < datasets->count; d++)
        ok = (datasets->list[d].is_stream ? add_stream : add_if_across)(&e, &datasets->list[d],
                                                                        &plan->outputs[d], error);
    if (!ok)
        return false;
    const rc_output_track *principal =
        datasets->principal->is_stream ? whole_segment(&e, datasets->principal).tracks : e.tracks;
    source->lengths[index] =
        (rc_lengths){principal->stream.view.array.rows, principal->length,
                     rc_output_track_rate(principal), hash_plan(&e, plan->outputs)};
    note_clocks(&e);
    return true;
}
