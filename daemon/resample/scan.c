/* The pass over the values of one entry of `data`, before anything is written. It takes in the
 * files that are done too, so that a run that carries on judges as the first did. */
#include "daemon/resample/unit.h"

#include "daemon/containers/layouts/conventions.h"

#include <sys/param.h>

/* The shares do not depend on the threads, and so neither does a verdict. */
enum { FILES_AT_ONCE = 16, SHARES = 16 };

/* Wide rows are traced in the first episodes of the first files. */
enum { TRACED_EPISODES = 4, TRACED_FILES = 4 };

/* From this many rows on, the streams of one episode are worth a thread each. */
enum { LONG_EPISODE = 2048 };

typedef struct scan {
    rc_run *run;
    rc_entry_facts *entry;
    bool is_second; /* only for the evidence that the first pass did not know it needed */
    rc_layout_memory layouts;
    size_t files_seen;
} scan;

typedef struct file_scan {
    const scan *scan;
    rc_arena arena;
    rc_source_file source;
    uint64_t weight;
    bool is_traced;
    size_t share_count; /* 0 for a file that is bad */
    rc_findings found[SHARES];
} file_scan;

typedef struct episode_scan {
    const file_scan *file;
    rc_findings *found;
    rc_timed_episode timed;
    rc_episode_number number;
    const char *place;
} episode_scan;

static bool is_dataset_of_numbers(const rc_member *member) {
    return member->is_stream && !member->time && !member->entry->array.fault &&
           member->entry->array.holds == RC_HOLDS_NUMBERS;
}

static bool has_twin(const rc_column_list *roster, const rc_member *member) {
    const rc_row_type *row = &member->entry->array.row;
    for (const rc_member *m = roster->members; m < roster->members + roster->count; m++)
        if (m != member && is_dataset_of_numbers(m) && m->entry->array.row.dtype == row->dtype &&
            rc_row_same_shape(&m->entry->array.row, row))
            return true;
    return false;
}

static bool add_trace(const episode_scan *e, const rc_member *member, const rc_output_track *course,
                      rc_trace *trace, rc_error *error) {
    const rc_planning *p = e->timed.planning;
    bool is_wanted = rc_trace_is_cheap(&member->entry->array) ||
                     (e->file->is_traced && e->number.place < TRACED_EPISODES);
    return !is_wanted || !rc_leaves_rows(course->sampling) || !is_dataset_of_numbers(member) ||
           !has_twin(p->roster, member) ||
           rc_trace_add(trace, p->tree.store, course,
                        (uint64_t)e->number.file << 32 | (uint64_t)e->number.place, error);
}

static bool is_step_marker(const rc_layout_spec *layout, const rc_output_track *course) {
    return rc_layouts[layout->kind].marks == RC_MARKS_PROGRESS &&
           strcmp(layout->paths[0], course->spec.source.path) == 0;
}

static bool add_evidence(const episode_scan *e, const rc_output_track *course,
                         rc_part_finding *part, rc_error *error) {
    const rc_stream *stream = &course->stream;
    return (part->evidence || (part->evidence = rc_evidence_open(&stream->view.row)) ||
            rc_fail_memory(error)) &&
           rc_evidence_read(part->evidence, e->timed.planning->tree.store, &stream->view,
                            (rc_rows){stream->timeline.file_rows, 0, stream->timeline.clock.count},
                            e->place, error);
}

static bool add_course(const episode_scan *e, const rc_member *member,
                       const rc_output_track *course, rc_part_finding *part, rc_error *error) {
    const rc_planning *p = e->timed.planning;
    const scan *s = e->file->scan;
    const rc_row_type *row = &course->stream.view.row;
    bool is_judged = course->blends && !(member->time && row->elements == 1) &&
                     rc_stream_needs_evidence(&course->spec, row);
    bool leaves = rc_leaves_rows(course->sampling);
    part->declared = course->spec.kinds;
    if (s->is_second) {
        const rc_part_finding *so_far = rc_finding_part(
            rc_findings_find(&s->entry->findings, member->entry->name), part->number, row);
        return !is_judged || leaves || !so_far || !so_far->evidence ||
               add_evidence(e, course, part, error);
    }
    rc_sampling_add(&part->sampling, course->sampling);
    part->is_flag |= rc_output_track_is_flag(course);
    part->has_unread |= is_judged && !leaves;
    return (!is_judged || !leaves || add_evidence(e, course, part, error)) &&
           rc_counter_add(&part->counter, p->tree.store, course, e->number,
                          is_step_marker(p->layout, course), error);
}

/* It touches only its own finding, which is there by now. */
static bool add_member(void *context, int64_t index, rc_error *error) {
    const episode_scan *e = context;
    const rc_planning *p = e->timed.planning;
    const rc_member *member = &p->roster->members[index];
    const rc_treating *t = &p->treatings[index];
    if (!member->is_stream)
        return true;
    rc_finding *own = rc_findings_take(e->found, member->entry->name);
    const rc_output_track *courses = e->timed.courses + t->first;
    bool is_stamps = member->time && member->entry->array.row.elements == 1;
    for (int32_t i = 0; i < t->end - t->first; i++) {
        rc_part_finding *part =
            rc_findings_take_part(e->found, own, i, &courses[i].stream.view.row);
        if (t->model == member && !add_course(e, member, &courses[i], part, error))
            return false;
        own->has_padding =
            own->has_padding || (!is_stamps && rc_output_track_has_padding(&courses[i]));
    }
    return e->file->scan->is_second || t->partner ||
           add_trace(e, member, courses, &own->trace, error);
}

