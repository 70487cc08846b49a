/* The attribute that says how a file was made. It also tells a later run that the file is done. */
#include "daemon/resample/run.h"

#include "daemon/base/pen.h"
#include "daemon/dataset/stated.h"

#include <jansson.h>
#include <stdlib.h>

enum { RECORD_VERSION = 1 };

/* All that decides the file's contents. */
static json_t *causes_of(rc_pen *pen, const rc_run *run, const rc_target_file *target) {
    json_t *copies = json_array();
    for (size_t i = 0; i < run->conversion->copies.count; i++)
        rc_pen_append(pen, copies, rc_pen_json(pen, run->conversion->copies.names[i]));
    return json_pack("{s:i, s:f, s:o, s:o, s:{s:o, s:I, s:I}}", "version", RECORD_VERSION, "hz",
                     run->conversion->hz, "settings", rc_pen_json(pen, run->conversion->settings),
                     "copy", copies, "source", "name", rc_pen_json(pen, target->name), "bytes",
                     (json_int_t)target->version.size, "modified_ns",
                     (json_int_t)target->version.modified_ns);
}

const char *rc_record_text(const rc_run *run, const rc_target_file *target, rc_names skipped,
                           bool has_links, const char *earlier, rc_arena *arena) {
    rc_pen pen = {0};
    json_t *record = causes_of(&pen, run, target), *names = json_array();
    for (size_t i = 0; i < skipped.count; i++)
        rc_pen_append(&pen, names, rc_pen_json(&pen, skipped.names[i]));
    json_t *rest =
        json_pack("{s:s, s:o, s:b, s:o?}", "program", "robocached " RC_VERSION, "skipped", names,
                  "linked", has_links, "earlier", earlier ? json_loads(earlier, 0, NULL) : NULL);
    char *dumped =
        json_object_update_new(record, rest) == 0 && !pen.dry ? json_dumps(record, 0) : NULL;
    const char *text = dumped ? rc_arena_format(arena, "%s", dumped) : NULL;
    free(dumped);
    json_decref(record);
    rc_arena_free(&pen.arena);
    return text;
}

static json_t *read_record(rc_store *store, const char *path, rc_arena *arena) {
    rc_tree tree = {store, NULL, arena};
    const char *text = NULL;
    rc_error ignored;
    bool found = rc_file_stat(path, arena, &tree.file, &ignored) &&
                 rc_tree_attribute(&tree, "", RC_RECORD_ATTRIBUTE, &text, &ignored) && text;
    return found ? json_loads(text, 0, NULL) : NULL;
}

const char *rc_record_mismatch(const rc_run *run, const rc_target_file *target) {
    rc_pen pen = {0};
    json_t *record = read_record(run->store, target->output, &pen.arena);
    json_t *causes = causes_of(&pen, run, target), *value;
    bool matches = causes && !pen.dry;
    const char *key;
    json_object_foreach(causes, key, value) {
        matches &= json_equal(value, json_object_get(record, key));
    }
    const char *mismatch = json_integer_value(json_object_get(record, "version")) > RECORD_VERSION
                               ? "was made by a later robocached"
                           : !matches ? "was not made from this input with these settings"
                           : json_is_true(json_object_get(record, "linked"))
                               ? "took data from linked files, which may have changed"
                               : NULL;
    json_decref(causes);
    json_decref(record);
    rc_arena_free(&pen.arena);
    return mismatch;
}
