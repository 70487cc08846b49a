/* Decides by which rule each column of a stream is resampled. */
#include "daemon/resample/plan.h"

#include "daemon/resample/flags.h"
#include "daemon/resample/passthrough.h"

#include <string.h>

typedef struct drafting {
    rc_planning *planning;
    const rc_member *member;
    const rc_treating *treating;
    const rc_array *array;
    int32_t count; /* of all members' drafts so far */
} drafting;

static bool make_draft(const drafting *d, const rc_stream_spec *spec, const rc_view *view,
                       const char *field, rc_output_track *course, rc_error *error) {
    const char *path = rc_tree_join(&d->planning->tree, d->member->entry->name, field ? field : "");
    if (!path)
        return rc_fail_memory(error);
    rc_stream *stream = &course->stream;
    *course = (rc_output_track){.spec = *spec, .stream = {.view = *view, .kinds = spec->kinds}};
    stream->interp = rc_stream_interp(spec, &view->row);
    /* Its view is to become that of the stored bytes. */
    if (view->codec)
        course->spec.interp = (int)stream->interp;
    rc_flag_by_name(course, path, d->planning->layout);
    course->is_next = d->treating->shift > 0 && !rc_output_track_is_flag(course);
    bool is_float = rc_dtype_is_float(view->row.dtype);
    bool is_mixed = stream->interp == RC_INTERP_LINEAR || stream->interp == RC_INTERP_MEAN;
    course->blends = is_mixed || rc_stream_has_increment(stream) ||
                     rc_stream_accrues(&course->spec, &view->row) ||
                     (is_float && stream->interp == RC_INTERP_NEAREST && spec->kinds.count);
    return is_float || !is_mixed ||
           rc_spec_fail(d->planning->run->conversion->spec, spec->line, error,
                        "%s: %s stays %s, which cannot hold the values of `interp: %s`",
                        d->array->file->path, view->array.path, rc_dtype_name(view->row.dtype),
                        rc_interp_names[stream->interp]);
}

static bool append(drafting *d, const rc_output_track *course, rc_error *error) {
    rc_planning *p = d->planning;
    if (!(p->drafts = rc_arena_grow(p->tree.arena, p->drafts, (size_t)d->count, sizeof *course)))
        return rc_fail_memory(error);
    p->drafts[d->count++] = *course;
    return true;
}

static bool add_draft(drafting *d, const rc_stream_spec *spec, const rc_view *view,
                      const char *field, rc_error *error) {
    rc_output_track course;
    return make_draft(d, spec, view, field, &course, error) && append(d, &course, error);
}

/* For the columns that no description covers: the clock of one that lies in the same rows. */
static rc_stream_spec plain_spec(const drafting *d) {
    const rc_column_list *roster = d->planning->roster;
    const rc_member *member = d->member, *model = d->treating->model;
    const rc_stream_spec *like = NULL;
    rc_doubts accept = d->planning->run->conversion->spec->accept;
    for (size_t i = roster->description_count; i-- > 0;) {
        if (roster->descriptions[i].member != model)
            continue;
        like = roster->descriptions[i].spec;
        accept |= like->accept;
        /* Who has said which columns are changes has said that the rest are none. */
        if (!like->source.field_count && !roster->descriptions[i].field &&
            !rc_stream_seems_change(like, true))
            accept |= rc_doubt_bit(RC_DOUBT_UNDECLARED_INCREMENT);
    }
    rc_stream_spec spec =
        rc_plain_stream(member->entry->name, like ? like->line : d->planning->item->line);
    spec.source.path = model->entry->name;
    spec.accept = accept;
    spec.clock = like           ? like->clock
                 : member->time ? (rc_clock_spec){member->time, 0}
                                : d->planning->item->clock;
    /* Stamps alone must not make the episode shorter than the streams that they time. */
    like = like || d->array->row.elements > 1 ? like : member->timed;
    if (like) {
        spec.latency = like->latency;
        spec.max_gap = like->max_gap;
        spec.latched = like->latched;
        spec.accept |= like->accept & rc_doubt_bit(RC_DOUBT_SHORT_STREAM);
    }
    for (size_t i = 0; i < roster->description_count; i++)
        spec.sort |= roster->descriptions[i].spec->sort &&
                     rc_same_time(roster->descriptions[i].spec->clock.time, spec.clock.time);
    return spec;
}

/* Fields of one float each are judged together, since four of them may be a quaternion. Any other
 * field that the table's first course would not take rightly gets a course of its own. */
