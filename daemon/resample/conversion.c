#include "daemon/resample/conversion.h"

#include "daemon/base/fault.h"
#include "daemon/resample/blender.h"
#include "daemon/resample/unit.h"

/* Fewer than the store keeps open. Threads beyond these help with their episodes and chunks. */
enum { FILES_AT_ONCE = 16, COUNTED_FILES = 16 };

typedef struct work {
    rc_run *run;
    rc_target_files targets;
    rc_entry_facts *entries; /* for each item */
    atomic_size_t next;
    rc_first_fault fault;
} work;

/* Where a file is an episode, other files tell its streams from its constants. */
static bool survey_lengths(work *w, int32_t item, rc_arena *arena, rc_error *error) {
    size_t count = 0, seen = 0;
    for (size_t i = 0; i < w->targets.count; i++)
        count += w->targets.list[i].item == item;
    bool ok = true, has_many = false;
    for (size_t i = 0; ok && !has_many && count > 1 && i < w->targets.count; i++) {
        if (w->targets.list[i].item != item || w->targets.list[i].is_copied ||
            seen++ % ((count - 1) / COUNTED_FILES + 1) != 0)
            continue;
        rc_arena scratch = {0};
        rc_source_file source;
        rc_length_survey *survey = &w->entries[item].lengths, others = {0};
        if (!rc_source_open(w->run, &w->targets.list[i], NULL, &scratch, &source, error))
            ok = error->status == RC_ERROR_DATA;
        else if (source.layout.kind == RC_LAYOUT_FILE)
            ok = rc_source_survey(&source, survey, arena, error);
        else
            has_many = (ok = rc_source_survey(&source, &others, &scratch, error));
        survey->has_actions |= others.has_actions;
        rc_arena_free(&scratch);
    }
    return ok;
}

/* A finished file stays if this run would make the same of it. */
static bool check_finished(const work *w, rc_target_file *t, rc_error *error) {
    uint64_t plan;
    if (!t->earlier.is_ours)
        return true;
    if (t->earlier.may_be_done && !t->is_copied) {
        if (rc_target_plan(w->run, t, &w->entries[t->item], &plan, error))
            t->is_done = plan == t->earlier.plan;
        else if (error->status != RC_ERROR_DATA)
            return false;
    }
    return t->is_done ||
           (rc_refuse_link(t->output, error) &&
            (t->earlier.is_untouched || w->run->conversion->force ||
             rc_fail(error, RC_ERROR_DATA,
                     "%s must be made again, but has been changed or copied since it was made; "
                     "--force overwrites it",
                     t->output)));
}

static bool check_all_finished(work *w, rc_error *error) {
    rc_conversion *conversion = w->run->conversion;
    for (size_t i = 0; i < w->targets.count; i++)
        if (!check_finished(w, &w->targets.list[i], error))
            return false;
    for (const rc_target_file *t = w->targets.list; t < w->targets.list + w->targets.count; t++) {
        conversion->earlier_files += t->is_done;
        conversion->progress->done += t->is_done ? t->version.size : 0;
    }
    return true;
}

static void write_files(void *context, int64_t begin, int64_t end) {
    (void)begin, (void)end;
    work *w = context;
    rc_conversion *conversion = w->run->conversion;
    for (size_t i; !w->fault.failed && (i = w->next++) < w->targets.count;) {
        rc_target_file *target = &w->targets.list[i];
        rc_error error;
        if (target->is_done)
            continue;
        if (target->earlier.is_ours)
            rc_sidecars_withdraw(w->run, target);
        target->is_done = target->is_copied
                              ? rc_sidecar_copy(w->run, target, &error)
                              : rc_target_write(w->run, target, &w->entries[target->item], &error);
        if (!target->is_done &&
            !(w->targets.source_folder && rc_run_skips(w->run, "a file", &error))) {
            rc_first_fault_set(&w->fault, &error);
            conversion->progress->cancelled = true;
        }
    }
}

static bool convert(work *w, rc_arena *arena, rc_error *error) {
    rc_run *run = w->run;
    rc_conversion *conversion = run->conversion;
    if (!rc_targets_list(run, arena, &w->targets, error))
        return false;
    for (const rc_target_file *t = w->targets.list; t < w->targets.list + w->targets.count; t++)
        conversion->progress->total += t->version.size + rc_scan_weight(t);
    for (int32_t item = 0; item < conversion->spec->item_count; item++)
        if (!survey_lengths(w, item, arena, error) ||
            !rc_scan_entry(run, &w->targets, item, &w->entries[item], error))
            return false;
    if (!check_all_finished(w, error))
        return false;
    rc_pool_run(conversion->engine->pool,
                w->targets.count < FILES_AT_ONCE ? (int64_t)w->targets.count : FILES_AT_ONCE, 1,
                write_files, w);
    if (!w->fault.failed && conversion->files + conversion->earlier_files == 0)
        return rc_fail(error, RC_ERROR_DATA, "no file is left");
    return !w->fault.failed && rc_sidecars_copy(run, &w->targets, error);
}

bool rc_conversion_run(rc_conversion *conversion, rc_error *error) {
    rc_run run = {.conversion = conversion,
                  .store = conversion->engine->store,
                  .blenders = rc_blenders_open(conversion->engine, conversion->spec),
                  .remarks.lock = PTHREAD_MUTEX_INITIALIZER,
                  .lock = PTHREAD_MUTEX_INITIALIZER,
                  .memory_returned = PTHREAD_COND_INITIALIZER};
    rc_arena arena = {0};
    size_t items = (size_t)conversion->spec->item_count;
    work w = {&run, .entries = rc_arena_array(&arena, items, sizeof *w.entries),
              .fault.error = error};
    bool ok = w.entries && run.blenders ? convert(&w, &arena, error) : rc_fail_memory(error);
    if (ok)
        rc_remarks_say(&run.remarks, conversion->spec_path != NULL, conversion->say);
    else
        rc_run_explain(&run, error);
    for (size_t i = 0; w.entries && i < items; i++) {
        rc_findings_free(&w.entries[i].findings);
        rc_arena_free(&w.entries[i].texts);
    }
    rc_remarks_free(&run.remarks);
    rc_blenders_close(run.blenders);
    rc_arena_free(&arena);
    return ok;
}
