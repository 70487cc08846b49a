/* A format of groups, arrays and attributes, as the layouts see it. A path starts at the root,
 * which is "". Results live in the tree's arena. */
#pragma once

#include "daemon/containers/container.h"

typedef rc_input rc_tree;

typedef enum rc_node_kind {
    RC_NODE_MISSING,
    RC_NODE_GROUP,
    RC_NODE_DATASET,
    RC_NODE_OTHER
} rc_node_kind;

/* Its arrays are read through their container. */
typedef struct rc_tree_ops {
    /* A dangling link is missing. A dataset that cannot be opened is still a dataset. */
    bool (*kind)(const rc_tree *tree, const char *path, rc_node_kind *kind, rc_error *error);
    /* The same for what will be read next, which may stay open. */
    bool (*open)(const rc_tree *tree, const char *path, rc_node_kind *kind, rc_error *error);
    /* The links in a group, or with `deep` all below it, in natural order. */
    bool (*list)(const rc_tree *tree, const char *group, bool deep, rc_names *list,
                 rc_error *error);
    /* In natural order; none where there is no such object. */
    bool (*list_attributes)(const rc_tree *tree, const char *path, rc_names *list, rc_error *error);
    bool (*has_attribute)(const rc_tree *tree, const char *path, const char *name, bool *has,
                          rc_error *error);
    /* An attribute that holds one text or number, as text. NULL if there is no such attribute. */
    bool (*attribute)(const rc_tree *tree, const char *path, const char *name, const char **text,
                      rc_error *error);
    /* Describes any dataset, or with `attribute` an attribute of any object. What could not be read
     * exactly gets a `fault`; `rows` is still its length, or 0 for a single value. */
    bool (*open_array)(const rc_tree *tree, const char *object, const char *attribute, bool whole,
                       rc_array *array, rc_error *error);
    /* The strings of a dataset, or of its `field` unless that is NULL. */
    bool (*strings)(const rc_tree *tree, const char *path, const char *field, rc_names *list,
                    rc_error *error);
    /* Whether a table has this field, with one string in each row. */
    bool (*has_text_field)(const rc_tree *tree, const char *table, const char *field, bool *has,
                           rc_error *error);
    /* Whether the name is there, even as a link that leads nowhere, or may lie behind a blocked
     * one. */
    bool (*has_link)(const rc_tree *tree, const char *path, bool *has, rc_error *error);
    /* Whether a link on its way leads to no file that can be read. `error` then says why. */
    bool (*is_blocked)(const rc_tree *tree, const char *path, rc_error *error);
    /* The same for every path that leads to this group. */
    bool (*identify)(const rc_tree *tree, const char *group, rc_identity *identity,
                     rc_error *error);
} rc_tree_ops;

static inline const rc_tree_ops *rc_tree_of(const rc_tree *tree) {
    return rc_container_of(tree->file)->tree;
}

/* Short forms of those that are called most. */
static inline bool rc_tree_kind(const rc_tree *tree, const char *path, rc_node_kind *kind,
                                rc_error *error) {
    return rc_tree_of(tree)->kind(tree, path, kind, error);
}

static inline bool rc_tree_list(const rc_tree *tree, const char *group, bool deep, rc_names *list,
                                rc_error *error) {
    return rc_tree_of(tree)->list(tree, group, deep, list, error);
}

static inline bool rc_tree_list_attributes(const rc_tree *tree, const char *path, rc_names *list,
                                           rc_error *error) {
    return rc_tree_of(tree)->list_attributes(tree, path, list, error);
}

static inline bool rc_tree_attribute(const rc_tree *tree, const char *path, const char *name,
                                     const char **text, rc_error *error) {
    return rc_tree_of(tree)->attribute(tree, path, name, text, error);
}

static inline bool rc_array_open(const rc_tree *tree, const char *object, const char *attribute,
                                 bool whole, rc_array *array, rc_error *error) {
    return rc_tree_of(tree)->open_array(tree, object, attribute, whole, array, error);
}

static inline bool rc_tree_strings(const rc_tree *tree, const char *path, rc_names *list,
                                   rc_error *error) {
    return rc_tree_of(tree)->strings(tree, path, NULL, list, error);
}

static inline bool rc_array_fields(const rc_tree *tree, const rc_array *table, rc_fields *fields,
                                   rc_error *error) {
    return table->container->fields(tree, table, fields, error);
}

/* "group/name", or NULL without memory. Either part may be empty. */
const char *rc_tree_join(const rc_tree *tree, const char *group, const char *name);

/* The paths of the links below `group` that match `pattern` part by part, in natural order.
 * A link on the way that leads nowhere stands for the matches that it may hide. */
bool rc_tree_match(const rc_tree *tree, const char *group, const char *pattern,
                   bool (*matches)(const char *pattern, const char *name), rc_names *paths,
                   rc_error *error);

/* The groups that a walk is inside, innermost first. */
typedef struct rc_ancestry {
    rc_identity group;
    const struct rc_ancestry *parent;
} rc_ancestry;

/* `is_new` is false where a link has led back to one of them. */
bool rc_ancestry_extend(const rc_tree *tree, const rc_ancestry *parent, const char *group,
                        rc_ancestry *own, bool *is_new, rc_error *error);