static bool add_field(drafting *d, const rc_stream_spec *plain, const rc_field *field,
                      rc_names *floats, rc_error *error) {
    const rc_tree *tree = &d->planning->tree;
    rc_stream_spec spec = *plain;
    rc_view view = {.array = *d->array, .row = field->row};
    rc_output_track course;
    if (!(spec.name = spec.source.path = rc_tree_join(tree, plain->name, field->name)))
        return rc_fail_memory(error);
    if (!make_draft(d, &spec, &view, field->name, &course, error))
        return false;
    bool is_float = rc_dtype_is_float(field->row.dtype);
    if (rc_output_track_is_flag(&course) || rc_stream_accrues(&spec, &field->row) ||
        rc_stream_seems_change(&spec, d->planning->stated.has_delta_actions) ||
        (field->row.elements > 1 ? course.stream.interp != RC_INTERP_PREVIOUS
                                 : rc_names_counter(field->name) && !is_float))
        return rc_view_choose(tree, field->name, &spec.source, &course.stream.view, error) &&
               append(d, &course, error);
    return !is_float || rc_names_add(floats, field->name, tree->arena, error);
}

static bool add_table_drafts(drafting *d, const rc_stream_spec *plain, rc_error *error) {
    const rc_tree *tree = &d->planning->tree;
    rc_fields fields;
    if (!rc_array_fields(tree, d->array, &fields, error))
        return false;
    for (rc_dtype dtype = 0; dtype < RC_DTYPE_COUNT; dtype++) {
        rc_names floats = {0};
        rc_view view = {.array = *d->array};
        for (const rc_field *f = fields.list; f < fields.list + fields.count; f++)
            if (f->row.dtype == dtype && !add_field(d, plain, f, &floats, error))
                return false;
        rc_source_spec together = {.fields = floats.names, .field_count = floats.count};
        if (floats.count && !(rc_view_choose(tree, NULL, &together, &view, error) &&
                              add_draft(d, plain, &view, NULL, error)))
            return false;
    }
    return true;
}

static bool overlap(const rc_view *a, const rc_view *b) {
    for (int32_t i = 0; i < a->cell_count; i++)
        for (int32_t j = 0; j < b->cell_count; j++)
            if (a->cells[i].offset == b->cells[j].offset)
                return true;
    return !a->cells || !b->cells;
}

static bool same_kinds(const rc_output_track *a, const rc_output_track *b) {
    const rc_view *x = &a->stream.view, *y = &b->stream.view;
    rc_kinds_spec own = a->spec.kinds, other = b->spec.kinds;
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
    const rc_stream_spec *a = &x->spec, *b = &y->spec;
    return (a->clock.time ? rc_same_time(a->clock.time, b->clock.time)
                          : !b->clock.time && a->clock.hz == b->clock.hz) &&
           a->latency == b->latency && x->stream.interp == y->stream.interp &&
           a->max_gap == b->max_gap && a->latched == b->latched && a->tolerance == b->tolerance &&
           same_kinds(x, y);
}

/* Of descriptions that share columns the narrower counts, so it goes later. */
static bool settle_last(drafting *d, int32_t first, rc_error *error) {
    rc_output_track *drafts = d->planning->drafts;
    for (int32_t i = d->count - 1; i > first; i--) {
        rc_output_track own = drafts[i], *other = &drafts[i - 1];
        int64_t width = own.stream.view.row.elements, other_width = other->stream.view.row.elements;
        if (width == other_width && overlap(&own.stream.view, &other->stream.view) &&
            !agree(&own, other))
            return rc_spec_fail(
                d->planning->run->conversion->spec, own.spec.line, error,
                "'%s' and '%s' take the same columns of %s in different ways, but the "
                "new file has them once; keep one",
                other->spec.name, own.spec.name, d->array->path);
        if (width < other_width)
            break;
        drafts[i] = *other;
        *other = own;
    }
    return true;
}

static bool add_described(drafting *d, rc_error *error) {
    const rc_column_list *roster = d->planning->roster;
    const rc_member *model = d->treating->model;
    int32_t first = d->count;
    for (const rc_description *each = roster->descriptions;
         each < roster->descriptions + roster->description_count; each++) {
        rc_view view = {.array = *d->array};
        if (each->member == model &&
            !(rc_view_choose(&d->planning->tree, each->field, &each->spec->source, &view, error) &&
              add_draft(d, each->spec, &view, each->field, error) && settle_last(d, first, error)))
            return false;
    }
    return true;
}

