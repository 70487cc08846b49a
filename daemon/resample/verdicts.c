/* Applies what the values of all files have shown to the drafts of one episode. */
#include "daemon/resample/plan.h"

#include "daemon/containers/layouts/conventions.h"
#include "daemon/resample/flags.h"
#include "daemon/resample/recognised.h"

static bool are_alike(const rc_member *member, const rc_member *partner) {
    const rc_array *own = &member->entry->array, *other = &partner->entry->array;
    return own->holds == RC_HOLDS_NUMBERS && other->holds == own->holds && !own->fault &&
           !other->fault && other->row.dtype == own->row.dtype &&
           rc_row_same_shape(&own->row, &other->row);
}

static bool declares_interp(const rc_column_list *roster, const rc_member *member) {
    for (size_t i = 0; i < roster->description_count; i++)
        if (roster->descriptions[i].member == member && roster->descriptions[i].spec->interp >= 0)
            return true;
    return false;
}

/* TorchRL's `next/reward` is what a step earns, and so no later value of anything. */
static rc_treating find_partner(const rc_planning *p, const rc_member *member) {
    const rc_column_list *roster = p->roster;
    const char *name = member->entry->name;
    rc_stream_spec plain = rc_plain_stream(name, 0);
    bool may_lead = !rc_stream_accrues(&plain, &member->entry->array.row);
    if (may_lead && strcasestr(name, "next"))
        for (const rc_member *m = roster->members; m < roster->members + roster->count; m++)
            if (m->is_stream && rc_names_next_of(name, m->entry->name))
                return (rc_treating){.partner = m, .shift = 1};
    const rc_finding *found = rc_findings_find(p->findings, name);
    const rc_member *partner =
        found && found->partner ? rc_column_list_find(roster, found->partner) : NULL;
    if (partner && partner->is_stream && are_alike(member, partner) && !member->time &&
        !declares_interp(roster, member) && (may_lead || found->shift < 0))
        return (rc_treating){.partner = partner, .shift = found->shift};
    bool is_carried = found && found->shift > 0 && !found->partner && !member->time &&
                      !declares_interp(roster, member);
    return (rc_treating){.shift = may_lead && (is_carried || rc_role_of(name) == RC_ROLE_NEXT)};
}

void rc_plan_partner(const rc_planning *p, const rc_member *member, rc_treating *treating) {
    rc_output_track named = {.spec.interp = -1, .stream.view.row = member->entry->array.row};
    rc_flag_by_name(&named, member->entry->name, p->layout);
    *treating = rc_output_track_is_flag(&named) ? (rc_treating){0} : find_partner(p, member);
    const rc_member *partner = treating->partner;
    /* A partner that moves too has no rows to lend. */
    if (partner && (!are_alike(member, partner) || find_partner(p, partner).shift != 0))
        *treating = (rc_treating){.shift = treating->shift > 0};
    treating->model = treating->partner && !member->is_described ? partner : member;
}

static bool has_offset(const rc_view *view, int64_t offset) {
    for (int32_t i = 0; i < view->cell_count; i++)
        if (view->cells[i].offset == offset)
            return true;
    return !view->cells;
}

bool rc_output_track_is_covered(const rc_output_track *course, const rc_output_track *end,
                                int64_t start, int64_t stop) {
    const rc_view *view = &course->stream.view;
    for (int64_t column = start; column < stop; column++) {
        int64_t offset = view->cells ? view->cells[column % view->cell_count].offset
                                     : column % rc_row_last_axis(&view->row) *
                                           (int64_t)rc_dtype_size(view->row.dtype);
        const rc_output_track *later = course + 1;
        while (later < end && !has_offset(&later->stream.view, offset))
            later++;
        if (later == end)
            return false;
    }
    return true;
}

