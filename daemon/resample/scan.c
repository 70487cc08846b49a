#include "daemon/resample/scan.h"

#include "daemon/containers/layouts/conventions.h"
#include "daemon/resample/timed_episode.h"

#include <sys/param.h>

/* The shares do not depend on the threads, and so neither does a decision. */
enum { FILES_AT_ONCE = 16, SHARES = 16, SURVEYED_FILES = 16 };

/* Wide rows are hashed in the first episodes of the first files. */
enum { HASHED_EPISODES = 4, HASHED_FILES = 4 };

/* From this many rows on, the streams of one episode are worth a thread each. */
enum { LONG_EPISODE = 2048 };

typedef struct scan_pass {
    rc_job *job;
    const rc_file_pairs *pairs;
    int32_t item;
    rc_item_scan *result;
    bool is_second; /* only for the evidence that the first pass did not know it needed */
    rc_layout_memory layouts;
    size_t files_seen;
} scan_pass;

typedef struct file_scan {
    const scan_pass *pass;
    rc_arena arena;
    rc_source_file source;
    uint64_t weight;
    bool hashes_wide_rows;
    size_t share_count; /* 0 for a file that is bad */
    rc_scan_result found[SHARES];
} file_scan;

typedef struct episode_scan {
    const file_scan *file;
    rc_scan_result *found;
    rc_timed_episode timed;
    rc_episode_number number;
    const char *prefix;
} episode_scan;

/* Whether another dataset would be compared with it as `dtype`. */
static bool may_have_partner(const rc_dataset_list *datasets, const rc_input_dataset *dataset,
                             rc_dtype dtype) {
    for (const rc_input_dataset *d = datasets->list; d < datasets->list + datasets->count; d++)
        if (d != dataset && d->is_stream && !d->time && rc_datasets_are_alike(d, dataset) &&
            MIN(d->entry->array.row.dtype, dataset->entry->array.row.dtype) == dtype)
            return !dataset->time;
    return false;
}

static bool add_hashes(const episode_scan *e, const rc_input_dataset *dataset,
                       const rc_output_track *track, rc_dataset_scan *own, rc_error *error) {
    const rc_column_rules *rules = e->timed.rules;
    bool is_wanted = rc_row_hashes_are_cheap(&dataset->entry->array) ||
                     (e->file->hashes_wide_rows && e->number.index < HASHED_EPISODES);
    if (!is_wanted || !rc_leaves_rows(track->sampling))
        return true;
    own->dtype = dataset->entry->array.row.dtype;
    uint64_t episode = (uint64_t)e->number.file << 32 | (uint64_t)e->number.index;
    for (rc_dtype dtype = MIN(own->dtype, RC_FLOAT16); dtype <= own->dtype; dtype++)
        if (may_have_partner(&rules->datasets, dataset, dtype) &&
            !rc_row_hashes_add(&own->hashes[dtype], rules->tree.store, track, dtype, episode,
                               error))
            return false;
    return true;
}

static bool is_step_marker(const rc_layout_spec *layout, const rc_output_track *track) {
    return rc_layouts[layout->kind].marks == RC_MARKS_PROGRESS &&
           strcmp(layout->paths[0], track->spec.source.path) == 0;
}

static bool add_evidence(const episode_scan *e, const rc_output_track *track, rc_track_scan *scan,
                         rc_error *error) {
    const rc_stream *stream = &track->stream;
    return (scan->evidence || (scan->evidence = rc_evidence_open(&stream->view.row)) ||
            rc_fail_memory(error)) &&
           rc_evidence_read(scan->evidence, e->timed.rules->tree.store, &stream->view,
                            (rc_rows){stream->timeline.file_rows, 0, stream->timeline.clock.count},
                            e->prefix, error);
}

static bool add_track(const episode_scan *e, const rc_input_dataset *dataset,
                      const rc_output_track *track, rc_track_scan *scan, rc_error *error) {
    const rc_column_rules *rules = e->timed.rules;
    const scan_pass *s = e->file->pass;
    const rc_row_type *row = &track->stream.view.row;
    bool is_judged = track->blends && !(dataset->time && row->elements == 1) &&
                     rc_stream_needs_evidence(&track->spec, row);
    bool leaves = rc_leaves_rows(track->sampling);
    scan->declared = track->spec.kinds;
    if (s->is_second) {
        const rc_track_scan *so_far = rc_dataset_scan_track(
            rc_scan_result_find(&s->result->values, dataset->entry->name), scan->number, row);
        return !is_judged || leaves || !so_far || !so_far->evidence ||
               add_evidence(e, track, scan, error);
    }
    rc_sampling_add(&scan->sampling, track->sampling);
    scan->is_flag |= rc_output_track_is_flag(track);
    scan->has_unread |= is_judged && !leaves;
    return (!is_judged || !leaves || add_evidence(e, track, scan, error)) &&
           rc_counter_add(&scan->counter, rules->tree.store, track, e->number,
                          is_step_marker(&rules->source->layout, track), error);
}

