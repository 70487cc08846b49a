#include "daemon/resample/recognised.h"

#include "daemon/base/string_builder.h"

/* Takes `facts`. */
static void record(const rc_column_rules *rules, rc_builder *builder, const char *name,
                   json_t *facts) {
    json_t *key = rc_builder_json(builder, name);
    json_t *own = json_pack("{s:o}", json_string_value(key), facts);
    pthread_mutex_lock(&rules->source->job->lock);
    builder->failed |= json_object_update_recursive(rules->source->recognised, own) != 0;
    json_decref(own); /* its datasets are shared by now */
    pthread_mutex_unlock(&rules->source->job->lock);
    json_decref(key);
}

static void record_role(const rc_column_rules *rules, rc_builder *builder, const char *name,
                        const char *role, const char *meaning) {
    record(rules, builder, name, json_pack("{s:s}", "role", role));
    builder->failed |= !rc_summary_add_line(&rules->source->job->summary, RC_LINE_RECOGNISED,
                                            rc_builder_format(builder, "%s %s", name, meaning));
}

static void record_kinds(const rc_column_rules *rules, rc_builder *builder,
                         const rc_output_track *track, const char *name) {
    rc_kinds_spec kinds = track->stream.kinds;
    for (const rc_kind_spec *k = kinds.entries; k && k < kinds.entries + kinds.count; k++)
        if (k->is_recognised)
            record(
                rules, builder, name,
                json_pack("{s:{s:s}}", "kinds",
                          rc_builder_format(builder, "%ld:%ld", k->columns.start, k->columns.stop),
                          rc_kind_names[k->kind]));
    if (track->spec.interp < 0 && track->stream.interp == RC_INTERP_NEAREST)
        record(rules, builder, name, json_pack("{s:s}", "interp", "nearest"));
}

static bool describe(const rc_column_rules *rules, rc_builder *builder,
                     const rc_output_track *track, const char *name, rc_error *error) {
    rc_names lines[RC_LINE_COUNT] = {0};
    rc_stream_spec spec = track->spec;
    spec.name = name;
    record_kinds(rules, builder, track, name);
    if (!rc_stream_describe(&spec, &track->stream.view.row, track->scan->sampling, track->traits,
                            &builder->arena, &lines[RC_LINE_RECOGNISED], &lines[RC_LINE_ADVICE],
                            error))
        return false;
    for (rc_summary_line_kind kind = 0; kind < RC_LINE_COUNT; kind++)
        for (size_t i = 0; i < lines[kind].count; i++)
            builder->failed |=
                !rc_summary_add_line(&rules->source->job->summary, kind, lines[kind].names[i]);
    return true;
}

static void record_shift(const rc_column_rules *rules, rc_builder *builder,
                         const rc_input_dataset *dataset) {
    const char *name = dataset->entry->name;
    const char *partner = dataset->partner ? dataset->partner->entry->name : "its row";
    record_role(rules, builder, name, dataset->shift > 0 ? "next" : "previous",
                rc_builder_format(builder, "is one step %s %s, and stays so at the new rate",
                                  dataset->shift > 0 ? "ahead of" : "behind", partner));
    if (dataset->partner)
        record(rules, builder, name, json_pack("{s:o}", "of", rc_builder_json(builder, partner)));
}

static bool finish(rc_builder *builder, bool ok, rc_error *error) {
    ok = ok && rc_builder_check(builder, error);
    rc_arena_free(&builder->arena);
    return ok;
}

bool rc_recognised_add_dataset(const rc_column_rules *rules, const rc_input_dataset *dataset,
                               rc_error *error) {
    rc_builder builder = {0};
    bool ok = true, moves = false;
    for (const rc_output_track *c = rules->templates + dataset->first_track;
         ok && c < rules->templates + dataset->end_track; c++) {
        if (!c->scan || !rc_leaves_rows(c->scan->sampling) || rc_output_track_is_flag(c))
            continue;
        moves = true;
        if (c->is_counter)
            record_role(rules, &builder, c->spec.name, "counter",
                        "counts rows, and gets the new numbers");
        else if (dataset->model == dataset && !(dataset->time && c->stream.view.row.elements == 1))
            ok = describe(rules, &builder, c, c->spec.name, error);
    }
    if (moves && dataset->shift != 0)
        record_shift(rules, &builder, dataset);
    return finish(&builder, ok, error);
}

bool rc_recognised_add_flag(const rc_column_rules *rules, const rc_output_track *track,
                            rc_error *error) {
    rc_builder builder = {0};
    record_role(rules, &builder, track->spec.name, "flag",
                "marks where an episode starts or ends, and that row keeps its place");
    return finish(&builder, true, error);
}
