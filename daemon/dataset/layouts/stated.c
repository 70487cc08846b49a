#include "daemon/dataset/stated.h"

#include "daemon/base/limits.h"
#include "daemon/base/text.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum fact { RATE, TASK, SAMPLES } fact;

/* With `keys`, the attribute is JSON and the fact lies under them. Later rows win. */
static const struct place {
    fact fact;
    const char *attribute;
    const char *keys[2];
} places[] = {
    {RATE, RC_RECORD_ATTRIBUTE, {"hz"}},
    {RATE, "fps", {NULL}},
    {RATE, "hz", {NULL}},
    {RATE, "env_info", {"control_freq"}},               /* robosuite */
    {RATE, "env_args", {"env_kwargs", "control_freq"}}, /* robomimic and its relatives */
    {SAMPLES, "num_samples", {NULL}},
    {TASK, "task", {NULL}},
    {TASK, "language_instruction", {NULL}},
    {TASK, "current_task", {NULL}},                   /* DROID */
    {TASK, "problem_info", {"language_instruction"}}, /* LIBERO */
    {TASK, "ep_meta", {"lang"}},                      /* RoboCasa */
};

/* Python writes NaN and Infinity into JSON. Blanks them to 0, in place and outside strings. */
static void blank_python_constants(char *text) {
    bool quoted = false;
    for (char *c = text; *c; c++) {
        if (quoted && *c == '\\' && c[1])
            c++;
        else if (*c == '"')
            quoted = !quoted;
        else if (!quoted && strncmp(c, "NaN", 3) == 0)
            *(char *)memset(c, ' ', 3) = '0';
        else if (!quoted && strncmp(c, "Infinity", 8) == 0)
            *(char *)memset(c, ' ', 8) = '0';
    }
}

/* Replaces `text` with what its JSON has under `keys`, or with NULL. */
static bool look_inside(rc_arena *scratch, const char *const keys[2], const char **text) {
    char *copy = rc_arena_format(scratch, "%s", *text);
    if (!copy)
        return false;
    blank_python_constants(copy);
    json_t *root = json_loads(copy, JSON_DECODE_INT_AS_REAL, NULL);
    json_t *value = json_object_get(root, keys[0]);
    if (keys[1])
        value = json_object_get(value, keys[1]);
    bool found = json_is_string(value) || json_is_number(value);
    *text = !found                  ? NULL
            : json_is_string(value) ? rc_arena_format(scratch, "%s", json_string_value(value))
                                    : rc_arena_format(scratch, "%.17g", json_number_value(value));
    json_decref(root);
    return !found || *text;
}

/* 0 unless it is a number in a rate's range. */
static double positive_number(const char *text) {
    if (!text)
        return 0;
    char *rest;
    double number = strtod(text, &rest);
    return number >= RC_MIN_HZ && number <= RC_MAX_HZ && !*rest ? number : 0;
}

/* One that cannot be read, such as "30 Hz", still hides those above it, which may be wrong here.
 * But resampling has left such an attribute as it was, and its record has the true rate. */
static void take_rate(const struct place *place, double hz, rc_stated *stated) {
    stated->is_resampled |= hz > 0 && strcmp(place->attribute, RC_RECORD_ATTRIBUTE) == 0;
    if (hz > 0 || !stated->is_resampled)
        stated->hz = hz;
}

static bool read_place(const rc_tree *view, rc_arena *keep, const char *group,
                       const struct place *place, rc_stated *stated, rc_error *error) {
    const char *text;
    if (!rc_tree_attribute(view, group, place->attribute, &text, error))
        return false;
    if (text && place->keys[0] && !look_inside(view->arena, place->keys, &text))
        return rc_fail_memory(error);
    if (place->fact == TASK)
        return !text || !*text || (stated->task = rc_arena_format(keep, "%s", text)) ||
               rc_fail_memory(error);
    if (place->fact == SAMPLES)
        stated->samples = positive_number(text);
    else if (text || !place->keys[0])
        take_rate(place, positive_number(text), stated);
    return true;
}

