#include "daemon/resample/conversion.h"

#include "daemon/base/fault.h"
#include "daemon/resample/blender.h"
#include "daemon/resample/unit.h"

/* Fewer than the store keeps open. Threads beyond these help with their episodes and chunks. */
enum { FILES_AT_ONCE = 16, COUNTED_FILES = 16 };

typedef struct work {
    rc_run *run;
    rc_target_files targets;
    rc_length_survey *surveys; /* for each item */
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
        rc_length_survey *survey = &w->surveys[item], others = {0};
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

static void write_files(void *context, int64_t begin, int64_t end) {
    (void)begin, (void)end;
    work *w = context;
    rc_conversion *conversion = w->run->conversion;
    for (size_t i; !w->fault.failed && (i = w->next++) < w->targets.count;) {
        rc_target_file *target = &w->targets.list[i];
        rc_error error;
        if (target->is_done)
            continue;
        target->is_done = target->is_copied
                              ? rc_sidecar_copy(w->run, target->source, target->output, &error)
                              : rc_target_write(w->run, target, &w->surveys[target->item], &error);
        if (!target->is_done &&
            !(w->targets.source_folder && rc_run_skips(w->run, "a file", &error))) {
            rc_first_fault_set(&w->fault, &error);
            conversion->progress->cancelled = true;
        }
    }
}

static bool convert(rc_run *run, rc_arena *arena, rc_error *error) {
    rc_conversion *conversion = run->conversion;
    work w = {.run = run, .fault.error = error};
    w.surveys = rc_arena_array(arena, (size_t)conversion->spec->item_count, sizeof *w.surveys);
    if (!w.surveys || !run->blenders)
        return rc_fail_memory(error);
    if (!rc_targets_list(run, arena, &w.targets, error))
        return false;
    for (const rc_target_file *t = w.targets.list; t < w.targets.list + w.targets.count; t++) {
        conversion->earlier_files += t->is_done;
        conversion->progress->total += t->is_done ? 0 : t->version.size;
    }
    for (int32_t item = 0; item < conversion->spec->item_count; item++)
        if (!survey_lengths(&w, item, arena, error))
            return false;
    rc_pool_run(conversion->engine->pool,
                w.targets.count < FILES_AT_ONCE ? (int64_t)w.targets.count : FILES_AT_ONCE, 1,
                write_files, &w);
    if (!w.fault.failed && conversion->files + conversion->earlier_files == 0)
        return rc_fail(error, RC_ERROR_DATA, "no file is left");
    return !w.fault.failed && rc_sidecars_copy(run, &w.targets, error);
}

bool rc_conversion_run(rc_conversion *conversion, rc_error *error) {
    rc_run run = {.conversion = conversion,
                  .store = conversion->engine->store,
                  .blenders = rc_blenders_open(conversion->engine, conversion->spec),
                  .remarks.lock = PTHREAD_MUTEX_INITIALIZER,
                  .lock = PTHREAD_MUTEX_INITIALIZER,
                  .memory_returned = PTHREAD_COND_INITIALIZER};
    rc_arena arena = {0};
    bool ok = convert(&run, &arena, error);
    if (ok)
        rc_remarks_say(&run.remarks, conversion->say);
    rc_blenders_close(run.blenders);
    rc_arena_free(&arena);
    return ok;
}
