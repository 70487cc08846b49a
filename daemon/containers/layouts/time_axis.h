/* Finds arrays whose episode's length is on another axis than their first. */
#pragma once

#include "daemon/containers/layouts/episodes.h"

/* Sets the doubt of `episodes` if that is so for the streams among the first episode's `contents`.
 * The other `files` of its entry may show that it is not. */
bool rc_time_axis_check(const rc_tree *tree, const rc_contents *streams,
                        const rc_contents *contents, rc_names files, rc_locations *episodes,
                        rc_error *error);

/* Whether that is worth its cost, by one stream and the episode's own attributes. */
bool rc_time_axis_is_odd(const rc_tree *tree, const rc_location *episode, const char *stream,
                         bool *is_odd, rc_error *error);
