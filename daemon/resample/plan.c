#include "daemon/resample/plan.h"

#include "daemon/dataset/timing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* One episode's courses, in the order of the drafts. */
typedef struct episode {
    rc_planning *planning;
    rc_timing timing;
    rc_course *courses;
} episode;

static bool check_clock(const episode *e, const rc_course *course, rc_error *error) {
    const rc_array *array = &course->stream.view.array;
    if (course->spec.clock.time || course->spec.clock.hz > 0 || e->timing.stated_hz > 0)
        return true;
    if (e->planning->roster->description_count == 0)
        return rc_fail(error, RC_ERROR_SPEC,
                       "%s states no rate; give the rate at which it was recorded with --from-hz, "
                       "or its timestamps with --time (in a spec: `hz` or `time`)",
                       array->file->path);
    return rc_fail(error, RC_ERROR_SPEC,
                   "%s: %s has no clock; give the spec `hz` or `time`, or under `streams` give "
                   "this one either, or leave it as it is with --copy",
                   array->file->path, array->path);
}

static bool has_one_nan_row(const episode *e, const rc_view *view, bool *has, rc_error *error) {
    int32_t rows = view->array.rows;
    bool ok = view->array.fault || rc_view_count_rows(e->timing.lasting.store, view, &rows, error);
    *has = rows > 0 && rows == view->array.rows - 1;
    return ok;
}

/* Whatever its name, a number that is 0 until the last row tells how the episode ended. */
static bool marks_the_end(const episode *e, const rc_view *view, bool *marks, rc_error *error) {
    rc_view part = *view;
    long double values[256];
    *marks = !view->array.fault && view->array.holds == RC_HOLDS_NUMBERS &&
             view->row.elements == 1 && view->array.rows > 2;
    for (int32_t end = view->array.rows, most = 2; *marks && end > 0;
         end -= part.array.rows, most = 256) {
        part.array.rows = end < most ? end : most;
        part.array.first_row = view->array.first_row + end - part.array.rows;
        if (!rc_view_read_column(e->timing.lasting.store, &part, values, error))
            return false;
        for (int32_t i = 0; i < part.array.rows; i++)
            *marks &= end - part.array.rows + i == view->array.rows - 1 ? fabsl(values[i]) > 0
                                                                        : values[i] == 0;
    }
    return true;
}

/* Actions may be padded to T+1 rows by one of NaN, and so may streams as long as they are. */
static bool find_padded_rows(const episode *e, int32_t *rows, rc_error *error) {
    const rc_entry *principal = e->planning->roster->principal->entry;
    rc_view view = {.array = principal->array, .row = principal->array.row};
    bool is_padded = false;
    bool ok = !rc_names_actions(principal->name) ||
              (rc_place_narrow(e->timing.place, &view.array, error) &&
               has_one_nan_row(e, &view, &is_padded, error));
    *rows = view.array.rows + !is_padded;
    return ok;
}

static bool open_member(episode *e, size_t member, int32_t padded_rows, rc_error *error) {
    const rc_planning *p = e->planning;
    bool is_described = p->roster->members[member].is_described || p->roster->members[member].time;
    bool ends_in_nan = false, is_flag = false;
    for (int32_t first = p->first_draft[member], i = first; i < p->first_draft[member + 1]; i++) {
        rc_course *course = &e->courses[i];
        rc_view *view = &course->stream.view;
        *course = p->drafts[i];
        if (!rc_place_narrow(e->timing.place, &view->array, error) ||
            !check_clock(e, course, error) ||
            (i == first && view->array.rows == padded_rows &&
             !has_one_nan_row(e, view, &ends_in_nan, error)) ||
            (i == first && course->role == RC_ROLE_NONE && !is_described &&
             !marks_the_end(e, view, &is_flag, error)))
            return false;
        if (is_flag) {
            course->role = RC_ROLE_LAST;
            course->spec.interp = RC_INTERP_PREVIOUS;
        }
        course->ends_in_nan = ends_in_nan;
        view->array.busy = true;
        e->timing.drafts[i] =
            (rc_draft){&course->spec, &course->stream, view->array.rows - ends_in_nan, NULL, 0};
    }
    return true;
}

