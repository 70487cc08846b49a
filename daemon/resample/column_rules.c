#include "daemon/resample/column_rules.h"

#include "daemon/containers/layouts/conventions.h"
#include "daemon/dataset/streams/timing.h"

#include <string.h>

typedef struct track_maker {
    rc_column_rules *rules;
    const rc_input_dataset *dataset;
    const rc_array *array;
    int32_t count; /* of all templates so far */
} track_maker;

typedef struct pairing {
    const rc_input_dataset *partner;
    int shift;
} pairing;

/* TorchRL's `next/reward` is what a step earns, and so no later value of anything. */
static pairing find_partner(const rc_column_rules *rules, const rc_input_dataset *dataset) {
    const rc_dataset_list *datasets = &rules->datasets;
    const char *name = dataset->entry->name;
    rc_stream_spec plain = rc_plain_stream(name, 0);
    bool may_lead = !rc_stream_accrues(&plain, &dataset->entry->array.row);
    if (may_lead && strcasestr(name, "next"))
        for (const rc_input_dataset *d = datasets->list; d < datasets->list + datasets->count; d++)
            if (d->is_stream && rc_names_next_of(name, d->entry->name))
                return (pairing){.partner = d, .shift = 1};
    const rc_dataset_scan *found = rc_scan_result_find(rules->source->scanned, name);
    bool may_move = found && !dataset->time && !dataset->declares_interp;
    const rc_input_dataset *partner =
        may_move && found->partner ? rc_dataset_list_find(datasets, found->partner) : NULL;
    if (partner && partner->is_stream && rc_datasets_are_alike(dataset, partner) &&
        (may_lead || found->shift < 0))
        return (pairing){.partner = partner, .shift = found->shift};
    bool is_carried = may_move && found->shift > 0 && !found->partner;
    return (pairing){.shift = may_lead && (is_carried || rc_role_of(name) == RC_ROLE_NEXT)};
}

static void choose_partner(const rc_column_rules *rules, rc_input_dataset *dataset) {
    rc_output_track named = {.spec.interp = -1, .stream.view.row = dataset->entry->array.row};
    rc_flag_by_name(&named, dataset->entry->name, &rules->source->layout);
    pairing own = rc_output_track_is_flag(&named) ? (pairing){0} : find_partner(rules, dataset);
    /* A partner that moves too has no rows to lend. */
    if (own.partner && (!rc_datasets_are_alike(dataset, own.partner) ||
                        find_partner(rules, own.partner).shift != 0))
        own = (pairing){.shift = own.shift > 0};
    dataset->partner = own.partner;
    dataset->shift = own.shift;
    dataset->model = own.partner && !dataset->is_described ? own.partner : dataset;
}

static bool has_offset(const rc_view *view, int64_t offset) {
    for (int32_t i = 0; i < view->cell_count; i++)
        if (view->cells[i].offset == offset)
            return true;
    return !view->cells;
}

/* Whether later tracks of its dataset write over all these columns of `track`. */
static bool is_covered(const rc_output_track *track, const rc_output_track *end, int64_t start,
                       int64_t stop) {
    const rc_view *view = &track->stream.view;
    for (int64_t column = start; column < stop; column++) {
        int64_t offset = view->cells ? view->cells[column % view->cell_count].offset
                                     : column % rc_row_last_axis(&view->row) *
                                           (int64_t)rc_dtype_size(view->row.dtype);
        const rc_output_track *later = track + 1;
        while (later < end && !has_offset(&later->stream.view, offset))
            later++;
        if (later == end)
            return false;
    }
    return true;
}

