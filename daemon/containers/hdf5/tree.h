/* An HDF5 file as a tree, and what only HDF5's trees can tell. */
#pragma once

#include "daemon/containers/layouts/tree.h"

extern const rc_tree_ops rc_hdf5_tree;

/* Whether any part of the path is a soft link. */
bool rc_tree_is_behind_soft_link(const rc_tree *tree, const char *path);

bool rc_tree_has_attributes(const rc_tree *tree, const char *path, bool *has, rc_error *error);

/* The links in a group: in the order of their making, if the file has kept that. */
bool rc_tree_list_as_made(const rc_tree *tree, const char *group, rc_names *list, rc_error *error);