/* Columns that a later course describes are that course's concern. */
static bool take_traits(rc_output_track *course, const rc_output_track *end, rc_arena *arena,
                        rc_error *error) {
    rc_traits all = course->finding->traits;
    rc_trait *own = rc_arena_array(arena, all.count + 1, sizeof *own);
    if (!own)
        return rc_fail_memory(error);
    course->traits = (rc_traits){own, 0, all.cycles_per_row};
    for (const rc_trait *t = all.list; t && t < all.list + all.count; t++) {
        bool is_answered = rc_output_track_is_covered(course, end, t->start, t->stop);
        for (int32_t i = t->start; t->certainty == RC_DOUBTFUL && i < t->stop; i++)
            is_answered |= rc_output_track_is_covered(course, end, i, i + 1);
        if (!is_answered)
            own[course->traits.count++] = *t;
    }
    return true;
}

static bool apply_to_member(rc_planning *p, size_t member, rc_error *error) {
    const rc_treating *t = &p->treatings[member];
    const rc_finding *finding = rc_findings_find(p->findings, t->model->entry->name);
    for (int32_t i = t->first; i < t->end; i++) {
        rc_output_track *course = &p->drafts[i];
        const rc_row_type *row = &course->stream.view.row;
        if (!(course->finding = rc_finding_part(finding, i - t->first, row)))
            continue;
        rc_sampling sampling = course->finding->sampling;
        bool blends = sampling.between_rows || course->stream.interp == RC_INTERP_MEAN;
        course->is_counter = course->finding->counter.counts;
        if (course->is_counter || rc_output_track_is_flag(course) || !rc_leaves_rows(sampling))
            continue;
        if (!take_traits(course, p->drafts + t->end, p->tree.arena, error) ||
            !rc_stream_kinds(&course->spec, row, blends ? course->traits : (rc_traits){0},
                             p->tree.arena, &course->stream.kinds, error))
            return false;
    }
    return rc_recognised_add_member(p, member, error);
}

static bool has_padding(const rc_planning *p, const rc_member *member) {
    const rc_finding *finding = member ? rc_findings_find(p->findings, member->entry->name) : NULL;
    return finding && finding->has_padding;
}

static bool add_marks(rc_planning *p, size_t index, const rc_location *place, rc_error *error) {
    const rc_column_list *roster = p->roster;
    const rc_member *member = &roster->members[index];
    rc_series *own = &p->series[index];
    if (member->marks) {
        own->marks = &p->series[member->marks - roster->members];
        own->marks->is_marks = true;
        return true;
    }
    const rc_treating *t = &p->treatings[index];
    const rc_output_track *last = &p->drafts[t->end - 1];
    if ((last->is_counter && !last->stream.view.cells) ||
        (!has_padding(p, member) && !has_padding(p, t->partner)))
        return true;
    const char *name = rc_arena_format(p->tree.arena, "%s" RC_MASK_SUFFIX, member->entry->name);
    rc_array *array = rc_arena_array(p->tree.arena, 1, sizeof *array);
    if (!name || !array)
        return rc_fail_memory(error);
    rc_remarks_add(&p->run->remarks, RC_REMARK_PADDING, name, 0);
    if (rc_column_list_find(roster, name))
        return rc_array_fail(own->array, error,
                             "has gaps, but %s cannot mark them, since it is not one bool for each "
                             "row; rename that, or give the stream `max_gap: unlimited`",
                             name);
    *array = *own->array;
    if (!(array->path = array->object = rc_marks_path(place, own->array->object, p->tree.arena)))
        return rc_fail_memory(error);
    own->marks = &p->series[roster->count + index];
    *own->marks = (rc_series){array, .is_marks = true, .is_new = true};
    return true;
}

bool rc_plan_apply_findings(rc_planning *p, const rc_location *place, rc_error *error) {
    for (size_t m = 0; m < p->roster->count; m++)
        if (p->roster->members[m].is_stream &&
            !(apply_to_member(p, m, error) && add_marks(p, m, place, error)))
            return false;
    return true;
}
