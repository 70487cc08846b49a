#include "daemon/dataset/layout.h"

#include "daemon/dataset/flat.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

/* A dangling link counts, so that its episode is reported and not passed over. */
static bool add_unless_dataset(const rc_tree *tree, const char *parent, const char *name,
                               rc_names *groups, rc_error *error) {
    rc_node_kind kind;
    return rc_tree_kind(tree, parent, name, &kind, error) &&
           (kind == RC_NODE_DATASET ||
            rc_names_add(groups, rc_tree_join(tree, parent, name), tree->arena, error));
}

static bool match_pattern(const rc_tree *tree, const char *pattern, rc_names *groups,
                          rc_error *error) {
    char *parts = rc_arena_format(tree->arena, "%s", pattern), *rest;
    if (!parts || !rc_names_add(groups, "", tree->arena, error))
        return rc_fail_memory(error);
    for (char *part = strtok_r(parts, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
        rc_names parents = *groups, children;
        *groups = (rc_names){0};
        for (size_t i = 0; i < parents.count; i++) {
            if (!rc_tree_list(tree, parents.names[i], false, &children, error))
                return false;
            for (size_t j = 0; j < children.count; j++)
                if (fnmatch(part, children.names[j], 0) == 0 &&
                    !add_unless_dataset(tree, parents.names[i], children.names[j], groups, error))
                    return false;
        }
    }
    return groups->count > 0 ||
           rc_fail(error, RC_ERROR_DATA, "%s holds no episodes: no group matches '%s'",
                   tree->file->path, pattern);
}

static size_t stem_length(const char *name) {
    size_t length = strlen(name);
    while (length > 0 && isdigit((unsigned char)name[length - 1]))
        length--;
    return length;
}

static bool is_numbered(const char *name) {
    return name[stem_length(name)] != '\0';
}

static bool same_series(const char *a, const char *b) {
    size_t stem = stem_length(a);
    return is_numbered(a) && is_numbered(b) && stem == stem_length(b) && strncmp(a, b, stem) == 0;
}

static bool add_subgroups(const rc_tree *tree, const char *parent, rc_names *groups,
                          bool *has_dataset, rc_error *error) {
    rc_names children;
    if (!rc_tree_list(tree, parent, false, &children, error))
        return false;
    size_t before = groups->count;
    for (size_t i = 0; i < children.count; i++)
        if (!add_unless_dataset(tree, parent, children.names[i], groups, error))
            return false;
    *has_dataset |= groups->count - before < children.count;
    return true;
}

static bool holds(const rc_tree *tree, const char *group, const char *path, bool *found,
                  rc_error *error) {
    rc_node_kind kind = RC_NODE_MISSING;
    bool ok = rc_tree_kind(tree, group, path, &kind, error);
    *found = kind != RC_NODE_MISSING;
    return ok;
}

/* Episodes lie at the root, or in a group there that is not itself one of a series. */
static bool list_candidates(const rc_tree *tree, rc_names *candidates, bool *has_dataset,
                            rc_error *error) {
    if (!add_subgroups(tree, "", candidates, has_dataset, error))
        return false;
    for (size_t i = 0, at_root = candidates->count; i < at_root; i++) {
        const char *group = candidates->names[i];
        rc_node_kind kind = RC_NODE_MISSING;
        if (!is_numbered(group) && (!rc_tree_kind(tree, "", group, &kind, error) ||
                                    (kind == RC_NODE_GROUP &&
                                     !add_subgroups(tree, group, candidates, has_dataset, error))))
            return false;
    }
    return true;
}

/* The first numbered group that holds the stream. Failing that any numbered group, if the file has
 * nothing but groups, so that a misspelt stream is reported in an episode. */
static bool find_leader(const rc_tree *tree, rc_names candidates, bool has_dataset,
                        const char *stream_path, const char **leader, rc_error *error) {
    *leader = NULL;
    bool found = false;
    for (size_t i = 0; i < candidates.count && !found; i++) {
        if (!is_numbered(candidates.names[i]))
            continue;
        if (!holds(tree, candidates.names[i], stream_path, &found, error))
            return false;
        if (found || (!*leader && !has_dataset))
            *leader = candidates.names[i];
    }
    return true;
}

static bool fail_ambiguous(const rc_tree *tree, const char *one, const char *other,
                           const char *example, rc_error *error) {
    return rc_fail(error, RC_ERROR_DATA,
                   "%s: both %s and %s look like episodes; say which are, as in layout: file or "
                   "layout: {groups: \"%.*s*\"}",
                   tree->file->path, one, other, (int)stem_length(example), example);
}

static bool detect_series(const rc_tree *tree, const char *stream_path, rc_names *groups,
                          rc_error *error) {
    rc_names candidates = {0};
    bool has_dataset = false, found = false, at_root;
    const char *leader;
    if (!holds(tree, "", stream_path, &at_root, error) ||
        !list_candidates(tree, &candidates, &has_dataset, error) ||
        !find_leader(tree, candidates, has_dataset || at_root, stream_path, &leader, error))
        return false;
    if (at_root)
        return !leader || fail_ambiguous(tree, "the root", leader, leader, error);
    if (!has_dataset && candidates.count <= 1 && !leader)
        return rc_fail(error, RC_ERROR_DATA, "%s holds no episodes", tree->file->path);
    for (size_t i = 0; leader && i < candidates.count; i++) {
        const char *group = candidates.names[i];
        bool ok = same_series(leader, group) ? rc_names_add(groups, group, tree->arena, error)
                                             : holds(tree, group, stream_path, &found, error);
        if (!ok)
            return false;
        if (found)
            return fail_ambiguous(tree, leader, group, leader, error);
    }
    return true;
}

bool rc_layout_episodes(const rc_tree *tree, rc_layout_spec layout, const char *stream_path,
                        rc_names *groups, rc_error *error) {
    *groups = (rc_names){0};
    if (layout.kind == RC_LAYOUT_GROUPS)
        return match_pattern(tree, layout.groups, groups, error);
    if (layout.kind == RC_LAYOUT_DETECT) {
        if (!detect_series(tree, stream_path, groups, error))
            return false;
        if (groups->count > 0)
            return true;
        if (!rc_refuse_flat_episodes(tree, stream_path, error))
            return false;
    }
    return rc_names_add(groups, "", tree->arena, error);
}
