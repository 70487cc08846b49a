/* One pass over the values of an entry of `data`. It ignores `split`, `select` and `holdout`, so
 * that training and validation take a stream for the same thing. */
#pragma once

#include "daemon/dataset/index/indexer.h"

/* Both arrays are [item][stream]. It reads the streams that are `wanted`, unless an earlier run has
 * saved their traits. */
bool rc_judge_streams(rc_indexer *indexer, const bool *wanted, rc_traits *traits, rc_error *error);