static bool check_units(const episode *e, rc_error *error) {
    for (const rc_draft *d = e->timing.drafts; d < e->timing.drafts + e->timing.count; d++)
        if (d->stamps && rc_stamps_lack_unit(d->stamps, d->spec->clock.time))
            return rc_fail(error, RC_ERROR_SPEC,
                           "%s: %s starts at %.4Lg, which can hardly be seconds; give its unit",
                           e->timing.lasting.file->path, d->stamps->source.array.path,
                           d->stamps->ticks[0]);
    return true;
}

/* Its rows beyond the shortest stream on its clock. */
static int32_t surplus(const episode *e, int32_t index) {
    const rc_draft *own = &e->timing.drafts[index];
    int32_t shortest = own->rows;
    for (const rc_draft *d = e->timing.drafts; d < e->timing.drafts + e->timing.count; d++)
        if (d->stamps == own->stamps && d->hz == own->hz && d->rows < shortest)
            shortest = d->rows;
    return own->stream->view.array.rows - shortest;
}

static bool set_ticks(episode *e, rc_error *error) {
    const rc_planning *p = e->planning;
    rc_clock ticks;
    if (!rc_timing_settle(&e->timing, error) || !check_units(e, error) ||
        !rc_timing_ticks(&e->timing, p->run->conversion->hz, &ticks, error))
        return false;
    int32_t most = 0;
    for (int32_t i = 0; e->timing.place->divider && i < e->timing.count; i++)
        most = surplus(e, i) > most ? surplus(e, i) : most;
    for (size_t m = 0; m < p->roster->count; m++) {
        for (int32_t first = p->first_draft[m], i = first; i < p->first_draft[m + 1]; i++) {
            rc_course *course = &e->courses[i];
            course->ticks = ticks;
            course->stamps = e->timing.drafts[i].stamps;
            course->length = ticks.count + (e->timing.place->divider ? most : surplus(e, first));
            if (course->role == RC_ROLE_NEXT && !rc_course_advance(course, p->tree.arena, error))
                return false;
        }
    }
    return true;
}

static bool check_resolution(const episode *e, const rc_course *course, rc_error *error) {
    const rc_stamps *stamps = course->stamps;
    double start = course->ticks.start, hz = course->ticks.rate;
    long double step =
        rc_stamps_resolution(
            stamps, rc_stamps_ticks_at(stamps, e->timing.origin, start),
            rc_stamps_ticks_at(stamps, e->timing.origin, start + course->length / hz)) /
        (long double)stamps->per_second;
    return step * hz <= 1 + 1e-9 ||
           rc_array_fail(&stamps->source.array, error,
                         "resolves only %.3Lg s, so it cannot hold the stamps of %g Hz", step, hz);
}

/* Each clock once, by the dataset's own course where that is on it. */
static bool add_restamps(const episode *e, const rc_array *array, rc_section *section,
                         rc_error *error) {
    rc_restamp *list = NULL;
    for (int32_t i = -section->course_count; i < e->timing.count; i++) {
        const rc_course *course =
            i < 0 ? &section->courses[section->course_count + i] : &e->courses[i];
        for (int is_nanos = 0; course->stamps && course->role == RC_ROLE_NONE && is_nanos < 2;
             is_nanos++) {
            const char *object =
                (is_nanos ? &course->stamps->nanos : &course->stamps->source)->array.object;
            bool is_new = object && strcmp(object, array->object) == 0;
            for (int32_t j = 0; j < section->restamp_count; j++)
                is_new &= list[j].course->stamps != course->stamps || list[j].is_nanos != is_nanos;
            if (!is_new)
                continue;
            if (!check_resolution(e, course, error))
                return false;
            if (!(list = rc_arena_grow(e->planning->tree.arena, list,
                                       (size_t)section->restamp_count, sizeof *list)))
                return rc_fail_memory(error);
            list[section->restamp_count++] = (rc_restamp){course, is_nanos};
        }
    }
    section->restamps = list;
    return true;
}

static bool append(const episode *e, rc_series *series, rc_section section, rc_error *error) {
    if (section.rows >= INT32_MAX - series->length)
        return rc_array_fail(series->array, error, "would have 2^31 or more rows");
    series->sections = rc_arena_grow(e->planning->tree.arena, series->sections,
                                     series->section_count, sizeof section);
    if (!series->sections)
        return rc_fail_memory(error);
    section.first_row = series->length;
    series->sections[series->section_count++] = section;
    series->length += section.rows;
    return true;
}