/* It touches only its own entry in the result, which is there by now. */
static bool add_dataset(void *context, int64_t index, rc_error *error) {
    const episode_scan *e = context;
    const rc_column_rules *rules = e->timed.rules;
    const rc_input_dataset *dataset = &rules->datasets.list[index];
    if (!dataset->is_stream)
        return true;
    rc_dataset_scan *own = rc_scan_result_add(e->found, dataset->entry->name);
    const rc_output_track *tracks = e->timed.tracks + dataset->first_track;
    bool is_stamps = dataset->time && dataset->entry->array.row.elements == 1;
    for (int32_t i = 0; i < dataset->end_track - dataset->first_track; i++) {
        rc_track_scan *scan =
            rc_scan_result_add_track(e->found, own, i, &tracks[i].stream.view.row);
        if (dataset->model == dataset && !add_track(e, dataset, &tracks[i], scan, error))
            return false;
        own->has_padding =
            own->has_padding || (!is_stamps && rc_output_track_has_padding(&tracks[i]));
    }
    return e->file->pass->is_second || dataset->partner ||
           add_hashes(e, dataset, tracks, own, error);
}

static bool add_entries(const episode_scan *e, rc_error *error) {
    const rc_column_rules *rules = e->timed.rules;
    for (size_t d = 0; d < rules->datasets.count; d++) {
        const rc_input_dataset *dataset = &rules->datasets.list[d];
        rc_dataset_scan *own = NULL;
        for (int32_t i = dataset->first_track; i < dataset->end_track; i++)
            if (!(own || (own = rc_scan_result_add(e->found, dataset->entry->name))) ||
                !rc_scan_result_add_track(e->found, own, i - dataset->first_track,
                                          &e->timed.tracks[i].stream.view.row))
                return rc_fail_memory(error);
    }
    return true;
}

static bool add_episode(episode_scan *e, rc_column_rules *rules, size_t index, rc_error *error) {
    const rc_source_file *source = &e->file->source;
    rc_arena scratch = {0};
    e->number = (rc_episode_number){source->number, (int32_t)index};
    bool ok =
        rc_timed_episode_open(rules, &source->locations.list[index], &scratch, &e->timed, error) &&
        add_entries(e, error);
    if (ok && e->timed.tracks->stream.view.array.rows >= LONG_EPISODE)
        ok = rc_pool_try(rules->source->job->engine->pool, (int32_t)rules->datasets.count,
                         add_dataset, e, NULL, error);
    else
        for (size_t d = 0; ok && d < rules->datasets.count; d++)
            ok = add_dataset(e, (int64_t)d, error);
    rc_arena_free(&scratch);
    return ok;
}

/* What goes before a stream's PATH in a message. */
static bool name_location(const file_scan *f, const rc_location *location, const char **text,
                          rc_error *error) {
    rc_job *job = f->pass->job;
    pthread_mutex_lock(&job->lock);
    *text = rc_arena_format(&f->pass->result->texts, "%s: %s%s", f->source.tree.file->path,
                            *location->suffix ? location->name : location->group,
                            *location->suffix  ? ": "
                            : *location->group ? "/"
                                               : "");
    pthread_mutex_unlock(&job->lock);
    return *text || rc_fail_memory(error);
}

/* A bad episode is passed over here, and reported when its turn comes. */
static bool scan_share(void *context, int64_t share, rc_error *error) {
    file_scan *f = context;
    const rc_locations *locations = &f->source.locations;
    size_t end = locations->count * (size_t)(share + 1) / f->share_count;
    episode_scan e = {f, .found = &f->found[share]};
    for (size_t i = locations->count * (size_t)share / f->share_count; i < end;) {
        /* The episodes of flat arrays have one dataset list, and are all lost with any of them. */
        size_t alike = locations->list->divider ? end : i + 1;
        rc_arena scratch = {0};
        rc_column_rules rules;
        bool ok = rc_column_rules_make(&f->source, i, &scratch, &rules, error) &&
                  name_location(f, &locations->list[i], &e.prefix, error);
        for (; ok && i < alike; i++)
            ok = rc_job_goes_on(f->pass->job, error) &&
                 ((locations->list->divider && locations->list[i].rows == 0) ||
                  add_episode(&e, &rules, i, error));
        rc_arena_free(&scratch);
        if (!ok && error->status != RC_ERROR_DATA)
            return false;
        i = alike;
    }
    return true;
}

