#include "daemon/resample/recognised.h"

#include "daemon/base/string_builder.h"

typedef struct reporter {
    const rc_source_file *source;
    rc_builder builder;
} reporter;

/* Takes `facts`. */
static void record(reporter *r, const char *name, json_t *facts) {
    json_t *key = rc_builder_json(&r->builder, name);
    json_t *own = json_pack("{s:o}", json_string_value(key), facts);
    pthread_mutex_lock(&r->source->job->lock);
    r->builder.failed |= json_object_update_recursive(r->source->recognised, own) != 0;
    json_decref(own); /* its members are shared by now */
    pthread_mutex_unlock(&r->source->job->lock);
    json_decref(key);
}

static void record_role(reporter *r, const char *name, const char *role, const char *meaning) {
    record(r, name, json_pack("{s:s}", "role", role));
    r->builder.failed |= !rc_job_note_line(r->source->job, RC_LINE_RECOGNISED,
                                           rc_builder_format(&r->builder, "%s %s", name, meaning));
}

static void record_kinds(reporter *r, const rc_output_track *track) {
    const char *name = track->spec.name;
    rc_kinds_spec kinds = track->stream.kinds;
    for (const rc_kind_spec *k = kinds.entries; k && k < kinds.entries + kinds.count; k++)
        if (k->is_recognised)
            record(r, name,
                   json_pack(
                       "{s:{s:s}}", "kinds",
                       rc_builder_format(&r->builder, "%ld:%ld", k->columns.start, k->columns.stop),
                       rc_kind_names[k->kind]));
    if (track->spec.interp < 0 && track->stream.interp == RC_INTERP_NEAREST)
        record(r, name, json_pack("{s:s}", "interp", "nearest"));
}

static bool describe(reporter *r, const rc_output_track *track, rc_error *error) {
    rc_names lines[RC_LINE_COUNT] = {0};
    record_kinds(r, track);
    if (!rc_stream_describe(&track->spec, &track->stream.view.row, track->scan->sampling,
                            track->traits, &r->builder.arena, &lines[RC_LINE_RECOGNISED],
                            &lines[RC_LINE_ADVICE], error))
        return false;
    for (rc_summary_line_kind kind = 0; kind < RC_LINE_COUNT; kind++)
        for (size_t i = 0; i < lines[kind].count; i++)
            r->builder.failed |= !rc_job_note_line(r->source->job, kind, lines[kind].names[i]);
    return true;
}

static void record_shift(reporter *r, const rc_input_dataset *dataset) {
    const char *name = dataset->entry->name;
    const char *partner = dataset->partner ? dataset->partner->entry->name : "its row";
    record_role(r, name, dataset->shift > 0 ? "next" : "previous",
                rc_builder_format(&r->builder, "is one step %s %s, and stays so at the new rate",
                                  dataset->shift > 0 ? "ahead of" : "behind", partner));
    if (dataset->partner)
        record(r, name, json_pack("{s:o}", "of", rc_builder_json(&r->builder, partner)));
}

static bool finish(reporter *r, bool ok, rc_error *error) {
    ok = ok && rc_builder_check(&r->builder, error);
    rc_arena_free(&r->builder.arena);
    return ok;
}

bool rc_recognised_add_dataset(const rc_column_rules *rules, const rc_input_dataset *dataset,
                               rc_error *error) {
    reporter *r = &(reporter){.source = rules->source};
    bool ok = true, moves = false;
    for (const rc_output_track *t = rules->templates + dataset->first_track;
         ok && t < rules->templates + dataset->end_track; t++) {
        if (!t->scan || !rc_leaves_rows(t->scan->sampling) || rc_output_track_is_flag(t))
            continue;
        moves = true;
        if (t->is_counter)
            record_role(r, t->spec.name, "counter", "counts rows, and gets the new numbers");
        else if (dataset->model == dataset && !(dataset->time && t->stream.view.row.elements == 1))
            ok = describe(r, t, error);
    }
    if (moves && dataset->shift != 0)
        record_shift(r, dataset);
    return finish(r, ok, error);
}

bool rc_recognised_add_flag(const rc_column_rules *rules, const rc_output_track *track,
                            rc_error *error) {
    reporter *r = &(reporter){.source = rules->source};
    record_role(r, track->spec.name, "flag",
                "marks where an episode starts or ends, and that row keeps its place");
    return finish(r, true, error);
}
