/* What a layout must do, and what the layouts share. Private to this module. */
#ifndef RC_CONTAINERS_LAYOUTS_READERS_H
#define RC_CONTAINERS_LAYOUTS_READERS_H

#include "daemon/containers/layouts/layout.h"

typedef struct rc_layout_reader {
    /* Adds the file's episodes in natural order, or fails if there is none. They hold `stream`. */
    bool (*list)(const rc_tree *tree, rc_layout_spec *layout, const char *stream,
                 rc_locations *places, rc_error *error);
    /* Optional. If the file is of its kind, it sets `layout` and adds the episodes. */
    bool (*detect)(const rc_tree *tree, rc_detection *clue, rc_layout_spec *layout,
                   rc_locations *places, rc_error *error);
    /* Optional, for commands without a spec: a clue among the file's datasets, or NULL. Without any
     * the clue is the principal dataset's path. */
    const char *(*guess)(const rc_tree *tree, const rc_contents *file);
} rc_layout_reader;

#define RC_DECLARE_READER(kind, reader, ...) extern const rc_layout_reader reader;
RC_LAYOUT_TABLE(RC_DECLARE_READER)

bool rc_locations_add(rc_locations *places, rc_location place, rc_arena *arena, rc_error *error);

/* The name of an episode that has only a number. NULL without memory. */
const char *rc_numbered_name(rc_arena *arena, const char *digits);

/* A flag that is never set, or stays set from a success on, shows nothing. */
typedef enum rc_marking { RC_MARKING_NONE, RC_MARKING_ONE, RC_MARKING_MANY } rc_marking;

/* flat.c: as `list`. It also tells how many episodes the marker shows. */
bool rc_flat_divide(const rc_tree *tree, rc_layout_spec *layout, const char *stream,
                    rc_locations *places, rc_marking *marking, rc_error *error);

/* markers.c: the `detect` of flat arrays. */
bool rc_markers_detect(const rc_tree *tree, rc_detection *clue, rc_layout_spec *layout,
                       rc_locations *places, rc_error *error);

/* doubts.c. Each of these may set the doubt of `places`, and fails only for want of resources. */

/* Says why, and offers both layouts. */
bool rc_doubt_between(const rc_tree *tree, const rc_layout_spec *one, const rc_layout_spec *other,
                      rc_locations *places, rc_error *error, const char *format, ...)
    __attribute__((format(printf, 6, 7)));

/* If `its` places, which are the rival's, have a start that the layout's lack. */
bool rc_doubt_rival(const rc_tree *tree, const rc_layout_spec *layout, const rc_layout_spec *rival,
                    rc_locations its, rc_locations *places, rc_error *error);

/* suspects.c: if anything among the file's `contents` would divide the rows of `stream`. */
bool rc_suspects_find(const rc_tree *tree, const rc_layout_spec *layout, const rc_array *stream,
                      const rc_contents *contents, rc_layout_memory *memory, rc_locations *places,
                      rc_error *error);

/* time_axis.c: of the streams among the first episode's `contents`. */
bool rc_time_axis_check(const rc_tree *tree, const rc_contents *streams,
                        const rc_contents *contents, rc_locations *places, rc_error *error);

/* Whether that is worth its cost, by one stream and the episode's own attributes. */
bool rc_time_axis_glance(const rc_tree *tree, const rc_location *place, const char *stream,
                         bool *is_odd, rc_error *error);

/* groups.c */

/* A stream of what looks like a series of episodes, or NULL. It lists one episode, not the file. */
bool rc_groups_guess(const rc_tree *tree, const char **stream, rc_error *error);
bool rc_refuse_hidden_episodes(const rc_tree *tree, const rc_contents *contents, rc_error *error);

#endif