static bool make_track(const track_maker *m, const rc_stream_spec *spec, const rc_view *view,
                       const char *field, rc_output_track *track, rc_error *error) {
    const char *path = rc_tree_join(&m->rules->tree, m->dataset->entry->name, field ? field : "");
    if (!path)
        return rc_fail_memory(error);
    rc_stream *stream = &track->stream;
    *track = (rc_output_track){.spec = *spec, .stream = {.view = *view, .kinds = spec->kinds}};
    stream->interp = rc_stream_interp(spec, view);
    /* Its view is to become that of the stored bytes. */
    if (view->codec)
        track->spec.interp = (int)stream->interp;
    rc_flag_by_name(track, path, &m->rules->source->layout);
    track->is_next = m->dataset->shift > 0 && !rc_output_track_is_flag(track);
    bool is_float = rc_dtype_is_float(view->row.dtype);
    bool is_mixed = stream->interp == RC_INTERP_LINEAR || stream->interp == RC_INTERP_MEAN;
    track->blends = is_mixed || rc_stream_has_increment(stream) ||
                    rc_stream_accrues(&track->spec, &view->row) ||
                    (is_float && stream->interp == RC_INTERP_NEAREST && spec->kinds.count);
    return is_float || !is_mixed ||
           rc_spec_fail(m->rules->source->job->spec, spec->line, error,
                        "%s: %s stays %s, which cannot hold the values of `interp: %s`",
                        m->array->file->path, view->array.path, rc_dtype_name(view->row.dtype),
                        rc_interp_names[stream->interp]);
}

static bool append(track_maker *m, const rc_output_track *track, rc_error *error) {
    rc_column_rules *rules = m->rules;
    if (!(rules->templates =
              rc_arena_grow(rules->tree.arena, rules->templates, (size_t)m->count, sizeof *track)))
        return rc_fail_memory(error);
    rules->templates[m->count++] = *track;
    return true;
}

static bool add_track(track_maker *m, const rc_stream_spec *spec, const rc_view *view,
                      const char *field, rc_error *error) {
    rc_output_track track;
    return make_track(m, spec, view, field, &track, error) && append(m, &track, error);
}

/* For the columns that no description covers: the clock of one that lies in the same rows. */
static rc_stream_spec plain_spec(const track_maker *m) {
    const rc_dataset_list *datasets = &m->rules->datasets;
    const rc_input_dataset *dataset = m->dataset, *model = m->dataset->model;
    const rc_stream_spec *like = NULL;
    rc_doubts accept = m->rules->source->job->spec->accept;
    for (size_t i = datasets->description_count; i-- > 0;) {
        if (datasets->descriptions[i].dataset != model)
            continue;
        like = datasets->descriptions[i].spec;
        accept |= like->accept;
        /* Who has said which columns are changes has said that the rest are none. */
        if (!like->source.field_count && !datasets->descriptions[i].field &&
            !rc_stream_seems_change(like, true))
            accept |= rc_doubt_bit(RC_DOUBT_UNDECLARED_INCREMENT);
    }
    rc_stream_spec spec =
        rc_plain_stream(dataset->entry->name, like ? like->line : m->rules->source->item->line);
    spec.source.path = model->entry->name;
    spec.accept = accept;
    spec.clock = like            ? like->clock
                 : dataset->time ? (rc_clock_spec){dataset->time, 0}
                                 : m->rules->source->item->clock;
    /* Stamps alone must not make the episode shorter than the streams that they time. */
    like = like || m->array->row.elements > 1 ? like : dataset->timed;
    if (like) {
        spec.latency = like->latency;
        spec.max_gap = like->max_gap;
        spec.latched = like->latched;
        spec.accept |= like->accept & rc_doubt_bit(RC_DOUBT_SHORT_STREAM);
    }
    for (size_t i = 0; i < datasets->description_count; i++)
        spec.sort |= datasets->descriptions[i].spec->sort &&
                     rc_same_time(datasets->descriptions[i].spec->clock.time, spec.clock.time);
    return spec;
}

/* Fields of one float each are judged together, since four of them may be a quaternion. Any other
 * field that the table's first track would not take rightly gets a track of its own. */
