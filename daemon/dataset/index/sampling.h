/* The stages of an index that depend on its spec's outputs, and so follow its saved part. Private
 * to this module. */
#ifndef RC_DATASET_INDEX_SAMPLING_H
#define RC_DATASET_INDEX_SAMPLING_H

#include "daemon/dataset/index/indexer.h"
#include "daemon/dataset/rules/rules.h"

/* judging.c. Both arrays are [item][stream]. It reads the streams that are `wanted` in all episodes
 * of their item, chosen or not, unless an earlier run has saved their traits. */
bool rc_judge_streams(rc_indexer *indexer, const bool *wanted, rc_traits *traits, rc_error *error);

/* recognition.c: gives each stream its kinds, and refuses the doubts about them. */
bool rc_recognise_streams(rc_indexer *indexer, rc_error *error);

/* padding.c: applies `anchors.complete`, and refuses the padding that no mask would show. */
bool rc_settle_padding(rc_indexer *indexer, rc_error *error);

#endif