static bool scan_file(void *context, int64_t index, rc_error *error) {
    file_scan *f = (file_scan *)context + index;
    rc_job *job = f->pass->job;
    bool ok = rc_pool_try(job->engine->pool, (int32_t)f->share_count, scan_share, f, NULL, error);
    for (size_t i = 1; i < f->share_count; i++) {
        ok = ok && rc_scan_result_merge(f->found, &f->found[i], error);
        rc_scan_result_free(&f->found[i]);
    }
    job->progress->done += f->weight;
    return ok;
}

/* One after another, since earlier files can put a layout in doubt. */
static bool open_file(scan_pass *s, rc_file_pair *pair, file_scan *f, rc_error *error) {
    *f = (file_scan){s, .weight = s->is_second ? 0 : rc_scan_weight(pair),
                     .hashes_wide_rows = s->files_seen++ < HASHED_FILES};
    if (!rc_job_goes_on(s->job, error) ||
        !rc_source_open(s->job, pair, &s->result->lengths, &f->arena, &f->source, error) ||
        (!s->is_second && !rc_source_seek_doubt(&f->source, &s->layouts, error)))
        return error->status == RC_ERROR_DATA;
    const char *doubt = s->is_second ? NULL : f->source.locations.doubt;
    f->share_count = doubt ? 0 : MIN(f->source.locations.count, SHARES);
    return !doubt || (pair->doubt = rc_arena_format(&s->result->texts, "%s", doubt)) ||
           rc_fail_memory(error);
}

static bool scan_files(scan_pass *s, rc_error *error) {
    const rc_file_pairs *pairs = s->pairs;
    file_scan files[FILES_AT_ONCE];
    bool ok = true;
    for (size_t next = 0; ok && next < pairs->count;) {
        int32_t count = 0;
        for (; ok && count < FILES_AT_ONCE && next < pairs->count; next++)
            if (pairs->list[next].item == s->item && !pairs->list[next].is_copied)
                ok = open_file(s, &pairs->list[next], &files[count++], error);
        ok = ok && rc_pool_try(s->job->engine->pool, count, scan_file, files, NULL, error);
        for (file_scan *f = files; f < files + count; f++) {
            ok = ok && rc_scan_result_merge(&s->result->values, f->found, error);
            rc_scan_result_free(f->found);
            rc_arena_free(&f->arena);
        }
    }
    return ok;
}

/* Where a file is an episode, other files tell its streams from its constants. */
static bool survey_lengths(const scan_pass *s, rc_error *error) {
    const rc_file_pairs *pairs = s->pairs;
    size_t count = s->layouts.files.count, seen = 0;
    bool ok = true, has_many = false;
    for (size_t i = 0; ok && !has_many && count > 1 && i < pairs->count; i++) {
        if (pairs->list[i].item != s->item || pairs->list[i].is_copied ||
            seen++ % ((count - 1) / SURVEYED_FILES + 1) != 0)
            continue;
        rc_arena scratch = {0};
        rc_source_file source;
        rc_length_survey *survey = &s->result->lengths, others = {0};
        if (!rc_source_open(s->job, &pairs->list[i], NULL, &scratch, &source, error))
            ok = error->status == RC_ERROR_DATA;
        else if (source.layout.kind == RC_LAYOUT_FILE)
            ok = rc_source_survey(&source, survey, &s->result->texts, error);
        else
            has_many = (ok = rc_source_survey(&source, &others, &scratch, error));
        survey->has_actions |= others.has_actions;
        rc_arena_free(&scratch);
    }
    return ok;
}

bool rc_scan_item(rc_job *job, const rc_file_pairs *pairs, int32_t item, rc_item_scan *result,
                  rc_error *error) {
    scan_pass s = {job, pairs, item, .result = result};
    for (const rc_file_pair *pair = pairs->list; pair < pairs->list + pairs->count; pair++)
        if (pair->item == item &&
            !rc_names_add(&s.layouts.files, pair->source, &result->texts, error))
            return false;
    if (!survey_lengths(&s, error) || !scan_files(&s, error))
        return false;
    s.is_second = true;
    return (!rc_scan_result_lacks_evidence(&result->values) || scan_files(&s, error)) &&
           rc_scan_result_decide(&result->values, error);
}
