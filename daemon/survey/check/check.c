#include "daemon/survey/check/check.h"

#include "daemon/dataset/index/build.h"

#include <string.h>

static bool note_or_fail(rc_check *check, size_t since, const rc_error *error) {
    if (error->status == RC_ERROR_DATA)
        rc_row_check_note(&check->rows, since, error->message);
    return error->status != RC_ERROR_RESOURCE;
}

static bool try_clock(rc_check *check, const rc_input *input, const rc_location *location,
                      const rc_stream_spec *spec, int32_t rows, rc_error *error) {
    rc_stamps stamps;
    rc_instant earliest;
    rc_timeline timeline;
    if (!rc_stamps_read(input, location, &check->spec, spec->clock.time, &stamps, error))
        return false;
    rows = rows < stamps.source.array.rows ? rows : stamps.source.array.rows;
    return rc_stamps_check(&stamps, rows, spec->sort, &earliest, error) &&
           rc_stamps_timeline(&stamps, rows, earliest, 0, input->arena, &timeline, error);
}

/* Indexing leaves an episode at its first fault, so each of its streams is tried alone. */
static bool try_stream(rc_check *check, const rc_input *input, const rc_location *location,
                       const rc_stream_spec *spec, size_t since, rc_error *error) {
    rc_stream stream = {0};
    rc_stream_totals total = {0};
    int32_t *rows = &stream.timeline.clock.count;
    if (!rc_view_open(input, location, &spec->source, &stream.view, error))
        return note_or_fail(check, since, error);
    if (!rc_view_count_rows(input->store, &stream.view, rows, NULL))
        *rows = stream.view.array.rows;
    bool has_stamps = spec->clock.time && !stream.view.array.whole &&
                      spec->source.constant == RC_CONSTANT_DEFAULT;
    if (has_stamps && *rows > 0 && !try_clock(check, input, location, spec, *rows, error) &&
        !note_or_fail(check, since, error))
        return false;
    return rc_row_check_add(&check->rows, &stream, NULL, &total, error) &&
           rc_row_check_flush(&check->rows, error);
}

static void hear(void *context, int32_t item, const rc_file *file, const rc_location *location,
                 const rc_error *fault) {
    rc_check *check = context;
    size_t since = check->rows.faults.count;
    if (check->spec.skip_bad_episodes) {
        rc_builder_add(&check->builder, &check->skipped,
                       rc_builder_copy(&check->builder, fault->message));
        return;
    }
    /* A doubt about a whole entry has the same words for each of its episodes. */
    rc_row_check_note(&check->rows, since - (since > 0), fault->message);
    for (int32_t i = 0; file && i < check->spec.stream_count && !check->listener_error.status;
         i++) {
        rc_arena scratch = {0};
        rc_error error;
        if (!try_stream(check, &(rc_input){check->engine->store, file, &scratch}, location,
                        &check->spec.items[item].streams[i], since, &error))
            check->listener_error = error;
        rc_arena_free(&scratch);
    }
}

static void ignore(void *context, int32_t item, const rc_file *file, const rc_location *location,
                   const rc_error *fault) {
    (void)context, (void)item, (void)file, (void)location, (void)fault;
}

bool rc_check_index(rc_check *check, rc_error *error) {
    check->rows =
        (rc_row_check){&check->builder, check->engine->store, .pool = check->engine->pool};
    check->diagnostics.arena = &check->builder.arena;
    check->listener = (rc_index_listener){hear, check};
    check->progress.listener = &check->listener;
    if (!rc_engine_parse_spec(check->engine, check->request, &check->spec, error))
        return false;
    bool ok = rc_index_build(check->engine->store, &check->spec, &check->progress, &check->index,
                             &check->diagnostics, error);
    if (check->listener_error.status)
        return rc_fail(error, check->listener_error.status, "%s", check->listener_error.message);
    if (!ok && error->status == RC_ERROR_DATA && check->rows.faults.count + check->skipped.count) {
        /* That none is left is no further fault, unless the others were to be skipped. */
        if (check->rows.faults.count == 0 || !strstr(error->message, "no episode is left"))
            rc_row_check_note(&check->rows, 0, error->message);
        ok = true;
    }
    return ok && rc_builder_check(&check->builder, error);
}

bool rc_check_rows(rc_check *check, rc_error *error) {
    const rc_index *index = &check->index;
    int32_t count = check->spec.stream_count;
    if (!(check->streams =
              rc_builder_array(&check->builder, (size_t)count, sizeof *check->streams)))
        return rc_fail_memory(error);
    check->rows.progress = &check->progress;
    check->progress.done = check->progress.total = 0;
    for (int32_t e = 0; e < index->episode_count; e++)
        for (int32_t i = 0; i < count; i++)
            check->progress.total += (uint64_t)index->episodes[e].streams[i].timeline.clock.count;
    for (int32_t e = 0; e < index->episode_count; e++)
        for (int32_t i = 0; i < count; i++)
            if (!rc_row_check_add(&check->rows, &index->episodes[e].streams[i],
                                  index->episodes[e].name, &check->streams[i], error))
                return false;
    return rc_row_check_flush(&check->rows, error);
}

bool rc_check_feed(rc_check *check, rc_error *error) {
    const rc_index *index = &check->index;
    int32_t episode = 0;
    while (episode < index->episode_count && index->episodes[episode].samples == 0)
        episode++;
    check->listener.hear = ignore;
    check->progress.done = check->progress.total = 0;
    if (episode == index->episode_count ||
        (rc_sample_run_open(&check->run, check->engine, *check->request, &check->progress, error) &&
         rc_sample_run_take(&check->run, index, episode,
                            rc_episode_sample_anchor(&index->episodes[episode], 0), error)))
        return true;
    /* Statistics and samples read rows too, and would only repeat one of the faults. */
    if (error->status == RC_ERROR_DATA && check->rows.faults.count == 0)
        rc_row_check_note(&check->rows, 0, error->message);
    return error->status == RC_ERROR_DATA;
}

void rc_check_free(rc_check *check) {
    rc_sample_run_close(&check->run);
    rc_index_free(&check->index);
    rc_spec_free(&check->spec);
    rc_arena_free(&check->builder.arena);
}
