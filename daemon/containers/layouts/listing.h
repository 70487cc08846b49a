/* A container's `episodes`, `arrays` and `splits`, for any format that is a tree. */
#ifndef RC_CONTAINERS_LAYOUTS_LISTING_H
#define RC_CONTAINERS_LAYOUTS_LISTING_H

#include "daemon/containers/container.h"

bool rc_layouts_list_episodes(const rc_input *tree, rc_episode_query query, rc_episode_list *list,
                              rc_error *error);
bool rc_layouts_list_arrays(const rc_input *tree, const rc_episode_list *list, size_t index,
                            rc_contents *contents, rc_error *error);
bool rc_layouts_list_splits(const rc_input *tree, rc_split_lists *splits, rc_error *error);

#endif
