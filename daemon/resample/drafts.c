/* Decides by which rule each column of a stream is resampled. */
#include "daemon/resample/plan.h"

#include "daemon/dataset/rules.h"
#include "daemon/dataset/timing.h"
#include "daemon/resample/leftovers.h"

#include <string.h>

typedef struct drafting {
    rc_planning *planning;
    const rc_member *member;
    const rc_array *array;
    int32_t count; /* of all members' drafts so far */
} drafting;

const rc_member *rc_plan_partner(const rc_roster *roster, const rc_member *member) {
    size_t at;
    if (rc_role_of(member->entry->name, &at) != RC_ROLE_NEXT)
        return NULL;
    const char *name = member->entry->name;
    const rc_member *partner = NULL;
    for (const rc_member *m = roster->members; m < roster->members + roster->count; m++)
        if (strncmp(m->entry->name, name, at) == 0 &&
            strcmp(m->entry->name + at, name + at + strlen(RC_NEXT_PREFIX)) == 0)
            partner = m;
    const rc_array *own = &member->entry->array, *other = partner ? &partner->entry->array : NULL;
    return other && partner->is_stream && own->holds == RC_HOLDS_NUMBERS && !own->fault &&
                   other->holds == own->holds && other->row.dtype == own->row.dtype &&
                   rc_row_same_shape(&own->row, &other->row)
               ? partner
               : NULL;
}

static rc_role role_of(const drafting *d, const char *field) {
    const rc_layout_spec *layout = d->planning->layout;
    const char *path = rc_tree_join(&d->planning->tree, d->member->entry->name, field ? field : "");
    rc_role marked = rc_layouts[layout->kind].marks == RC_MARKS_LAST_ROW    ? RC_ROLE_LAST
                     : rc_layouts[layout->kind].marks == RC_MARKS_FIRST_ROW ? RC_ROLE_FIRST
                                                                            : RC_ROLE_NONE;
    for (int i = 0; path && marked && i < RC_MAX_LAYOUT_PATHS && layout->paths[i]; i++)
        if (strcmp(layout->paths[i], path) == 0)
            return marked;
    rc_role role = path ? rc_role_of(path, NULL) : RC_ROLE_NONE;
    return role == RC_ROLE_ACROSS ? RC_ROLE_NONE : role;
}

static bool is_flag(rc_role role) {
    return role == RC_ROLE_FIRST || role == RC_ROLE_LAST;
}

static bool make_draft(const drafting *d, const rc_stream_spec *spec, const rc_view *view,
                       rc_role role, rc_course *course, rc_error *error) {
    *course = (rc_course){.spec = *spec, .stream.view = *view, .role = role};
    rc_interp interp = is_flag(role) ? RC_INTERP_PREVIOUS : rc_stream_interp(spec, &view->row);
    bool is_float = rc_dtype_is_float(view->row.dtype);
    course->spec.interp = interp;
    course->blends = is_float && (interp == RC_INTERP_LINEAR ||
                                  (interp == RC_INTERP_NEAREST && spec->kinds.count));
    return is_float || interp != RC_INTERP_LINEAR ||
           rc_spec_fail(d->planning->run->conversion->spec, spec->line, error,
                        "%s: %s stays %s, which cannot hold a linear interpolation",
                        d->array->file->path, view->array.path, rc_dtype_name(view->row.dtype));
}

static bool append(drafting *d, const rc_course *course, rc_error *error) {
    rc_planning *p = d->planning;
    if (!(p->drafts = rc_arena_grow(p->tree.arena, p->drafts, (size_t)d->count, sizeof *course)))
        return rc_fail_memory(error);
    p->drafts[d->count++] = *course;
    return true;
}

static bool add_draft(drafting *d, const rc_stream_spec *spec, const rc_view *view, rc_role role,
                      rc_error *error) {
    rc_course course;
    return make_draft(d, spec, view, role, &course, error) && append(d, &course, error);
}

