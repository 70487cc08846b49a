/* Where a file keeps its episodes. */
#ifndef RC_DATASET_LAYOUT_H
#define RC_DATASET_LAYOUT_H

#include "daemon/dataset/tree.h"
#include "daemon/spec/spec.h"

/* The groups that hold the file's episodes, in natural order: at least one, and "" where the file
 * is one episode. Detection tells structures that look alike apart by where `stream_path` lies. */
bool rc_layout_episodes(const rc_tree *tree, rc_layout_spec layout, const char *stream_path,
                        rc_names *groups, rc_error *error);

#endif