static bool add_field(track_maker *m, const rc_stream_spec *plain, const rc_field *field,
                      rc_names *floats, rc_error *error) {
    const rc_tree *tree = &m->rules->tree;
    rc_stream_spec spec = *plain;
    rc_view view = {.array = *m->array, .row = field->row};
    rc_output_track track;
    if (!(spec.name = spec.source.path = rc_tree_join(tree, plain->name, field->name)))
        return rc_fail_memory(error);
    if (!make_track(m, &spec, &view, field->name, &track, error))
        return false;
    bool is_float = rc_dtype_is_float(field->row.dtype);
    if (rc_output_track_is_flag(&track) || rc_stream_accrues(&spec, &field->row) ||
        rc_stream_seems_change(&spec, m->rules->metadata.has_delta_actions) ||
        (field->row.elements > 1 ? track.stream.interp != RC_INTERP_PREVIOUS
                                 : rc_names_counter(field->name) && !is_float))
        return rc_view_choose(tree, field->name, &spec.source, &track.stream.view, error) &&
               append(m, &track, error);
    return !is_float || rc_names_add(floats, field->name, tree->arena, error);
}

static bool add_table_tracks(track_maker *m, const rc_stream_spec *plain, rc_error *error) {
    const rc_tree *tree = &m->rules->tree;
    rc_fields fields;
    if (!rc_array_fields(tree, m->array, &fields, error))
        return false;
    for (rc_dtype dtype = 0; dtype < RC_DTYPE_COUNT; dtype++) {
        rc_names floats = {0};
        rc_view view = {.array = *m->array};
        for (const rc_field *f = fields.list; f < fields.list + fields.count; f++)
            if (f->row.dtype == dtype && !add_field(m, plain, f, &floats, error))
                return false;
        rc_source_spec together = {.fields = floats.names, .field_count = floats.count};
        if (floats.count && !(rc_view_choose(tree, NULL, &together, &view, error) &&
                              add_track(m, plain, &view, NULL, error)))
            return false;
    }
    return true;
}

static bool overlap(const rc_view *a, const rc_view *m) {
    for (int32_t i = 0; i < a->cell_count; i++)
        if (has_offset(m, a->cells[i].offset))
            return true;
    return !a->cells;
}

static bool same_kinds(const rc_output_track *a, const rc_output_track *m) {
    const rc_view *x = &a->stream.view, *y = &m->stream.view;
    rc_kinds_spec own = a->spec.kinds, other = m->spec.kinds;
    if (own.count == 0 || other.count != own.count)
        return other.count == own.count;
    bool same = x->cell_count == y->cell_count;
    for (int32_t i = 0; same && i < x->cell_count; i++)
        same = x->cells[i].offset == y->cells[i].offset;
    for (size_t i = 0; same && i < own.count; i++) {
        int64_t ends[2][2] = {0}, width = rc_row_last_axis(&x->row);
        rc_column_range_resolve(own.entries[i].columns, width, &ends[0][0], &ends[0][1]);
        rc_column_range_resolve(other.entries[i].columns, width, &ends[1][0], &ends[1][1]);
        same = own.entries[i].kind == other.entries[i].kind && ends[0][0] == ends[1][0] &&
               ends[0][1] == ends[1][1];
    }
    return same;
}

static bool agree(const rc_output_track *x, const rc_output_track *y) {
    const rc_stream_spec *a = &x->spec, *m = &y->spec;
    return (a->clock.time ? rc_same_time(a->clock.time, m->clock.time)
                          : !m->clock.time && a->clock.hz == m->clock.hz) &&
           a->latency == m->latency && x->stream.interp == y->stream.interp &&
           a->max_gap == m->max_gap && a->latched == m->latched && a->tolerance == m->tolerance &&
           same_kinds(x, y);
}