/* Whose descriptions apply: next_obs/x is described by obs/x, unless it has words of its own. */
static const rc_member *model_of(const drafting *d) {
    const rc_roster *roster = d->planning->roster;
    const rc_member *partner = rc_plan_partner(roster, d->member);
    return partner && !d->member->is_described ? partner : d->member;
}

/* For the columns that no description covers: the clock of one that lies in the same rows. */
static rc_stream_spec plain_spec(const drafting *d) {
    const rc_roster *roster = d->planning->roster;
    const rc_member *member = d->member, *model = model_of(d);
    const rc_stream_spec *like = NULL;
    for (size_t i = roster->description_count; i-- > 0;)
        like = roster->descriptions[i].member == model ? roster->descriptions[i].spec : like;
    rc_stream_spec spec =
        rc_plain_stream(member->entry->name, like ? like->line : d->planning->item->line);
    spec.clock = like           ? like->clock
                 : member->time ? (rc_clock_spec){member->time, 0}
                                : d->planning->item->clock;
    /* Stamps alone must not make the episode shorter than the streams that they time. */
    like = like || d->array->row.elements > 1 ? like : member->timed;
    spec.latency = like ? like->latency : 0;
    for (size_t i = 0; i < roster->description_count; i++)
        spec.sort |= roster->descriptions[i].spec->sort &&
                     rc_same_time(roster->descriptions[i].spec->clock.time, spec.clock.time);
    return spec;
}

