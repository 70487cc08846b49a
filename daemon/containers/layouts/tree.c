#include "daemon/containers/layouts/tree.h"

const char *rc_tree_join(const rc_tree *tree, const char *group, const char *name) {
    return rc_arena_format(tree->arena, "%s%s%s", group, *group && *name ? "/" : "", name);
}

bool rc_tree_match(const rc_tree *tree, const char *group, const char *pattern,
                   bool (*matches)(const char *pattern, const char *name), rc_names *paths,
                   rc_error *error) {
    char *parts = rc_arena_format(tree->arena, "%s", pattern), *rest;
    *paths = (rc_names){0};
    if (!parts || !rc_names_add(paths, group, tree->arena, error))
        return rc_fail_memory(error);
    for (char *part = strtok_r(parts, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
        rc_names parents = *paths;
        *paths = (rc_names){0};
        for (size_t i = 0; i < parents.count; i++) {
            rc_node_kind kind;
            rc_names children = {0};
            if (!rc_tree_kind(tree, parents.names[i], &kind, error) ||
                (kind == RC_NODE_GROUP &&
                 !rc_tree_list(tree, parents.names[i], false, &children, error)) ||
                (kind == RC_NODE_MISSING && parents.names[i] != group &&
                 !rc_names_add(paths, parents.names[i], tree->arena, error)))
                return false;
            for (size_t j = 0; j < children.count; j++)
                if (matches(part, children.names[j]) &&
                    !rc_names_add(paths, rc_tree_join(tree, parents.names[i], children.names[j]),
                                  tree->arena, error))
                    return false;
        }
    }
    return true;
}

bool rc_ancestry_extend(const rc_tree *tree, const rc_ancestry *parent, const char *group,
                        rc_ancestry *own, bool *is_new, rc_error *error) {
    own->parent = parent;
    if (!rc_tree_of(tree)->identify(tree, group, &own->group, error))
        return false;
    while (parent && memcmp(&parent->group, &own->group, sizeof own->group) != 0)
        parent = parent->parent;
    *is_new = !parent;
    return true;
}
