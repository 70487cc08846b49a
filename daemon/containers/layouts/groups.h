/* Episodes that are groups: those that match a pattern, or a series that differs only in numbers.
 */
#pragma once

#include "daemon/containers/layouts/contents.h"

/* A stream of what looks like a series of episodes, or NULL. It lists one episode, not the file. */
bool rc_groups_guess(const rc_tree *tree, const char **stream, rc_error *error);
bool rc_refuse_hidden_episodes(const rc_tree *tree, const rc_contents *contents, rc_error *error);