/* Of descriptions that share columns the narrower counts, so it goes later. */
static bool sort_last(track_maker *m, int32_t first, rc_error *error) {
    rc_output_track *templates = m->rules->templates;
    for (int32_t i = m->count - 1; i > first; i--) {
        rc_output_track own = templates[i], *other = &templates[i - 1];
        int64_t width = own.stream.view.row.elements, other_width = other->stream.view.row.elements;
        if (width == other_width && overlap(&own.stream.view, &other->stream.view) &&
            !agree(&own, other))
            return rc_spec_fail(
                m->rules->source->job->spec, own.spec.line, error,
                "'%s' and '%s' take the same columns of %s in different ways, but the "
                "new file has them once; keep one",
                other->spec.name, own.spec.name, m->array->path);
        if (width < other_width)
            break;
        templates[i] = *other;
        *other = own;
    }
    return true;
}

static bool add_described(track_maker *m, rc_error *error) {
    const rc_dataset_list *datasets = &m->rules->datasets;
    const rc_input_dataset *model = m->dataset->model;
    int32_t first = m->count;
    for (const rc_description *each = datasets->descriptions;
         each < datasets->descriptions + datasets->description_count; each++) {
        rc_view view = {.array = *m->array};
        if (each->dataset == model &&
            !(rc_view_choose(&m->rules->tree, each->field, &each->spec->source, &view, error) &&
              add_track(m, each->spec, &view, each->field, error) && sort_last(m, first, error)))
            return false;
    }
    return true;
}

/* A track of whole rows hides all before it, and if it only picks it is the first. */
static void drop_hidden(track_maker *m, int32_t first, const rc_view *stored) {
    rc_output_track *templates = m->rules->templates;
    for (int32_t i = m->count - 1; i > first; i--) {
        const rc_view *view = &templates[i].stream.view;
        if (view->cells)
            continue;
        int32_t to = first + templates[i].blends;
        memmove(&templates[to], &templates[i], (size_t)(m->count - i) * sizeof *templates);
        m->count -= i - to;
        templates[first].stream.view = *stored;
        break;
    }
    for (int32_t i = m->count - 2; i > first; i--) {
        const rc_view *view = &templates[i].stream.view;
        if (is_covered(&templates[i], templates + m->count, 0,
                       view->cells ? view->cell_count : rc_row_last_axis(&view->row)))
            memmove(&templates[i], &templates[i + 1], (size_t)(--m->count - i) * sizeof *templates);
    }
}

static bool add_dataset(track_maker *m, rc_error *error) {
    const rc_tree *tree = &m->rules->tree;
    const rc_array *array = m->array;
    if (array->is_unreadable || array->rows == 0)
        return rc_array_fail(array, error, "%s", array->fault);
    rc_stream_spec plain = plain_spec(m), picking = plain;
    rc_view stored = {.array = *array, .row = array->row}, seen = stored;
    bool is_refused = !array->fault && array->holds != RC_HOLDS_TABLE &&
                      !rc_view_find_codec(tree->store, &seen, error);
    if (is_refused && error->status != RC_ERROR_DATA)
        return false;
    /* Pictures that cannot be decoded can still be carried over. */
    bool is_encoded = array->holds == RC_HOLDS_RAGGED || seen.codec || is_refused;
    picking.interp = is_encoded ? RC_INTERP_NEAREST : RC_INTERP_PREVIOUS;
    int32_t first = m->count;
    bool has_numbers = !array->fault && !is_encoded && array->holds == RC_HOLDS_NUMBERS;
    if (!add_track(m, &picking, &stored, NULL, error) ||
        (has_numbers && !add_track(m, &plain, &stored, NULL, error)) ||
        (array->holds == RC_HOLDS_TABLE && !array->fault && !add_table_tracks(m, &plain, error)) ||
        !add_described(m, error))
        return false;
    drop_hidden(m, first, &stored);
    m->rules->templates[first].has_codec = seen.codec;
    return true;
}

