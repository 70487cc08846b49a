#include "daemon/resample/resample.h"

#include "daemon/base/fault.h"
#include "daemon/resample/file.h"
#include "daemon/resample/interpolator.h"
#include "daemon/resample/sidecars.h"

#include <sys/param.h>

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
static bool check_finished(const file_queue *q, rc_file_pair *pair, rc_error *error) {
    uint64_t plan;
    if (!pair->earlier.is_ours)
        return true;
    if (pair->earlier.may_be_done && !pair->is_copied) {
        if (rc_resample_file_hash(q->job, pair, &q->items[pair->item], &plan, error))
            pair->is_done = plan == pair->earlier.plan;
        else if (error->status != RC_ERROR_DATA)
            return false;
    }
    return pair->is_done ||
           (rc_refuse_link(pair->output, error) &&
            (pair->earlier.is_untouched || q->job->force ||
             rc_fail(error, RC_ERROR_DATA,
                     "%s must be made again, but has been changed or copied since it was made; "
                     "--force overwrites it",
                     pair->output)));
}

static void write_files(void *context, int64_t begin, int64_t end) {
    (void)begin, (void)end;
    file_queue *q = context;
    rc_job *job = q->job;
    for (size_t i; !q->fault.failed && (i = q->next++) < q->pairs.count;) {
        rc_file_pair *pair = &q->pairs.list[i];
        rc_error error;
        if (pair->is_done)
            continue;
        if (pair->earlier.is_ours)
            rc_sidecars_withdraw(job, pair);
        pair->is_done = pair->is_copied
                            ? rc_sidecar_copy(job, pair, &error)
                            : rc_resample_file(job, pair, &q->items[pair->item], &error);
        if (!pair->is_done && !(q->pairs.source_folder && rc_job_skips(job, "a file", &error))) {
            rc_first_fault_set(&q->fault, &error);
            job->progress->cancelled = true;
        }
    }
}

static bool run_steps(file_queue *q, rc_error *error) {
    rc_job *job = q->job;
    if (!rc_file_pairs_list(job, &job->arena, &q->pairs, error))
        return false;
    for (const rc_file_pair *pair = q->pairs.list; pair < q->pairs.list + q->pairs.count; pair++)
        job->progress->total += pair->version.size + rc_scan_weight(pair);
    for (int32_t item = 0; item < job->spec->item_count; item++)
        if (!rc_scan_item(job, &q->pairs, item, &q->items[item], error))
            return false;
    for (rc_file_pair *pair = q->pairs.list; pair < q->pairs.list + q->pairs.count; pair++) {
        if (!check_finished(q, pair, error))
            return false;
        job->earlier_files += pair->is_done;
        job->progress->done += pair->is_done ? pair->version.size : 0;
    }
    rc_pool_run(job->engine->pool, (int64_t)MIN(q->pairs.count, FILES_AT_ONCE), 1, write_files, q);
    if (!q->fault.failed && job->files + job->earlier_files == 0)
        return rc_fail(error, RC_ERROR_DATA, "no file is left");
    return !q->fault.failed && rc_sidecars_copy(job, &q->pairs, error);
}

bool rc_resample_run(rc_job *job, rc_error *error) {
    job->store = job->engine->store;
    job->interpolator = rc_interpolator_open(job->engine, job->spec);
    job->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    job->memory_returned = (pthread_cond_t)PTHREAD_COND_INITIALIZER;

    size_t items = (size_t)job->spec->item_count;
    file_queue q = {job, .items = rc_arena_array(&job->arena, items, sizeof *q.items),
                    .fault.error = error};
    bool ok = q.items && job->interpolator ? run_steps(&q, error) : rc_fail_memory(error);
    if (ok)
        rc_job_print_summary(job);
    else
        rc_job_explain(job, error);
    for (size_t i = 0; q.items && i < items; i++) {
        rc_scan_result_free(&q.items[i].values);
        rc_arena_free(&q.items[i].texts);
    }

    rc_interpolator_close(job->interpolator);
    rc_arena_free(&job->arena);
    return ok;
}
