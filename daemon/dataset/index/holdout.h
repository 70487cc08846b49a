/* Keeps the episodes on the spec's side of its holdout. */
#pragma once

#include "daemon/dataset/index/indexer.h"

/* Refuses an episode that `data` reaches twice, which could land on both sides: in one file, in a
 * file and its copy, or in a file and what `resample` made of it. */
bool rc_apply_holdout(rc_indexer *indexer, rc_found_list *list, rc_error *error);
