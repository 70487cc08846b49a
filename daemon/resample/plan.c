#include "daemon/resample/plan.h"

#include "daemon/containers/layouts/conventions.h"
#include "daemon/resample/recognised.h"

#include <stdio.h>

static bool check_resolution(const rc_timed_episode *e, const rc_output_track *course,
                             rc_error *error) {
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
static bool add_restamps(const rc_timed_episode *e, const rc_array *array, rc_section *section,
                         rc_error *error) {
    rc_restamp *list = NULL;
    for (int32_t i = -section->course_count; i < e->timing.count; i++) {
        const rc_output_track *course =
            i < 0 ? &section->courses[section->course_count + i] : &e->courses[i];
        for (int is_nanos = 0;
             course->stamps && !course->is_next && !rc_output_track_is_flag(course) && is_nanos < 2;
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

static bool append_to(const rc_timed_episode *e, rc_series *series, rc_section section,
                      rc_error *error) {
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

static bool append(const rc_timed_episode *e, rc_series *series, rc_section section,
                   rc_error *error) {
    return append_to(e, series, section, error) &&
           (!series->marks || append_to(e, series->marks, section, error));
}

static rc_section whole_section(const rc_timed_episode *e, const rc_member *member) {
    const rc_treating *t = &e->planning->treatings[member - e->planning->roster->members];
    return (rc_section){.rows = e->courses[t->first].length,
                        .courses = &e->courses[t->first],
                        .course_count = t->end - t->first,
                        .origin = e->timing.origin};
}

/* What next_obs lacks before its first row is in obs. All of last_action but its first row is in
 * the actions. */
static bool add_stream(const rc_timed_episode *e, const rc_member *member, rc_series *series,
                       rc_error *error) {
    const rc_treating *t = &e->planning->treatings[member - e->planning->roster->members];
    rc_section own = whole_section(e, member);
    rc_section lent = t->partner ? whole_section(e, t->partner) : own;
    if (t->shift < 0 && own.rows > 1 && own.rows <= lent.rows + 1 &&
        rc_leaves_rows(own.courses->sampling)) {
        lent.rows = own.rows - 1;
        own.rows = 1;
        return append(e, series, own, error) && append(e, series, lent, error);
    }
    if (t->shift > 0 && t->partner && (own.first_tick = rc_output_track_lead(own.courses)) > 0) {
        lent.first_tick = 1;
        lent.rows = own.first_tick;
        own.rows -= lent.rows;
        if (!append(e, series, lent, error))
            return false;
    }
    return add_restamps(e, series->array, &own, error) && append(e, series, own, error);
}

static bool add_if_across(const rc_timed_episode *e, const rc_member *member, rc_series *series,
                          rc_error *error) {
    const rc_array *array = series->array;
    if (rc_role_of(member->entry->name) != RC_ROLE_ACROSS || array->fault || array->row.rank != 1 ||
        member->is_constant || e->timing.place->divider)
        return true;
    const rc_column_list *roster = e->planning->roster;
    rc_section frames = {0};
    for (const rc_member *m = roster->members; m < roster->members + roster->count; m++) {
        const rc_output_track *own = m->is_stream ? whole_section(e, m).courses : NULL,
                              *first = frames.courses;
        if (!own || !own->has_codec || m->entry->array.rows != array->row.elements)
            continue;
        /* Nothing says which of its rows is which camera's. */
        if (first && (own->stamps != first->stamps || own->spec.clock.hz != first->spec.clock.hz ||
                      own->spec.latency != first->spec.latency ||
                      own->stream.interp != first->stream.interp))
            return rc_array_fail(array, error,
                                 "cannot follow cameras that are taken in different ways; give "
                                 "them the same clock and latency");
        frames = whole_section(e, m);
    }
    series->is_across = frames.courses != NULL;
    return !series->is_across || append(e, series, frames, error);
}

/* A stream that is modelled on its partner leaves the doubts to that. */
static bool settle_course(const rc_timed_episode *e, rc_output_track *course, bool is_modelled,
                          int32_t number, rc_error *error) {
    const rc_planning *p = e->planning;
    if (course->is_counter) {
        course->first_count =
            rc_counter_start(&course->finding->counter, (rc_episode_number){p->file, number});
        return true;
    }
    rc_output_track *draft = &p->drafts[course - e->courses];
    if (rc_output_track_is_flag(course) && !rc_output_track_is_flag(draft) && !draft->was_listed) {
        draft->was_listed = true;
        return rc_recognised_add_flag(p, course, error);
    }
    return rc_output_track_is_flag(course) || is_modelled ||
           rc_stream_refuse_doubts(&course->spec, &course->stream.view, course->sampling,
                                   course->traits, p->stated.has_delta_actions, error);
}

static void hash_course(rc_identity *hash, const rc_output_track *course) {
    int64_t facts[] = {course->length,     course->stream.interp, course->keeps_first,
                       course->keeps_last, course->is_counter,    course->first_count};
    rc_identity_add(hash, facts, sizeof facts);
    rc_kinds_spec kinds = course->stream.kinds;
    for (const rc_kind_spec *k = kinds.entries; k && k < kinds.entries + kinds.count; k++) {
        int64_t kind[] = {k->columns.start, k->columns.stop, k->kind};
        rc_identity_add(hash, kind, sizeof kind);
    }
}

/* With the file, the settings and the rate, this decides every byte of the episode. */
static uint64_t hash_plan(const rc_timed_episode *e) {
    const rc_planning *p = e->planning;
    rc_identity hash = {0};
    for (size_t m = 0; m < p->roster->count; m++) {
        const rc_treating *t = &p->treatings[m];
        int64_t facts[] = {t->end - t->first, t->shift,
                           t->partner ? t->partner - p->roster->members : -1,
                           p->series[m].is_across, p->series[m].marks != NULL};
        rc_identity_add(&hash, facts, sizeof facts);
        for (int32_t i = t->first; i < t->end; i++)
            hash_course(&hash, &e->courses[i]);
    }
    return hash.low;
}

static void remark_on_times(const rc_timed_episode *e) {
    const rc_planning *p = e->planning;
    char text[1024];
    if (e->cut.status != RC_OK)
        rc_remarks_add_cut(&p->run->remarks, e->cut.message);
    if (rc_rates_differ(p->item->clock.hz, p->stated.hz)) {
        snprintf(text, sizeof text, "%s (%g Hz, read at %g)", p->tree.file->path, p->stated.hz,
                 p->item->clock.hz);
        rc_remarks_add(&p->run->remarks, RC_REMARK_RATE, text, 0);
    }
}

bool rc_plan_episode(rc_planning *p, const rc_location *place, int32_t number, rc_lengths *lengths,
                     rc_error *error) {
    const rc_column_list *roster = p->roster;
    rc_timed_episode e;
    bool ok = rc_plan_ticks(p, place, p->tree.arena, &e, error);
    for (size_t m = 0; ok && m < roster->count; m++) {
        const rc_treating *t = &p->treatings[m];
        for (int32_t i = t->first; ok && i < t->end; i++)
            ok = settle_course(&e, &e.courses[i], t->model != &roster->members[m], number, error);
    }
    for (size_t m = 0; ok && m < roster->count; m++)
        ok = (roster->members[m].is_stream ? add_stream : add_if_across)(&e, &roster->members[m],
                                                                         &p->series[m], error);
    if (!ok)
        return false;
    const rc_output_track *principal =
        roster->principal->is_stream ? whole_section(&e, roster->principal).courses : e.courses;
    *lengths = (rc_lengths){principal->stream.view.array.rows, principal->length,
                            rc_output_track_rate(principal), hash_plan(&e)};
    remark_on_times(&e);
    return true;
}
