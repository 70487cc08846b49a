#include "daemon/containers/layouts/contents.h"

#include "daemon/containers/layouts/conventions.h"

#include <string.h>

enum { SAMPLED_NAMES = 2048, LARGEST_SAMPLED_GROUP = 256 };

typedef struct contents_walk {
    const rc_tree *tree;
    const rc_location *episode;
    rc_names except;
    rc_contents *contents;
    size_t *names_left; /* NULL for all */
    bool ends_at_rows;  /* it fails, with no error, at a dataset that shows a recording */
} contents_walk;

static bool add_dataset(const contents_walk *w, const char *path, rc_error *error) {
    rc_contents *contents = w->contents;
    const char *name = path + strlen(w->episode->group) + (*w->episode->group != '\0');
    size_t length = strlen(name), suffix = strlen(w->episode->suffix);
    if (length <= suffix || strcmp(name + length - suffix, w->episode->suffix) != 0)
        return true;
    rc_entry entry = {.name =
                          rc_arena_format(w->tree->arena, "%.*s", (int)(length - suffix), name)};
    if (!rc_array_open(w->tree, path, NULL, false, &entry.array, error))
        return false;
    if (w->ends_at_rows && (entry.array.rows >= RC_TELLING_ROWS || entry.array.is_unreadable))
        return false;
    contents->entries =
        rc_arena_grow(w->tree->arena, contents->entries, contents->count, sizeof entry);
    if (!entry.name || !contents->entries)
        return rc_fail_memory(error);
    contents->entries[contents->count++] = entry;
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): to RC_MAX_GROUP_DEPTH */
static bool add_group(const contents_walk *w, const char *group, const rc_ancestry *above,
                      int depth, rc_error *error) {
    const rc_tree *tree = w->tree;
    rc_ancestry own;
    bool is_new;
    rc_names names;
    if (depth > RC_MAX_GROUP_DEPTH)
        return rc_fail(error, RC_ERROR_DATA, "%s: %s: groups nest over %d deep", tree->file->path,
                       group, RC_MAX_GROUP_DEPTH);
    if (!rc_ancestry_extend(tree, above, group, &own, &is_new, error) ||
        !rc_tree_list(tree, group, false, &names, error))
        return false;
    if (w->names_left && depth > 0 && names.count > LARGEST_SAMPLED_GROUP)
        return true;
    if (w->names_left) {
        names.count = names.count < *w->names_left ? names.count : *w->names_left;
        *w->names_left -= names.count;
    }
    bool ok = true;
    for (size_t i = 0; ok && is_new && i < names.count; i++) {
        const char *path = rc_tree_join(tree, group, names.names[i]);
        rc_node_kind kind = RC_NODE_MISSING;
        ok = path ? rc_tree_kind(tree, path, &kind, error) : rc_fail_memory(error);
        if (ok && kind == RC_NODE_DATASET)
            ok = add_dataset(w, path, error);
        else if (ok && kind == RC_NODE_GROUP && !rc_names_contain(w->except, path))
            ok = add_group(w, path, &own, depth + 1, error);
        else if (ok && kind == RC_NODE_MISSING)
            ok = rc_names_add(&w->contents->dangling, path, tree->arena, error);
    }
    return ok;
}

bool rc_contents_list(const rc_tree *tree, const rc_location *episode, rc_names except,
                      rc_contents *contents, rc_error *error) {
    *contents = (rc_contents){0};
    return add_group(&(contents_walk){tree, episode, except, .contents = contents}, episode->group,
                     NULL, 0, error);
}

bool rc_contents_sample(const rc_tree *tree, const rc_location *episode, rc_contents *contents,
                        rc_error *error) {
    *contents = (rc_contents){0};
    return add_group(
        &(contents_walk){tree, episode, {0}, contents, .names_left = &(size_t){SAMPLED_NAMES}},
        episode->group, NULL, 0, error);
}

static bool has_no_rows(const rc_contents *contents, bool is_file) {
    bool has_rows = false, has_none = false, acts = false, has_no_actions = false;
    for (const rc_entry *e = contents->entries; e < contents->entries + contents->count; e++) {
        bool is_action = rc_names_actions(e->name);
        has_rows |= e->array.rows > 0;
        has_none |= e->array.has_no_rows;
        acts |= is_action && e->array.rows > 0;
        has_no_actions |= is_action && e->array.has_no_rows;
        if (e->array.rows == 0 && !e->array.has_no_rows && !e->array.is_single)
            return false;
    }
    return has_rows ? has_no_actions && !acts : has_none || !is_file;
}

bool rc_contents_are_empty(const rc_tree *tree, const rc_location *episode) {
    if (episode->divider)
        return episode->rows == 0;
    rc_arena scratch = {0};
    rc_tree own = {tree->store, tree->file, &scratch};
    rc_contents contents = {0};
    rc_error ignored;
    bool is_empty =
        add_group(&(contents_walk){&own, episode, .contents = &contents, .ends_at_rows = true},
                  episode->group, NULL, 0, &ignored) &&
        contents.dangling.count == 0 && has_no_rows(&contents, !episode->name);
    rc_arena_free(&scratch);
    return is_empty;
}