static bool add_table_drafts(drafting *d, const rc_stream_spec *plain, rc_error *error) {
    const rc_tree *tree = &d->planning->tree;
    rc_fields fields;
    if (!rc_array_fields(tree, d->array, &fields, error))
        return false;
    for (rc_dtype dtype = 0; dtype < RC_DTYPE_COUNT; dtype++) {
        rc_names floats = {0};
        rc_view view = {.array = *d->array};
        for (const rc_field *f = fields.list; f < fields.list + fields.count; f++) {
            rc_role role = f->row.dtype == dtype ? role_of(d, f->name) : RC_ROLE_NONE;
            if (is_flag(role) ? !rc_view_choose(tree, f->name, &plain->source, &view, error) ||
                                    !add_draft(d, plain, &view, role, error)
                              : f->row.dtype == dtype && rc_dtype_is_float(dtype) &&
                                    !rc_names_add(&floats, f->name, tree->arena, error))
                return false;
        }
        rc_source_spec together = {.fields = floats.names, .field_count = floats.count};
        if (floats.count && !(rc_view_choose(tree, NULL, &together, &view, error) &&
                              add_draft(d, plain, &view, role_of(d, NULL), error)))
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

static bool same_kinds(const rc_course *a, const rc_course *b) {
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

static bool agree(const rc_course *x, const rc_course *y) {
    const rc_stream_spec *a = &x->spec, *b = &y->spec;
    return (a->clock.time ? rc_same_time(a->clock.time, b->clock.time)
                          : !b->clock.time && a->clock.hz == b->clock.hz) &&
           a->latency == b->latency && a->interp == b->interp && a->max_gap == b->max_gap &&
           a->tolerance == b->tolerance && same_kinds(x, y);
}

/* Of descriptions that share columns the narrower counts, so it goes later. */
static bool settle_last(drafting *d, int32_t first, rc_error *error) {
    rc_course *drafts = d->planning->drafts;
    for (int32_t i = d->count - 1; i > first; i--) {
        rc_course own = drafts[i], *other = &drafts[i - 1];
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
    const rc_roster *roster = d->planning->roster;
    const rc_member *model = model_of(d);
    int32_t first = d->count;
    for (const rc_description *each = roster->descriptions;
         each < roster->descriptions + roster->description_count; each++) {
        rc_view view = {.array = *d->array};
        if (each->member == model &&
            !(rc_view_choose(&d->planning->tree, each->field, &each->spec->source, &view, error) &&
              add_draft(d, each->spec, &view, role_of(d, each->field), error) &&
              settle_last(d, first, error)))
            return false;
    }
    return true;
}

/* Depth, grey frames and points stay in step with the colour frames, and are never blended. */
static bool is_picture(const char *name, const rc_row_type *row) {
    enum { LEAST_SIDE = 32 };
    bool is_plane = row->rank == 2 || (row->rank == 3 && row->shape[2] <= 4);
    bool is_named = strcasestr(name, "depth") || strcasestr(name, "cloud");
    return rc_row_is_image(row) ||
           (is_plane && (is_named || (row->shape[0] >= LEAST_SIDE && row->shape[1] >= LEAST_SIDE)));
}

/* A course of whole rows hides all before it, and if it only picks it is the first. */
static void drop_hidden(drafting *d, int32_t first, const rc_view *stored) {
    rc_course *drafts = d->planning->drafts;
    for (int32_t i = d->count - 1; i > first; i--) {
        if (drafts[i].stream.view.cells)
            continue;
        int32_t to = first + drafts[i].blends;
        memmove(&drafts[to], &drafts[i], (size_t)(d->count - i) * sizeof *drafts);
        d->count -= i - to;
        drafts[first].stream.view = *stored;
        return;
    }
}

static bool add_member(drafting *d, rc_error *error) {
    const rc_tree *tree = &d->planning->tree;
    const rc_array *array = d->array;
    if (array->is_unreadable || array->rows == 0)
        return rc_array_fail(array, error, "%s", array->fault);
    rc_stream_spec plain = plain_spec(d), picking = plain;
    rc_view stored = {.array = *array, .row = array->row}, seen = stored;
    if (!array->fault && array->holds != RC_HOLDS_TABLE &&
        !rc_view_find_jpegs(tree->store, &seen, error) && error->status != RC_ERROR_DATA)
        return false;
    /* Pictures that cannot be decoded can still be carried over. */
    bool is_image =
        array->holds == RC_HOLDS_RAGGED || seen.is_jpeg ||
        (array->holds == RC_HOLDS_NUMBERS && is_picture(d->member->entry->name, &array->row));
    picking.interp = is_image ? RC_INTERP_NEAREST : RC_INTERP_PREVIOUS;
    rc_role role = role_of(d, NULL);
    int32_t first = d->count;
    bool has_floats = !array->fault && !is_image && array->holds == RC_HOLDS_NUMBERS &&
                      rc_dtype_is_float(array->row.dtype);
    if (!add_draft(d, &picking, &stored, role, error) ||
        (has_floats && !add_draft(d, &plain, &stored, role, error)) ||
        (array->holds == RC_HOLDS_TABLE && !array->fault && !add_table_drafts(d, &plain, error)))
        return false;
    if (!add_described(d, error))
        return false;
    drop_hidden(d, first, &stored);
    d->planning->drafts[first].is_jpeg = seen.is_jpeg;
    rc_warn_of_rotations(d->planning->run, d->member->entry->name, d->planning->drafts + first,
                         d->count - first);
    return true;
}

/* Copied, it would no longer match the stream that it stands beside. */
static bool check_left_out(const rc_planning *p, const rc_member *member, rc_error *error) {
    const rc_array *array = &member->entry->array;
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
    return rc_leftover_check(&p->tree, &p->roster->contents, member->entry, member,
                             p->roster->principal->entry->array.rows, error);
}

bool rc_plan_draft(rc_planning *p, rc_error *error) {
    const rc_roster *roster = p->roster;
    p->drafts = NULL;
    p->first_draft = rc_arena_array(p->tree.arena, roster->count + 1, sizeof *p->first_draft);
    p->series = rc_arena_array(p->tree.arena, roster->count, sizeof *p->series);
    if (!p->first_draft || !p->series)
        return rc_fail_memory(error);
    drafting d = {.planning = p};
    for (size_t i = 0; i < roster->count; i++) {
        d.member = &roster->members[i];
        p->series[i].array = d.array = &d.member->entry->array;
        if (!(d.member->is_stream ? add_member(&d, error) : check_left_out(p, d.member, error)))
            return false;
        p->first_draft[i + 1] = d.count;
    }
    return true;
}
