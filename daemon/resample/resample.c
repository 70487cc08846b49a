#include "daemon/resample/resample.h"

#include "daemon/base/fault.h"
#include "daemon/resample/file.h"
#include "daemon/resample/interpolator.h"
#include "daemon/resample/sidecars.h"

/* Fewer than the store keeps open. Threads beyond these help with their episodes and chunks. */
enum { FILES_AT_ONCE = 16 };

typedef struct file_queue {
    rc_job *job;
    rc_file_pairs pairs;
    rc_item_scan *items; /* for each item */
    atomic_size_t next;
    rc_first_fault fault;
} file_queue;

/* A finished file stays if this run would make the same of it. */
static bool check_finished(const file_queue *w, rc_file_pair *pair, rc_error *error) {
    uint64_t plan;
    if (!pair->earlier.is_ours)
        return true;
    if (pair->earlier.may_be_done && !pair->is_copied) {
        if (rc_resample_file_hash(w->job, pair, &w->items[pair->item], &plan, error))
            pair->is_done = plan == pair->earlier.plan;
        else if (error->status != RC_ERROR_DATA)
            return false;
    }
    return pair->is_done ||
           (rc_refuse_link(pair->output, error) &&
            (pair->earlier.is_untouched || w->job->force ||
             rc_fail(error, RC_ERROR_DATA,
                     "%s must be made again, but has been changed or copied since it was made; "
                     "--force overwrites it",
                     pair->output)));
}

static bool check_all_finished(file_queue *w, rc_error *error) {
    rc_job *job = w->job;
    for (size_t i = 0; i < w->pairs.count; i++)
        if (!check_finished(w, &w->pairs.list[i], error))
            return false;
    for (const rc_file_pair *pair = w->pairs.list; pair < w->pairs.list + w->pairs.count; pair++) {
        job->earlier_files += pair->is_done;
        job->progress->done += pair->is_done ? pair->version.size : 0;
    }
    return true;
}

static void write_files(void *context, int64_t begin, int64_t end) {
    (void)begin, (void)end;
    file_queue *w = context;
    rc_job *job = w->job;
    for (size_t i; !w->fault.failed && (i = w->next++) < w->pairs.count;) {
        rc_file_pair *pair = &w->pairs.list[i];
        rc_error error;
        if (pair->is_done)
            continue;
        if (pair->earlier.is_ours)
            rc_sidecars_withdraw(w->job, pair);
        pair->is_done = pair->is_copied
                            ? rc_sidecar_copy(w->job, pair, &error)
                            : rc_resample_file(w->job, pair, &w->items[pair->item], &error);
        if (!pair->is_done && !(w->pairs.source_folder && rc_job_skips(w->job, "a file", &error))) {
            rc_first_fault_set(&w->fault, &error);
            job->progress->cancelled = true;
        }
    }
}

static bool convert(file_queue *w, rc_arena *arena, rc_error *error) {
    rc_job *job = w->job;
    if (!rc_file_pairs_list(job, arena, &w->pairs, error))
        return false;
    for (const rc_file_pair *pair = w->pairs.list; pair < w->pairs.list + w->pairs.count; pair++)
        job->progress->total += pair->version.size + rc_scan_weight(pair);
    for (int32_t item = 0; item < job->spec->item_count; item++)
        if (!rc_scan_item(job, &w->pairs, item, &w->items[item], error))
            return false;
    if (!check_all_finished(w, error))
        return false;
    rc_pool_run(job->engine->pool,
                w->pairs.count < FILES_AT_ONCE ? (int64_t)w->pairs.count : FILES_AT_ONCE, 1,
                write_files, w);
    if (!w->fault.failed && job->files + job->earlier_files == 0)
        return rc_fail(error, RC_ERROR_DATA, "no file is left");
    return !w->fault.failed && rc_sidecars_copy(job, &w->pairs, error);
}

bool rc_resample_run(rc_job *job, rc_error *error) {
    job->store = job->engine->store;
    job->interpolator = rc_interpolator_open(job->engine, job->spec);
    job->lock = job->summary.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    job->memory_returned = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    rc_arena arena = {0};
    size_t items = (size_t)job->spec->item_count;
    file_queue w = {job, .items = rc_arena_array(&arena, items, sizeof *w.items),
                    .fault.error = error};
    bool ok = w.items && job->interpolator ? convert(&w, &arena, error) : rc_fail_memory(error);
    if (ok)
        rc_summary_print(&job->summary, job->spec_path != NULL, job->say);
    else
        rc_job_explain(job, error);
    for (size_t i = 0; w.items && i < items; i++) {
        rc_scan_result_free(&w.items[i].values);
        rc_arena_free(&w.items[i].texts);
    }
    rc_arena_free(&job->summary.arena);
    rc_interpolator_close(job->interpolator);
    rc_arena_free(&arena);
    return ok;
}
