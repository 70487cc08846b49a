/* The three ways to keep many episodes in a file, private to this module. Each `detect` leaves
 * `places` empty where the file is not of its kind. */
#ifndef RC_DATASET_LAYOUT_READERS_H
#define RC_DATASET_LAYOUT_READERS_H

#include "daemon/dataset/contents.h"
#include "daemon/dataset/layout.h"

bool rc_places_add(rc_places *places, rc_place place, rc_arena *arena, rc_error *error);

/* The name of an episode that has only a number. NULL without memory. */
const char *rc_numbered_name(rc_arena *arena, const char *digits);

bool rc_refuse_hidden_episodes(const rc_tree *tree, const rc_contents *contents, rc_error *error);

/* groups.c. `guess` gives a stream of what looks like a series of episodes, or NULL. */
bool rc_groups_list(const rc_tree *tree, const rc_layout_spec *layout, rc_places *places,
                    rc_error *error);
bool rc_groups_detect(const rc_tree *tree, const char *stream, rc_layout_spec *layout,
                      rc_places *places, rc_error *error);
bool rc_groups_guess(const rc_tree *tree, const char **stream, rc_error *error);

/* suffix.c */
bool rc_suffix_list(const rc_tree *tree, rc_places *places, rc_error *error);
bool rc_suffix_detect(const rc_tree *tree, const char *stream, rc_layout_spec *layout,
                      rc_places *places, rc_error *error);
const char *rc_suffix_guess(const rc_tree *tree, const rc_contents *file);

/* flat.c */
bool rc_flat_list(const rc_tree *tree, rc_layout_spec *layout, rc_places *places, rc_error *error);
bool rc_flat_detect(const rc_tree *tree, const char *stream, rc_layout_spec *layout,
                    rc_places *places, rc_error *error);

#endif
