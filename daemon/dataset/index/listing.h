/* Finds each file's episodes, and keeps those that `split` and `select` choose. */
#pragma once

#include "daemon/dataset/index/indexer.h"

/* Opens those of them that lie on the spec's side of its `holdout`. */
bool rc_list_episodes(rc_indexer *indexer, rc_error *error);
