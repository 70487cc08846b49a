/* Applies the rules to the streams whose targets leave their rows. */
#pragma once

#include "daemon/dataset/index/indexer.h"

/* How the targets of all outputs lie among the rows of a stream in use. */
rc_sampling rc_episode_sampling(const rc_spec *spec, const rc_episode *episode, int32_t stream);

/* Gives each stream its kinds, and refuses the doubts about them. */
bool rc_recognise_streams(rc_indexer *indexer, rc_error *error);
