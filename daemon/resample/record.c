#include "daemon/resample/record.h"

#include "daemon/base/string_builder.h"

#include <inttypes.h>
#include <stdlib.h>

enum { RECORD_VERSION = 2 };

/* What makes a file ours to keep or to redo. */
static json_t *causes_of(rc_builder *builder, const rc_job *job, rc_record_source source) {
    return json_pack("{s:i, s:f, s:o, s:{s:o, s:I, s:I}}", "version", RECORD_VERSION, "hz", job->hz,
                     "settings", rc_builder_json(builder, job->settings), "source", "name",
                     rc_builder_json(builder, source.name), "bytes",
                     (json_int_t)source.version.size, "modified_ns",
                     (json_int_t)source.version.modified_ns);
}

static json_t *list_of(rc_builder *builder, rc_names names) {
    json_t *list = json_array();
    for (size_t i = 0; i < names.count; i++)
        rc_builder_append(builder, list, rc_builder_json(builder, names.names[i]));
    return list;
}

/* The answers to its errors, which a run that carries on may add to. */
static json_t *answers_of(rc_builder *builder, const rc_job *job) {
    const rc_spec *spec = job->spec;
    rc_names accepted = {0};
    for (rc_doubt doubt = 0; rc_doubt_names[doubt]; doubt++)
        if (rc_doubts_have(spec->accept, doubt))
            rc_builder_add(builder, &accepted, rc_doubt_names[doubt]);
    return json_pack("{s:o, s:o, s:b}", "copy", list_of(builder, job->copies), "accept",
                     list_of(builder, accepted), "skip_bad", spec->skip_bad_episodes);
}

const char *rc_record_text(const rc_job *job, rc_record_source source, const rc_outcome *outcome,
                           rc_arena *arena) {
    rc_builder builder = {0};
    json_t *record = causes_of(&builder, job, source);
    rc_totals totals = outcome->totals;
    json_t *rest = json_pack(
        "{s:s, s:{s:s}, s:O, s:o, s:b, s:s, s:I, s:o?, s:{s:I, s:I, s:I, s:f}}", "program",
        "robocached " RC_VERSION, "source", "digest", outcome->digest, "recognised",
        outcome->recognised, "skipped", list_of(&builder, outcome->skipped), "linked",
        outcome->has_links, "plan", rc_builder_format(&builder, "%016" PRIx64, outcome->plan),
        "written_ns", (json_int_t)outcome->written.tv_sec * 1000000000 + outcome->written.tv_nsec,
        "earlier", outcome->earlier ? json_loads(outcome->earlier, 0, NULL) : NULL, "totals",
        "episodes", (json_int_t)totals.episodes, "rows_before", (json_int_t)totals.before,
        "rows_after", (json_int_t)totals.after, "hz_before", totals.hz);
    if (outcome->array_digest)
        json_object_set_new(rest, "source_array",
                            json_pack("{s:o, s:s}", "path",
                                      rc_builder_json(&builder, outcome->array), "digest",
                                      outcome->array_digest));
    bool ok = json_object_update_recursive(record, rest) == 0 &&
              json_object_update_new(record, answers_of(&builder, job)) == 0 && !builder.failed;
    char *dumped = ok ? json_dumps(record, JSON_SORT_KEYS) : NULL;
    const char *text = dumped ? rc_arena_format(arena, "%s", dumped) : NULL;
    free(dumped);
    json_decref(rest);
    json_decref(record);
    rc_arena_free(&builder.arena);
    return text;
}

static json_t *read_record(rc_tree *tree, const char *path) {
    const char *text = NULL;
    rc_error ignored;
    bool found = rc_file_stat(path, tree->arena, &tree->file, &ignored) &&
                 rc_tree_attribute(tree, "", RC_RECORD_ATTRIBUTE, &text, &ignored) && text;
    return found ? json_loads(text, 0, NULL) : NULL;
}

rc_totals rc_record_totals(const rc_job *job, const char *output) {
    rc_arena arena = {0};
    json_t *record = read_record(&(rc_tree){job->store, NULL, &arena}, output);
    const json_t *own = json_object_get(record, "totals");
    rc_totals totals = {json_integer_value(json_object_get(own, "rows_before")),
                        json_integer_value(json_object_get(own, "rows_after")),
                        json_integer_value(json_object_get(own, "episodes")),
                        (int64_t)json_array_size(json_object_get(record, "skipped")),
                        json_number_value(json_object_get(own, "hz_before"))};
    json_decref(record);
    rc_arena_free(&arena);
    return totals;
}

/* Takes `part`. */
static bool has_part(json_t *record, json_t *part) {
    bool has = part != NULL;
    const char *key;
    json_t *value;
    json_object_foreach(part, key, value) {
        has &= json_equal(value, json_object_get(record, key));
    }
    json_decref(part);
    return has;
}

const char *rc_record_read(const rc_job *job, rc_record_source source, const char *output,
                           rc_earlier_output *earlier) {
    rc_builder builder = {0};
    rc_tree tree = {job->store, NULL, &builder.arena};
    json_t *record = read_record(&tree, output);
    json_int_t version = json_integer_value(json_object_get(record, "version"));
    const char *plan = json_string_value(json_object_get(record, "plan"));
    bool is_linked = json_is_true(json_object_get(record, "linked"));
    json_object_del(json_object_get(record, "source"), "digest");
    const char *mismatch =
        version > RECORD_VERSION ? "was made by a later robocached"
        : version > 0 && version < RECORD_VERSION
            ? "was made by an earlier robocached, whose rules may have spoiled its values"
        : !plan || !has_part(record, causes_of(&builder, job, source)) || builder.failed
            ? "was not made from this input with these settings"
        : is_linked && has_part(record, answers_of(&builder, job))
            ? "took data from linked files, which may have changed"
            : NULL;
    if (!mismatch) {
        *earlier = (rc_earlier_output){
            .is_ours = true,
            .is_untouched = tree.file->version.modified_ns ==
                            json_integer_value(json_object_get(record, "written_ns")),
            .may_be_done = !is_linked,
            .plan = strtoull(plan, NULL, 16)};
    }
    json_decref(record);
    rc_arena_free(&builder.arena);
    return mismatch;
}
