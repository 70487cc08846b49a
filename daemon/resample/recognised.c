#include "daemon/resample/recognised.h"

#include "daemon/base/pen.h"

/* Takes `facts`. */
static void record(const rc_planning *p, rc_pen *pen, const char *name, json_t *facts) {
    json_t *key = rc_pen_json(pen, name);
    json_t *own = json_pack("{s:o}", json_string_value(key), facts);
    pthread_mutex_lock(&p->run->lock);
    pen->dry |= json_object_update_recursive(p->recognised->streams, own) != 0;
    json_decref(own); /* its members are shared by now */
    pthread_mutex_unlock(&p->run->lock);
    json_decref(key);
}

static void record_role(const rc_planning *p, rc_pen *pen, const char *name, const char *role,
                        const char *meaning) {
    record(p, pen, name, json_pack("{s:s}", "role", role));
    pen->dry |= !rc_remarks_add_line(&p->run->remarks, RC_LINE_RECOGNISED,
                                     rc_pen_format(pen, "%s %s", name, meaning));
}

static void record_kinds(const rc_planning *p, rc_pen *pen, const rc_course *course,
                         const char *name) {
    rc_kinds_spec kinds = course->stream.kinds;
    for (const rc_kind_spec *k = kinds.entries; k && k < kinds.entries + kinds.count; k++)
        if (k->is_recognised)
            record(p, pen, name,
                   json_pack("{s:{s:s}}", "kinds",
                             rc_pen_format(pen, "%ld:%ld", k->columns.start, k->columns.stop),
                             rc_kind_names[k->kind]));
    if (course->spec.interp < 0 && course->stream.interp == RC_INTERP_NEAREST)
        record(p, pen, name, json_pack("{s:s}", "interp", "nearest"));
}

static bool describe(const rc_planning *p, rc_pen *pen, const rc_course *course, const char *name,
                     rc_error *error) {
    rc_names lines[RC_LINE_COUNT] = {0};
    rc_stream_spec spec = course->spec;
    spec.name = name;
    record_kinds(p, pen, course, name);
    if (!rc_stream_describe(&spec, &course->stream.view.row, course->finding->sampling,
                            course->traits, &pen->arena, &lines[RC_LINE_RECOGNISED],
                            &lines[RC_LINE_ADVICE], error))
        return false;
    for (rc_line_kind kind = 0; kind < RC_LINE_COUNT; kind++)
        for (size_t i = 0; i < lines[kind].count; i++)
            pen->dry |= !rc_remarks_add_line(&p->run->remarks, kind, lines[kind].names[i]);
    return true;
}

static void record_shift(const rc_planning *p, rc_pen *pen, const char *name,
                         const rc_treating *t) {
    const char *partner = t->partner ? t->partner->entry->name : "its row";
    record_role(p, pen, name, t->shift > 0 ? "next" : "previous",
                rc_pen_format(pen, "is one step %s %s, and stays so at the new rate",
                              t->shift > 0 ? "ahead of" : "behind", partner));
    if (t->partner)
        record(p, pen, name, json_pack("{s:o}", "of", rc_pen_json(pen, partner)));
}

static bool finish(rc_pen *pen, bool ok, rc_error *error) {
    ok = ok && rc_pen_check(pen, error);
    rc_arena_free(&pen->arena);
    return ok;
}

bool rc_recognised_add_member(const rc_planning *p, size_t index, rc_error *error) {
    const rc_member *member = &p->roster->members[index];
    const rc_treating *t = &p->treatings[index];
    rc_pen pen = {0};
    bool ok = true, moves = false;
    for (const rc_course *c = p->drafts + t->first; ok && c < p->drafts + t->end; c++) {
        if (!c->finding || !rc_leaves_rows(c->finding->sampling) || rc_course_is_flag(c))
            continue;
        moves = true;
        if (c->is_counter)
            record_role(p, &pen, c->spec.name, "counter", "counts rows, and gets the new numbers");
        else if (t->model == member && !(member->time && c->stream.view.row.elements == 1))
            ok = describe(p, &pen, c, c->spec.name, error);
    }
    if (moves && t->shift != 0)
        record_shift(p, &pen, member->entry->name, t);
    return finish(&pen, ok, error);
}

bool rc_recognised_add_flag(const rc_planning *p, const rc_course *course, rc_error *error) {
    rc_pen pen = {0};
    record_role(p, &pen, course->spec.name, "flag",
                "marks where an episode starts or ends, and that row keeps its place");
    return finish(&pen, true, error);
}
