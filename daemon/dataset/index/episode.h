/* Opens an episode's streams, and places its anchors. */
#pragma once

#include "daemon/dataset/index/indexer.h"

/* Adds these episodes to the index, or skips them. */
bool rc_open_episodes(rc_indexer *indexer, rc_found_list found, rc_error *error);
