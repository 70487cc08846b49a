#include "daemon/containers/layouts/location.h"

#include "daemon/base/text.h"

#include <string.h>

/* The things that a PATH names. */
typedef struct path_search {
    rc_tree tree;
    const rc_location *episode;
    rc_address first;
    const char *second;
    rc_node_kind kind; /* of the first */
} path_search;

/* Looks for objects at the first `length` bytes of `path`. The rest is their field or attribute. */
static bool try_object(path_search *s, const char *path, size_t length, rc_error *error) {
    const char *rest = path + length;
    bool is_attribute = *rest == '@';
    const char *pattern = rc_arena_format(s->tree.arena, "%.*s%s", (int)length, path,
                                          length ? s->episode->suffix : "");
    rc_names objects = {0};
    if (!pattern)
        return rc_fail_memory(error);
    if (strchr(pattern, '*')
            ? !rc_tree_match(&s->tree, s->episode->group, pattern, rc_star_match, &objects, error)
            : !rc_names_add(&objects, rc_tree_join(&s->tree, s->episode->group, pattern),
                            s->tree.arena, error))
        return false;
    for (size_t i = 0; i < objects.count && !s->second; i++) {
        rc_node_kind kind;
        bool bears = true;
        if (!rc_tree_of(&s->tree)->open(&s->tree, objects.names[i], &kind, error) ||
            (is_attribute && !rc_tree_of(&s->tree)->has_attribute(&s->tree, objects.names[i],
                                                                  rest + 1, &bears, error)))
            return false;
        if (kind == RC_NODE_MISSING || kind == RC_NODE_OTHER || !bears ||
            (*rest == '/' && kind != RC_NODE_DATASET))
            continue;
        if (s->first.object) {
            s->second = objects.names[i];
            continue;
        }
        s->kind = kind;
        s->first = (rc_address){objects.names[i], *rest == '/' ? rest + 1 : NULL,
                                is_attribute ? rest + 1 : NULL};
    }
    return true;
}

/* Names may hold '@' themselves, so the whole path comes first, then ever shorter heads. */
static bool run_search(path_search *s, const char *path, rc_error *error) {
    size_t whole = strlen(path);
    for (size_t length = whole + 1; length-- > 0 && !s->first.object;)
        if ((length == whole || path[length] == '@' || path[length] == '/') &&
            !try_object(s, path, length, error))
            return false;
    return true;
}

bool rc_location_holds(const rc_tree *tree, const rc_location *episode, const char *path,
                       bool *holds, rc_error *error) {
    rc_arena scratch = {0};
    path_search s = {.tree = {tree->store, tree->file, &scratch}, .episode = episode};
    bool ok = run_search(&s, path, error);
    *holds = s.first.object != NULL;
    rc_arena_free(&scratch);
    return ok;
}

static void explain_group(const path_search *s, const char *path, rc_error *error) {
    rc_names inside = {0};
    rc_tree_list(&s->tree, s->first.object, true, &inside, NULL);
    if (inside.count)
        rc_error_set(error, RC_ERROR_DATA, "is a group; name a dataset in it, such as '%s/%s'",
                     path, inside.names[0]);
    else
        rc_error_set(error, RC_ERROR_DATA, "is an empty group");
}

static void explain_absence(const path_search *s, const char *path, rc_error *error) {
    rc_names present = {0};
    bool listed = rc_tree_list(&s->tree, s->episode->group, true, &present, NULL);
    const char *wanted = rc_arena_format(s->tree.arena, "%s%s", path, s->episode->suffix);
    const char *nearest = wanted ? rc_nearest_word(wanted, present.names, present.count) : NULL;
    const char *what = strchr(path, '@')   ? "no such attribute"
                       : strchr(path, '*') ? "no dataset matches"
                                           : "no such dataset";
    const char *whole = wanted ? rc_tree_join(&s->tree, s->episode->group, wanted) : NULL;
    rc_error why;
    if (whole && rc_tree_of(&s->tree)->is_blocked(&s->tree, whole, &why))
        rc_error_set(error, why.status, "cannot be opened: %s", why.message);
    else if (!listed || (nearest && strcmp(nearest, wanted) == 0))
        rc_error_set(error, RC_ERROR_DATA,
                     "cannot be opened: a link on its way leads nowhere, or the file is damaged");
    else if (nearest && !strchr(path, '@'))
        rc_error_set(error, RC_ERROR_DATA, "%s; the nearest name is '%s'", what, nearest);
    else if (present.count && !strchr(path, '@'))
        rc_error_set(error, RC_ERROR_DATA, "%s; the group has %s", what,
                     rc_choices_text(present.names, present.count).text);
    else
        rc_error_set(error, RC_ERROR_DATA, "%s", what);
}

static bool check_found(const path_search *s, const char *path, rc_error *error) {
    if (!s->first.object && !error)
        return false; /* an explanation lists the whole group */
    if (!s->first.object)
        explain_absence(s, path, error);
    else if (s->second)
        rc_error_set(error, RC_ERROR_DATA, "'*' must match once, but matches both %s and %s",
                     s->first.object, s->second);
    else if (s->kind == RC_NODE_GROUP && !s->first.attribute)
        explain_group(s, path, error);
    else
        return true;
    const char *group = s->episode->group;
    int object = (int)strcspn(path, "@");
    rc_error_prefix(error, "%s: %s%s%.*s%s%s", s->tree.file->path, group,
                    *group && object ? "/" : "", object, path, object ? s->episode->suffix : "",
                    path + object);
    return false;
}

bool rc_location_find(const rc_tree *tree, const rc_location *episode, const char *path,
                      rc_address *address, rc_error *error) {
    rc_arena scratch = {0};
    path_search s = {.tree = {tree->store, tree->file, &scratch}, .episode = episode};
    bool ok = run_search(&s, path, error) && check_found(&s, path, error);
    *address = s.first;
    if (ok && !(address->object = rc_arena_format(tree->arena, "%s", s.first.object)))
        ok = rc_fail_memory(error);
    rc_arena_free(&scratch);
    return ok;
}
