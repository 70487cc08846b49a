/* The names and texts inside a file. A path here starts at the file's root; "" is the root. */
#ifndef RC_CONTAINERS_HDF5_TREE_H
#define RC_CONTAINERS_HDF5_TREE_H

#include "daemon/containers/container.h"

typedef rc_input rc_tree;

typedef enum rc_node_kind {
    RC_NODE_MISSING,
    RC_NODE_GROUP,
    RC_NODE_DATASET,
    RC_NODE_OTHER
} rc_node_kind;

/* "group/name", or NULL without memory. Either part may be empty. */
const char *rc_tree_join(const rc_tree *tree, const char *group, const char *name);

/* Whether the name is there, even as a link that leads nowhere, or may lie behind a blocked one. */
bool rc_tree_has_link(const rc_tree *tree, const char *path, bool *has, rc_error *error);

/* A dangling link is missing. A dataset that HDF5 cannot open is still a dataset. */
bool rc_tree_kind(const rc_tree *tree, const char *path, rc_node_kind *kind, rc_error *error);

/* The same for what will be read next: it stays open. */
bool rc_tree_open(const rc_tree *tree, const char *path, rc_node_kind *kind, rc_error *error);

/* Whether an external link on its way leads to no file that can be read. */
bool rc_tree_is_blocked(const rc_tree *tree, const char *path, rc_error *why);

/* Whether any part of the path is one. */
bool rc_tree_is_behind_soft_link(const rc_tree *tree, const char *path);

/* The paths of the links below `group` that match `pattern` part by part, in natural order.
 * A link on the way that leads nowhere stands for the matches that it may hide. */
bool rc_tree_match(const rc_tree *tree, const char *group, const char *pattern,
                   bool (*matches)(const char *pattern, const char *name), rc_names *paths,
                   rc_error *error);

/* The groups that a walk is inside, innermost first. */
typedef struct rc_ancestry {
    unsigned long object[2];
    uint64_t file;
    const struct rc_ancestry *parent;
} rc_ancestry;

/* `is_new` is false where a link has led back to one of them. */
bool rc_ancestry_extend(const rc_tree *tree, const rc_ancestry *parent, const char *group,
                        rc_ancestry *own, bool *is_new, rc_error *error);

bool rc_tree_has_attributes(const rc_tree *tree, const char *path, bool *has, rc_error *error);
bool rc_tree_has_attribute(const rc_tree *tree, const char *path, const char *name, bool *has,
                           rc_error *error);

/* In natural order; none where there is no such object. */
bool rc_tree_list_attributes(const rc_tree *tree, const char *path, rc_names *list,
                             rc_error *error);

/* The links in a group, or with `deep` all below it, in natural order. */
bool rc_tree_list(const rc_tree *tree, const char *group, bool deep, rc_names *list,
                  rc_error *error);

/* The links in a group: in the order of their making, if the file has kept that. */
bool rc_tree_list_as_made(const rc_tree *tree, const char *group, rc_names *list, rc_error *error);

/* An attribute that holds one text or number, as text. NULL if there is no such attribute. */
bool rc_tree_attribute(const rc_tree *tree, const char *path, const char *name, const char **text,
                       rc_error *error);

/* A dataset of fixed or variable-length strings. */
bool rc_tree_strings(const rc_tree *tree, const char *path, rc_names *list, rc_error *error);

/* Whether a table has this field, with one string in each row; and those strings. */
bool rc_tree_has_text_field(const rc_tree *tree, const char *table, const char *field, bool *has,
                            rc_error *error);
bool rc_tree_field_strings(const rc_tree *tree, const char *path, const char *field, rc_names *list,
                           rc_error *error);

#endif