bool rc_stated_read(const rc_tree *tree, const char *group, rc_stated *stated, rc_error *error) {
    rc_arena scratch = {0};
    rc_tree view = {tree->store, tree->file, &scratch};
    rc_names present;
    bool ok = rc_tree_list_attributes(&view, group, &present, error);
    for (size_t i = 0; ok && i < sizeof places / sizeof *places; i++)
        ok = !rc_names_contain(present, places[i].attribute) ||
             read_place(&view, tree->arena, group, &places[i], stated, error);
    rc_arena_free(&scratch);
    return ok;
}

bool rc_stated_above(const rc_tree *tree, const char *group, rc_inheritance *above,
                     rc_error *error) {
    size_t length = (size_t)(rc_last_part(group) - group);
    if (above->parent && strlen(above->parent) == length &&
        strncmp(above->parent, group, length) == 0)
        return true;
    *above = (rc_inheritance){.parent = rc_arena_format(tree->arena, "%.*s", (int)length, group)};
    if (!above->parent)
        return rc_fail_memory(error);
    for (size_t end = 0; end <= length; end++) {
        if (end > 0 && group[end] != '/')
            continue;
        const char *ancestor = rc_arena_format(tree->arena, "%.*s", (int)end, group);
        if (!(ancestor ? rc_stated_read(tree, ancestor, &above->stated, error)
                       : rc_fail_memory(error)))
            return false;
    }
    return true;
}

bool rc_stated_of_episode(const rc_tree *tree, const char *group, rc_inheritance *above,
                          rc_stated *stated, rc_error *error) {
    if (!rc_stated_above(tree, group, above, error))
        return false;
    *stated = above->stated;
    stated->samples = 0;
    return !*group || rc_stated_read(tree, group, stated, error);
}

bool rc_rates_differ(double given, double stated) {
    return given > 0 && stated > 0 && fabs(given / stated - 1) > 1e-6;
}

/* In place of parsing and printing, which would change what else Python has written there. Of the
 * numbers under this key at any depth, it finds the one whose change shows. NULL without memory. */
static const char *rewrite_json(rc_arena *scratch, const char *json, const struct place *place,
                                double hz) {
    const char *key = rc_arena_format(scratch, "\"%s\"", place->keys[place->keys[1] != NULL]);
    for (const char *at = json; key && (at = strstr(at, key));) {
        at += strlen(key);
        at += strspn(at, " \t\r\n:\"");
        const char *changed =
            rc_arena_format(scratch, "%.*s%s%s", (int)(at - json), json, rc_number_text(hz).text,
                            at + strspn(at, "0123456789.eE+-"));
        const char *value = changed;
        if (!changed || !look_inside(scratch, place->keys, &value))
            return NULL;
        if (value && strtod(value, NULL) == hz)
            return changed;
    }
    return key ? json : NULL;
}

bool rc_stated_rewrite(const rc_tree *tree, const rc_replica *replica, const char *path, double hz,
                       rc_error *error) {
    for (const struct place *place = places; place < places + sizeof places / sizeof *places;
         place++) {
        rc_stated stated = {0};
        const char *text;
        if (place->fact == RATE && !read_place(tree, tree->arena, path, place, &stated, error))
            return false;
        if (stated.hz == 0 || stated.hz == hz)
            continue;
        if (!place->keys[0]) {
            if (!rc_replica_set_number(replica, path, place->attribute, hz, error))
                return false;
            continue;
        }
        if (!rc_tree_attribute(tree, path, place->attribute, &text, error))
            return false;
        if (!(text = rewrite_json(tree->arena, text, place, hz)))
            return rc_fail_memory(error);
        if (!rc_replica_set_text(replica, path, place->attribute, text, error))
            return false;
    }
    return true;
}