static bool make_findings(const episode_scan *e, rc_error *error) {
    const rc_planning *p = e->timed.planning;
    for (size_t m = 0; m < p->roster->count; m++) {
        const rc_treating *t = &p->treatings[m];
        rc_finding *own = NULL;
        for (int32_t i = t->first; i < t->end; i++)
            if (!(own || (own = rc_findings_take(e->found, p->roster->members[m].entry->name))) ||
                !rc_findings_take_part(e->found, own, i - t->first,
                                       &e->timed.courses[i].stream.view.row))
                return rc_fail_memory(error);
    }
    return true;
}

static bool add_episode(episode_scan *e, rc_planning *p, size_t index, rc_error *error) {
    const rc_source_file *source = &e->file->source;
    rc_arena scratch = {0};
    e->number = (rc_episode_number){source->number, (int32_t)index};
    bool ok = rc_plan_ticks(p, &source->places.list[index], &scratch, &e->timed, error) &&
              make_findings(e, error);
    if (ok && e->timed.courses->stream.view.array.rows >= LONG_EPISODE)
        ok = rc_pool_try(p->run->conversion->engine->pool, (int32_t)p->roster->count, add_member, e,
                         NULL, error);
    else
        for (size_t m = 0; ok && m < p->roster->count; m++)
            ok = add_member(e, (int64_t)m, error);
    rc_arena_free(&scratch);
    return ok;
}

/* What goes before a stream's PATH in a message. */
static bool name_place(const file_scan *f, const rc_location *place, const char **text,
                       rc_error *error) {
    rc_run *run = f->scan->run;
    pthread_mutex_lock(&run->lock);
    *text = rc_arena_format(&f->scan->entry->texts, "%s: %s%s", f->source.tree.file->path,
                            *place->suffix ? place->name : place->group,
                            *place->suffix  ? ": "
                            : *place->group ? "/"
                                            : "");
    pthread_mutex_unlock(&run->lock);
    return *text || rc_fail_memory(error);
}

/* A bad episode is passed over here, and reported when its turn comes. */
static bool scan_share(void *context, int64_t share, rc_error *error) {
    file_scan *f = context;
    const rc_locations *places = &f->source.places;
    size_t end = places->count * (size_t)(share + 1) / f->share_count;
    episode_scan e = {f, .found = &f->found[share]};
    for (size_t i = places->count * (size_t)share / f->share_count; i < end;) {
        /* The episodes of flat arrays have one roster, and are all lost with any of them. */
        size_t alike = places->list->divider ? end : i + 1;
        rc_arena scratch = {0};
        rc_column_list roster;
        rc_planning planning;
        bool ok = rc_source_draft(&f->source, i, &scratch, &roster, &planning, error) &&
                  name_place(f, &places->list[i], &e.place, error);
        for (; ok && i < alike; i++)
            ok = rc_run_goes_on(f->scan->run, error) &&
                 ((places->list->divider && places->list[i].rows == 0) ||
                  add_episode(&e, &planning, i, error));
        rc_arena_free(&scratch);
        if (!ok && error->status != RC_ERROR_DATA)
            return false;
        i = alike;
    }
    return true;
}

static bool scan_file(void *context, int64_t index, rc_error *error) {
    file_scan *f = (file_scan *)context + index;
    rc_conversion *conversion = f->scan->run->conversion;
    bool ok =
        rc_pool_try(conversion->engine->pool, (int32_t)f->share_count, scan_share, f, NULL, error);
    for (size_t i = 1; i < f->share_count; i++) {
        ok = ok && rc_findings_merge(f->found, &f->found[i], error);
        rc_findings_free(&f->found[i]);
    }
    conversion->progress->done += f->weight;
    return ok;
}

/* One after another, since earlier files can put a layout in doubt. */
static bool open_file(scan *s, rc_target_file *target, file_scan *f, rc_error *error) {
    *f = (file_scan){s, .weight = s->is_second ? 0 : rc_scan_weight(target),
                     .is_traced = s->files_seen++ < TRACED_FILES};
    if (!rc_run_goes_on(s->run, error) ||
        !rc_source_open(s->run, target, &s->entry->lengths, &f->arena, &f->source, error) ||
        (!s->is_second && !rc_source_seek_doubt(&f->source, &s->layouts, error)))
        return error->status == RC_ERROR_DATA;
    const char *doubt = s->is_second ? NULL : f->source.places.doubt;
    f->share_count = doubt ? 0 : MIN(f->source.places.count, SHARES);
    return !doubt || (target->doubt = rc_arena_format(&s->entry->texts, "%s", doubt)) ||
           rc_fail_memory(error);
}

static bool scan_files(scan *s, const rc_target_files *targets, int32_t item, rc_error *error) {
    file_scan files[FILES_AT_ONCE];
    bool ok = true;
    for (size_t next = 0; ok && next < targets->count;) {
        int32_t count = 0;
        for (; ok && count < FILES_AT_ONCE && next < targets->count; next++)
            if (targets->list[next].item == item && !targets->list[next].is_copied)
                ok = open_file(s, &targets->list[next], &files[count++], error);
        ok = ok &&
             rc_pool_try(s->run->conversion->engine->pool, count, scan_file, files, NULL, error);
        for (file_scan *f = files; f < files + count; f++) {
            ok = ok && rc_findings_merge(&s->entry->findings, f->found, error);
            rc_findings_free(f->found);
            rc_arena_free(&f->arena);
        }
    }
    return ok;
}

bool rc_scan_entry(rc_run *run, const rc_target_files *targets, int32_t item, rc_entry_facts *entry,
                   rc_error *error) {
    scan s = {run, .entry = entry};
    if (!scan_files(&s, targets, item, error))
        return false;
    s.is_second = true;
    return (!rc_findings_lack_evidence(&entry->findings) || scan_files(&s, targets, item, error)) &&
           rc_findings_judge(&entry->findings, error);
}
