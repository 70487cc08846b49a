/* The functions of a container that are the same for every format that is a tree. */
#pragma once

#include "daemon/containers/container.h"

bool rc_layouts_list_episodes(const rc_input *tree, rc_episode_query query, rc_episode_list *list,
                              rc_error *error);
bool rc_layouts_list_arrays(const rc_input *tree, const rc_episode_list *list, size_t index,
                            rc_contents *contents, rc_error *error);
bool rc_layouts_list_splits(const rc_input *tree, rc_split_lists *splits, rc_error *error);
bool rc_layouts_locate(const rc_input *tree, const rc_location *location,
                       const rc_source_spec *source, rc_array *array, const char **field,
                       rc_error *error);
bool rc_layouts_locate_marks(const rc_input *tree, const rc_location *location,
                             const rc_array *array, rc_array *marks, rc_error *error);
bool rc_layouts_describe(const rc_input *tree, const rc_location *location, rc_metadata *metadata,
                         rc_error *error);
bool rc_layouts_attribute(const rc_input *tree, const rc_location *location, const char *name,
                          const char **text, rc_error *error);