/* Copied, it would no longer match the stream that it stands beside. */
static bool check_left_out(const rc_column_rules *rules, const rc_input_dataset *dataset,
                           rc_error *error) {
    const rc_array *array = &dataset->entry->array;
    if (dataset->is_mask)
        return true;
    for (size_t i = 0; !dataset->is_constant && i < rules->datasets.description_count; i++) {
        const rc_array *other = &rules->datasets.descriptions[i].dataset->entry->array;
        const rc_clock_spec *clock = &rules->datasets.descriptions[i].spec->clock;
        bool on_its_own = clock->time != rules->source->item->clock.time ||
                          clock->hz != rules->source->item->clock.hz;
        if (on_its_own && array->rows == other->rows && array->rows > 1)
            return rc_array_fail(array, error,
                                 "has as many rows as %s, but no clock; under `streams` give it "
                                 "one, or leave it as it is with --copy '%s'",
                                 other->path, dataset->entry->name);
    }
    return rc_refuse_hidden_stream(&rules->tree, &rules->datasets.contents, dataset->entry, dataset,
                                   rules->datasets.principal->entry->array.rows, error);
}

bool rc_column_rules_make(const rc_source_file *source, size_t index, rc_arena *arena,
                          rc_column_rules *rules, rc_error *error) {
    *rules = (rc_column_rules){source, .tree = {source->tree.store, source->tree.file, arena}};
    rc_dataset_list *datasets = &rules->datasets;
    if (!rc_source_read_episode(source, index, arena, &rules->metadata, datasets, error))
        return false;
    for (rc_input_dataset *d = datasets->list; d < datasets->list + datasets->count; d++) {
        track_maker m = {rules, d, &d->entry->array, rules->track_count};
        if (d->is_stream)
            choose_partner(rules, d);
        d->first_track = m.count;
        if (!(d->is_stream ? add_dataset(&m, error) : check_left_out(rules, d, error)))
            return false;
        d->end_track = rules->track_count = m.count;
    }
    return true;
}

/* Columns that a later track describes are that track's concern. */
static bool take_traits(rc_output_track *track, const rc_output_track *end, rc_arena *arena,
                        rc_error *error) {
    rc_traits all = track->scan->traits;
    rc_trait *own = rc_arena_array(arena, all.count + 1, sizeof *own);
    if (!own)
        return rc_fail_memory(error);
    track->traits = (rc_traits){own, 0, all.cycles_per_row};
    for (const rc_trait *t = all.list; t && t < all.list + all.count; t++) {
        bool is_answered = is_covered(track, end, t->start, t->stop);
        for (int32_t i = t->start; t->certainty == RC_DOUBTFUL && i < t->stop; i++)
            is_answered |= is_covered(track, end, i, i + 1);
        if (!is_answered)
            own[track->traits.count++] = *t;
    }
    return true;
}

bool rc_column_rules_refine(rc_column_rules *rules, const rc_input_dataset *dataset,
                            rc_error *error) {
    const rc_dataset_scan *scan =
        rc_scan_result_find(rules->source->scanned, dataset->model->entry->name);
    for (int32_t i = dataset->first_track; i < dataset->end_track; i++) {
        rc_output_track *track = &rules->templates[i];
        const rc_row_type *row = &track->stream.view.row;
        if (!(track->scan = rc_dataset_scan_track(scan, i - dataset->first_track, row)))
            continue;
        rc_sampling sampling = track->scan->sampling;
        bool blends = sampling.between_rows || track->stream.interp == RC_INTERP_MEAN;
        track->is_counter = track->scan->counter.counts;
        if (track->is_counter || rc_output_track_is_flag(track) || !rc_leaves_rows(sampling))
            continue;
        if (!take_traits(track, rules->templates + dataset->end_track, rules->tree.arena, error) ||
            !rc_stream_kinds(&track->spec, row, blends ? track->traits : (rc_traits){0},
                             rules->tree.arena, &track->stream.kinds, error))
            return false;
    }
    return true;
}