/* A course of whole rows hides all before it, and if it only picks it is the first. */
static void drop_hidden(drafting *d, int32_t first, const rc_view *stored) {
    rc_output_track *drafts = d->planning->drafts;
    for (int32_t i = d->count - 1; i > first; i--) {
        const rc_view *view = &drafts[i].stream.view;
        if (view->cells)
            continue;
        int32_t to = first + drafts[i].blends;
        memmove(&drafts[to], &drafts[i], (size_t)(d->count - i) * sizeof *drafts);
        d->count -= i - to;
        drafts[first].stream.view = *stored;
        break;
    }
    for (int32_t i = d->count - 2; i > first; i--) {
        const rc_view *view = &drafts[i].stream.view;
        if (rc_output_track_is_covered(&drafts[i], drafts + d->count, 0,
                                       view->cells ? view->cell_count
                                                   : rc_row_last_axis(&view->row)))
            memmove(&drafts[i], &drafts[i + 1], (size_t)(--d->count - i) * sizeof *drafts);
    }
}

static bool add_member(drafting *d, rc_error *error) {
    const rc_tree *tree = &d->planning->tree;
    const rc_array *array = d->array;
    if (array->is_unreadable || array->rows == 0)
        return rc_array_fail(array, error, "%s", array->fault);
    rc_stream_spec plain = plain_spec(d), picking = plain;
    rc_view stored = {.array = *array, .row = array->row}, seen = stored;
    bool is_refused = !array->fault && array->holds != RC_HOLDS_TABLE &&
                      !rc_view_find_codec(tree->store, &seen, error);
    if (is_refused && error->status != RC_ERROR_DATA)
        return false;
    /* Pictures that cannot be decoded can still be carried over. */
    bool is_encoded = array->holds == RC_HOLDS_RAGGED || seen.codec || is_refused;
    picking.interp = is_encoded ? RC_INTERP_NEAREST : RC_INTERP_PREVIOUS;
    int32_t first = d->count;
    bool has_numbers = !array->fault && !is_encoded && array->holds == RC_HOLDS_NUMBERS;
    if (!add_draft(d, &picking, &stored, NULL, error) ||
        (has_numbers && !add_draft(d, &plain, &stored, NULL, error)) ||
        (array->holds == RC_HOLDS_TABLE && !array->fault && !add_table_drafts(d, &plain, error)) ||
        !add_described(d, error))
        return false;
    drop_hidden(d, first, &stored);
    d->planning->drafts[first].has_codec = seen.codec;
    return true;
}

/* Copied, it would no longer match the stream that it stands beside. */
static bool check_left_out(const rc_planning *p, const rc_member *member, rc_error *error) {
    const rc_array *array = &member->entry->array;
    if (member->is_marks)
        return true;
    for (size_t i = 0; !member->is_constant && i < p->roster->description_count; i++) {
        const rc_array *other = &p->roster->descriptions[i].member->entry->array;
        const rc_clock_spec *clock = &p->roster->descriptions[i].spec->clock;
        bool on_its_own = clock->time != p->item->clock.time || clock->hz != p->item->clock.hz;
        if (on_its_own && array->rows == other->rows && array->rows > 1)
            return rc_array_fail(array, error,
                                 "has as many rows as %s, but no clock; under `streams` give it "
                                 "one, or leave it as it is with --copy '%s'",
                                 other->path, member->entry->name);
    }
    return rc_passthrough_check(&p->tree, &p->roster->contents, member->entry, member,
                                p->roster->principal->entry->array.rows, error);
}

bool rc_plan_draft(rc_planning *p, rc_error *error) {
    const rc_column_list *roster = p->roster;
    p->drafts = NULL;
    p->treatings = rc_arena_array(p->tree.arena, roster->count, sizeof *p->treatings);
    p->series = rc_arena_array(p->tree.arena, rc_planning_series_count(p), sizeof *p->series);
    if (!p->treatings || !p->series)
        return rc_fail_memory(error);
    drafting d = {.planning = p};
    for (size_t i = 0; i < roster->count; i++) {
        rc_treating *treating = &p->treatings[i];
        d.member = &roster->members[i];
        d.treating = treating;
        p->series[i].array = d.array = &d.member->entry->array;
        if (d.member->is_stream)
            rc_plan_partner(p, d.member, treating);
        treating->first = d.count;
        if (!(d.member->is_stream ? add_member(&d, error) : check_left_out(p, d.member, error)))
            return false;
        treating->end = p->draft_count = d.count;
    }
    return true;
}
