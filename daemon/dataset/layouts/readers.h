/* What a layout must do, and what the layouts share. Private to this module. */
#ifndef RC_DATASET_LAYOUT_READERS_H
#define RC_DATASET_LAYOUT_READERS_H

#include "daemon/dataset/layout.h"

/* A PATH that the episodes hold. Structures that look alike are told apart by where it lies. */
typedef struct rc_clue {
    const char *stream;
    bool at_root; /* the file's root holds it as it stands */
} rc_clue;

typedef struct rc_layout_reader {
    /* Adds the file's episodes in natural order, or fails if there is none. */
    bool (*list)(const rc_tree *tree, rc_layout_spec *layout, rc_places *places, rc_error *error);
    /* Optional. If the file is of its kind, it sets `layout` and adds the episodes. */
    bool (*detect)(const rc_tree *tree, rc_clue clue, rc_layout_spec *layout, rc_places *places,
                   rc_error *error);
    /* Optional, for commands without a spec: a clue among the file's datasets, or NULL. Without any
     * the clue is the principal dataset's path. */
    const char *(*guess)(const rc_tree *tree, const rc_contents *file);
} rc_layout_reader;

#define RC_DECLARE_READER(kind, reader, ...) extern const rc_layout_reader reader;
RC_LAYOUT_TABLE(RC_DECLARE_READER)

bool rc_places_add(rc_places *places, rc_place place, rc_arena *arena, rc_error *error);

/* The name of an episode that has only a number. NULL without memory. */
const char *rc_numbered_name(rc_arena *arena, const char *digits);

/* flat.c: as `list`. `resumes` is false where the marker shows no second episode. */
bool rc_flat_divide(const rc_tree *tree, rc_layout_spec *layout, rc_places *places, bool *resumes,
                    rc_error *error);

/* markers.c: the `detect` of flat arrays. */
bool rc_markers_detect(const rc_tree *tree, rc_clue clue, rc_layout_spec *layout, rc_places *places,
                       rc_error *error);

/* groups.c */

/* A stream of what looks like a series of episodes, or NULL. It lists one episode, not the file. */
bool rc_groups_guess(const rc_tree *tree, const char **stream, rc_error *error);
bool rc_refuse_hidden_episodes(const rc_tree *tree, const rc_contents *contents, rc_error *error);

#endif
