/* Files that keep many episodes one after another in the same arrays. */
#ifndef RC_DATASET_FLAT_H
#define RC_DATASET_FLAT_H

#include "daemon/dataset/tree.h"

/* Fails if a dataset in any group above `stream_path` divides the rows into episodes. Read as one
 * episode, such a file would give windows that run from one into the next. */
bool rc_refuse_flat_episodes(const rc_tree *tree, const char *stream_path, rc_error *error);

#endif
