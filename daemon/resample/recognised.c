#include "daemon/resample/recognised.h"

#include "daemon/base/string_builder.h"

/* Takes `facts`. */
static void record(const rc_planning *p, rc_builder *builder, const char *name, json_t *facts) {
    json_t *key = rc_builder_json(builder, name);
    json_t *own = json_pack("{s:o}", json_string_value(key), facts);
    pthread_mutex_lock(&p->run->lock);
    builder->failed |= json_object_update_recursive(p->recognised->streams, own) != 0;
    json_decref(own); /* its members are shared by now */
    pthread_mutex_unlock(&p->run->lock);
    json_decref(key);
}

static void record_role(const rc_planning *p, rc_builder *builder, const char *name,
                        const char *role, const char *meaning) {
    record(p, builder, name, json_pack("{s:s}", "role", role));
    builder->failed |= !rc_remarks_add_line(&p->run->remarks, RC_LINE_RECOGNISED,
                                            rc_builder_format(builder, "%s %s", name, meaning));
}

static void record_kinds(const rc_planning *p, rc_builder *builder, const rc_output_track *course,
                         const char *name) {
    rc_kinds_spec kinds = course->stream.kinds;
    for (const rc_kind_spec *k = kinds.entries; k && k < kinds.entries + kinds.count; k++)
        if (k->is_recognised)
            record(
                p, builder, name,
                json_pack("{s:{s:s}}", "kinds",
                          rc_builder_format(builder, "%ld:%ld", k->columns.start, k->columns.stop),
                          rc_kind_names[k->kind]));
    if (course->spec.interp < 0 && course->stream.interp == RC_INTERP_NEAREST)
        record(p, builder, name, json_pack("{s:s}", "interp", "nearest"));
}

static bool describe(const rc_planning *p, rc_builder *builder, const rc_output_track *course,
                     const char *name, rc_error *error) {
    rc_names lines[RC_LINE_COUNT] = {0};
    rc_stream_spec spec = course->spec;
    spec.name = name;
    record_kinds(p, builder, course, name);
    if (!rc_stream_describe(&spec, &course->stream.view.row, course->finding->sampling,
                            course->traits, &builder->arena, &lines[RC_LINE_RECOGNISED],
                            &lines[RC_LINE_ADVICE], error))
        return false;
    for (rc_joined_row_kind kind = 0; kind < RC_LINE_COUNT; kind++)
        for (size_t i = 0; i < lines[kind].count; i++)
            builder->failed |= !rc_remarks_add_line(&p->run->remarks, kind, lines[kind].names[i]);
    return true;
}

static void record_shift(const rc_planning *p, rc_builder *builder, const char *name,
                         const rc_treating *t) {
    const char *partner = t->partner ? t->partner->entry->name : "its row";
    record_role(p, builder, name, t->shift > 0 ? "next" : "previous",
                rc_builder_format(builder, "is one step %s %s, and stays so at the new rate",
                                  t->shift > 0 ? "ahead of" : "behind", partner));
    if (t->partner)
        record(p, builder, name, json_pack("{s:o}", "of", rc_builder_json(builder, partner)));
}

static bool finish(rc_builder *builder, bool ok, rc_error *error) {
    ok = ok && rc_builder_check(builder, error);
    rc_arena_free(&builder->arena);
    return ok;
}

bool rc_recognised_add_member(const rc_planning *p, size_t index, rc_error *error) {
    const rc_member *member = &p->roster->members[index];
    const rc_treating *t = &p->treatings[index];
    rc_builder builder = {0};
    bool ok = true, moves = false;
    for (const rc_output_track *c = p->drafts + t->first; ok && c < p->drafts + t->end; c++) {
        if (!c->finding || !rc_leaves_rows(c->finding->sampling) || rc_output_track_is_flag(c))
            continue;
        moves = true;
        if (c->is_counter)
            record_role(p, &builder, c->spec.name, "counter",
                        "counts rows, and gets the new numbers");
        else if (t->model == member && !(member->time && c->stream.view.row.elements == 1))
            ok = describe(p, &builder, c, c->spec.name, error);
    }
    if (moves && t->shift != 0)
        record_shift(p, &builder, member->entry->name, t);
    return finish(&builder, ok, error);
}

bool rc_recognised_add_flag(const rc_planning *p, const rc_output_track *course, rc_error *error) {
    rc_builder builder = {0};
    record_role(p, &builder, course->spec.name, "flag",
                "marks where an episode starts or ends, and that row keeps its place");
    return finish(&builder, true, error);
}
