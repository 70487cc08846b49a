/* The attribute that says how a file was made. It also tells a later run that the file is done. */
#include "daemon/resample/run.h"

#include "daemon/dataset/stated.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { RECORD_VERSION = 1 };

/* JSON holds only UTF-8, and a name or a spec may be anything. */
static json_t *any_text(const char *text) {
    json_t *string = json_string(text);
    char *plain = string ? NULL : strdup(text);
    for (char *c = plain; c && *c; c++)
        if ((unsigned char)*c > 0x7f)
            *c = '?';
    string = plain ? json_string(plain) : string;
    free(plain);
    return string;
}

/* All that decides the file's contents. */
static json_t *causes_of(const rc_run *run, const rc_target_file *target) {
    json_t *copies = json_array();
    for (size_t i = 0; i < run->asked->copies.count; i++)
        json_array_append_new(copies, any_text(run->asked->copies.names[i]));
    return json_pack("{s:i, s:f, s:o, s:o, s:{s:o, s:I, s:I}}", "version", RECORD_VERSION, "hz",
                     run->asked->hz, "settings", any_text(run->asked->settings), "copy", copies,
                     "source", "name", any_text(target->name), "bytes",
                     (json_int_t)target->version.size, "modified_ns",
                     (json_int_t)target->version.modified_ns);
}

const char *rc_record_text(const rc_run *run, const rc_target_file *target, rc_names skipped,
                           bool has_links, const char *earlier, rc_arena *arena) {
    json_t *record = causes_of(run, target), *names = json_array();
    json_t *before = earlier ? json_loads(earlier, 0, NULL) : NULL;
    int failed = 0;
    for (size_t i = 0; i < skipped.count; i++)
        failed |= json_array_append_new(names, any_text(skipped.names[i]));
    failed |= json_object_set_new(record, "program", json_string("robocached " RC_VERSION));
    failed |= json_object_set_new(record, "skipped", names);
    failed |= json_object_set_new(record, "linked", json_boolean(has_links));
    failed |= json_object_set_new(record, "earlier", before ? before : json_null());
    char *dumped = failed ? NULL : json_dumps(record, 0);
    const char *text = dumped ? rc_arena_format(arena, "%s", dumped) : NULL;
    free(dumped);
    json_decref(record);
    return text;
}

bool rc_record_matches(const rc_run *run, const rc_target_file *target) {
    rc_arena scratch = {0};
    rc_tree tree = {run->store, NULL, &scratch};
    const char *text = NULL, *key;
    rc_error ignored;
    bool matches = rc_file_stat(target->output, &scratch, &tree.file, &ignored) &&
                   rc_tree_attribute(&tree, "", RC_RECORD_ATTRIBUTE, &text, &ignored) && text;
    json_t *record = matches ? json_loads(text, 0, NULL) : NULL, *causes = causes_of(run, target),
           *value;
    /* Nothing tells whether linked files have changed since. */
    matches = record && causes && !json_is_true(json_object_get(record, "linked"));
    json_object_foreach(causes, key, value) matches &=
        json_equal(value, json_object_get(record, key));
    json_decref(causes);
    json_decref(record);
    rc_arena_free(&scratch);
    return matches;
}
