/* Anchors at which an output has padding: left out on request, and refused where no mask tells. */
#pragma once

#include "daemon/dataset/index/indexer.h"

/* Whether the output would be refused for `hidden_padding`, were that not accepted. */
bool rc_output_hides_padding(const rc_output_spec *output, const rc_episode *episode);

bool rc_settle_padding(rc_indexer *indexer, rc_error *error);