static rc_section whole_section(const episode *e, const rc_member *member) {
    const int32_t *first = &e->planning->first_draft[member - e->planning->roster->members];
    return (rc_section){.rows = e->courses[*first].length,
                        .courses = &e->courses[*first],
                        .course_count = first[1] - first[0],
                        .origin = e->timing.origin};
}

/* What next_obs lacks before its first row is in obs. */
static bool add_stream(const episode *e, const rc_member *member, rc_series *series,
                       rc_error *error) {
    rc_section own = whole_section(e, member);
    const rc_member *partner = rc_plan_partner(e->planning->roster, member);
    if (partner && (own.first_tick = rc_course_lead(own.courses)) > 0) {
        rc_section lead = whole_section(e, partner);
        lead.first_tick = 1;
        lead.rows = own.first_tick;
        own.rows -= lead.rows;
        if (!append(e, series, lead, error))
            return false;
    }
    return add_restamps(e, series->array, &own, error) && append(e, series, own, error);
}

static bool add_if_across(const episode *e, const rc_member *member, rc_series *series,
                          rc_error *error) {
    const rc_array *array = series->array;
    if (rc_role_of(member->entry->name, NULL) != RC_ROLE_ACROSS || array->fault ||
        array->row.rank != 1 || member->is_constant || e->timing.place->divider)
        return true;
    const rc_roster *roster = e->planning->roster;
    rc_section frames = {0};
    for (const rc_member *m = roster->members; m < roster->members + roster->count; m++) {
        const rc_course *own = m->is_stream ? whole_section(e, m).courses : NULL,
                        *first = frames.courses;
        if (!own || !own->is_jpeg || m->entry->array.rows != array->row.elements)
            continue;
        /* Nothing says which of its rows is which camera's. */
        if (first &&
            (own->stamps != first->stamps || own->spec.clock.hz != first->spec.clock.hz ||
             own->spec.latency != first->spec.latency || own->spec.interp != first->spec.interp))
            return rc_array_fail(array, error,
                                 "cannot follow cameras that are taken in different ways; give "
                                 "them the same clock and latency");
        frames = whole_section(e, m);
    }
    series->is_across = frames.courses != NULL;
    return !series->is_across || append(e, series, frames, error);
}

bool rc_plan_episode(rc_planning *p, const rc_place *place, rc_lengths *lengths, rc_error *error) {
    const rc_roster *roster = p->roster;
    int32_t count = p->first_draft[roster->count];
    if (count == 0)
        return rc_array_fail(&roster->principal->entry->array, error,
                             "is no stream, and nor is any dataset beside it");
    episode e = {
        .planning = p,
        .timing = {.spec = p->run->conversion->spec,
                   .place = place,
                   .lasting = p->tree,
                   .scratch = p->tree,
                   .stated_hz = p->stated_hz,
                   .drafts = rc_arena_array(p->tree.arena, (size_t)count, sizeof(rc_draft)),
                   .count = count},
        .courses = rc_arena_array(p->tree.arena, (size_t)count, sizeof(rc_course))};
    int32_t padded_rows = 0;
    bool ok = e.timing.drafts && e.courses ? find_padded_rows(&e, &padded_rows, error)
                                           : rc_fail_memory(error);
    for (size_t m = 0; ok && m < roster->count; m++)
        ok = open_member(&e, m, padded_rows, error);
    ok = ok && set_ticks(&e, error);
    for (size_t m = 0; ok && m < roster->count; m++)
        ok = (roster->members[m].is_stream ? add_stream : add_if_across)(&e, &roster->members[m],
                                                                         &p->series[m], error);
    if (!ok)
        return false;
    const rc_course *principal =
        roster->principal->is_stream ? whole_section(&e, roster->principal).courses : e.courses;
    *lengths = (rc_lengths){principal->stream.view.array.rows, principal->length,
                            rc_course_rate(principal)};
    rc_warn_of_rate(p->run, p->tree.file, p->item->clock.hz, p->stated_hz);
    rc_warn_of_times(p->run, e.courses, count);
    return true;
}
