/* What an episode holds, for the commands that have no spec to tell them. */
#pragma once

#include "daemon/containers/layouts/location.h"

/* Every dataset below the episode, through links too, but for those in the groups `except`, which
 * is sorted. */
bool rc_contents_list(const rc_tree *tree, const rc_location *episode, rc_names except,
                      rc_contents *contents, rc_error *error);

/* The same within a bounded time: it passes over groups with a dataset for each row, and stops
 * after some thousands of names. */
bool rc_contents_sample(const rc_tree *tree, const rc_location *episode, rc_contents *contents,
                        rc_error *error);

/* Whether nothing was recorded there: no dataset has a row, or the actions have none and the rest
 * is as short as a calibration. Such an episode gives no sample, and is no fault. A whole file must
 * also have a dataset of no rows. What cannot be read is not empty. */
bool rc_contents_are_empty(const rc_tree *tree, const rc_location *episode);
